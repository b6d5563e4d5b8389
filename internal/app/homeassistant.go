package app

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/homeassistant"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// homeAssistantPart runs even when switched off, to take back what it once announced.
func (a *App) homeAssistantPart() (part, error) {
	var bridge *homeassistant.Bridge // nil with no MQTT
	return part{
		check: a.checkHomeAssistant,
		prepare: func() error {
			if a.network.channel != nil {
				bridge = a.newBridge()
			}
			return nil
		},
		run: func(ctx context.Context) error {
			if bridge == nil {
				return nil
			}
			return bridge.Run(ctx)
		},
		reload: func(*config.Config) error {
			if bridge != nil {
				bridge.JobsChanged()
			}
			return nil
		},
	}, nil
}

func (a *App) checkHomeAssistant() error {
	settings := a.config.HomeAssistant
	if settings.Enabled && !a.config.MQTT.On() {
		return a.config.Faultf("home_assistant.enabled", "set broker under [mqtt] to the one that Home Assistant uses", "Home Assistant needs MQTT, and there is no broker")
	}
	if err := a.config.CheckTime("home_assistant.interval", settings.Interval, time.Second, 24*time.Hour); err != nil {
		return err
	}
	for level := range strings.SplitSeq(settings.DiscoveryPrefix, "/") {
		if key := "home_assistant.discovery_prefix"; a.config.Has(key) && (names.CheckID(level) != nil || len(settings.DiscoveryPrefix) > names.MaxLength) {
			return a.config.Faultf(key, `use up to 64 letters, digits, "_", "-" and "/" between them, as in "homeassistant"`,
				"discovery_prefix cannot be %s", names.Quote(settings.DiscoveryPrefix))
		}
	}
	return nil
}

func (a *App) newBridge() *homeassistant.Bridge {
	settings := a.config.HomeAssistant
	options := homeassistant.Options{
		Enabled: settings.Enabled, Prefix: cmp.Or(settings.DiscoveryPrefix, "homeassistant"), Interval: cmp.Or(settings.Interval, 30*time.Second),
		Device: a.config.Device, Version: Version(), Broker: bridgeBroker{a.network.channel}, Registry: a.registry,
		Shelf: store.Shelf{Store: a.store, Bucket: "home_assistant"},
		Jobs:  a.scheduler.Names, LastRun: a.lastJobRun, ClockSettled: clock.Settled, Logger: a.options.Logger,
	}
	for _, peripheral := range a.boards.Peripherals() {
		options.Boards = append(options.Boards, a.bridgeBoard(peripheral))
	}
	bridge := homeassistant.New(options)
	if settings.Enabled {
		a.boards.OnPanel(bridge.PanelChanged)
		a.scheduler.OnResult(bridge.JobRan)
		a.scheduler.OnChange(bridge.JobsChanged)
		a.events.Subscribe(func(event events.Event) {
			if event.By == nil && (strings.HasPrefix(event.Name, "board_") || strings.HasPrefix(event.Name, "flash")) {
				bridge.BoardsChanged()
			}
		})
	}
	return bridge
}

type bridgeBroker struct{ *mqtt.Channel }

func (b bridgeBroker) Listen(filter string, receive func(topic string, payload []byte, retained bool)) (func(), error) {
	return b.Channel.Listen(filter, func(m mqtt.Message) { receive(m.Topic, m.Payload, m.Retained) })
}

func (a *App) bridgeBoard(peripheral peripherals.Peripheral) homeassistant.Board {
	name := peripheral.Name()
	board := homeassistant.Board{
		Name: name, Model: peripheral.Board().Name,
		Poll: func(ctx context.Context) error { return a.boards.PollPanel(ctx, name) },
		Panel: func() homeassistant.Panel {
			known := a.boards.Panel(name)
			panel := homeassistant.Panel{Leased: known.Leased, Due: known.Due}
			for _, value := range known.Values {
				panel.Values = append(panel.Values, homeassistant.Value(value))
			}
			for _, pin := range known.Pins {
				panel.Pins = append(panel.Pins, homeassistant.Pin(pin))
			}
			for _, command := range known.Commands {
				panel.Commands = append(panel.Commands, homeassistant.Command(command))
			}
			return panel
		},
	}
	switch peripheral.(type) {
	case peripherals.Programmable, interface{ Present() bool }:
		board.Present = func() bool { return isPresent(peripheral) }
	}
	return board
}

func (a *App) lastJobRun(ctx context.Context, job string) homeassistant.Run {
	args, _ := json.Marshal(map[string]string{"name": job}) // it has only text
	who, request := tools.Principal{Origin: tools.Config}, tools.Request{Tool: "cron_list", Args: args}
	if _, asks, err := a.registry.Preview(who, request); err != nil || asks {
		return homeassistant.Run{}
	}
	var listing struct {
		Jobs []struct {
			LastRun homeassistant.Run `json:"last_run"`
		}
	}
	if json.Unmarshal(a.registry.Call(ctx, who, request).Result, &listing) != nil || len(listing.Jobs) == 0 {
		return homeassistant.Run{}
	}
	return listing.Jobs[0].LastRun
}

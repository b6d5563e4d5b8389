package app

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/watch"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxConfigWatches = 256

func (a *App) watchesPart() (part, error) {
	specs, err := watchSpecs(a.config)
	if err != nil {
		return part{}, err
	}
	watches := watch.New(watch.Options{
		Store: a.store, Registry: a.registry, Events: a.events, Outbox: a.outbox, Feed: a.watchFeed, Logger: a.options.Logger,
	})
	return part{
		tools: watches.Tools(), prepare: watches.Prepare, run: watches.Run,
		check: func() error {
			for i, spec := range specs {
				if fault, found := errors.AsType[*watch.Fault](watches.Check(spec)); found {
					return a.config.Faultf(entryKey("watch", i, fault.Key), fault.Cause.Hint, "%s", fault.Cause.Message)
				}
			}
			return watches.Configure(specs)
		},
		reload: func(changed *config.Config) error {
			specs, err := watchSpecs(changed)
			if err != nil {
				return err
			}
			return watches.Configure(specs)
		},
	}, nil
}

func watchSpecs(settings *config.Config) (specs []watch.Spec, err error) {
	for i, entry := range settings.Watch {
		if i == maxConfigWatches {
			return nil, settings.Faultf(entryKey("watch", i, ""), "take some out", "there are more than %d watches", maxConfigWatches)
		}
		for key, value := range map[string]any{"above": entry.Above, "below": entry.Below, "hysteresis": entry.Hysteresis} {
			switch value.(type) {
			case nil, int64, float64:
			default:
				return nil, settings.Faultf(entryKey("watch", i, key), "write it with no quotes", "%s must be a number", key)
			}
		}
		var spec watch.Spec
		text, err := json.Marshal(entry)
		if err == nil {
			err = json.Unmarshal(text, &spec)
		}
		if err != nil {
			return nil, settings.Faultf(entryKey("watch", i, ""), "use text, finite numbers, lists and tables", "this watch cannot be read: %v", err)
		}
		if slices.ContainsFunc(specs, func(other watch.Spec) bool { return strings.EqualFold(other.Name, spec.Name) }) {
			return nil, settings.Faultf(entryKey("watch", i, "name"), "give each its own name", "two watches are named %q", spec.Name)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func (a *App) watchFeed(source watch.Source, debounce time.Duration) (watch.Feed, error) {
	switch {
	case source.Topic != "":
		return a.topicFeed(source.Topic)
	case source.GPIO != "":
		edges, err := a.boards.Edges(source.Board, source.GPIO, peripherals.Input{Bias: peripherals.Bias(source.Bias), Debounce: debounce})
		return boardFeed(edges, "gpio_read", map[string]string{"board": edges.Board, "pin": source.GPIO}, func(edge peripherals.Edge) watch.Sample {
			level := "0"
			if edge.High {
				level = "1"
			}
			return watch.Sample{Source: source.GPIO, Data: []byte(level), Old: edge.Initial, Err: edge.Err}
		}), err
	case source.Console != "":
		lines, err := a.boards.Lines(source.Board)
		return boardFeed(lines, "serial_read", map[string]string{"board": lines.Board}, func(line string) watch.Sample {
			return watch.Sample{Source: lines.Board, Data: []byte(line)}
		}), err
	}
	readings, err := a.boards.Readings(source.Board, source.Value)
	return boardFeed(readings, "hardware_values", map[string]string{"board": readings.Board}, func(reading peripherals.Reading) watch.Sample {
		return watch.Sample{Source: reading.Name, Data: strconv.AppendFloat(nil, reading.Value, 'f', -1, 64)}
	}), err
}

func boardFeed[T any](feed peripherals.Feed[T], tool string, args map[string]string, sample func(T) watch.Sample) watch.Feed {
	encoded, _ := json.Marshal(args)
	return watch.Feed{
		Read: tools.Request{Tool: tool, Args: encoded}, StaleAfter: feed.StaleAfter,
		Open: func(receive func(watch.Sample)) (func(), error) {
			return feed.Open(func(heard T) { receive(sample(heard)) })
		},
	}
}

func (a *App) topicFeed(filter string) (watch.Feed, error) {
	if err := mqtt.CheckFilter(filter); err != nil {
		return watch.Feed{}, err
	}
	if !a.config.MQTT.On() {
		return watch.Feed{}, tools.Errorf(tools.InvalidArgs, "a topic cannot be watched with no broker").WithHint("set broker or listen under [mqtt]")
	}
	// Only the daemon opens a feed, and by then it has made the channel.
	return watch.Feed{Open: func(receive func(watch.Sample)) (func(), error) {
		return a.network.channel.Listen(filter, func(m mqtt.Message) { receive(watch.Sample{Source: m.Topic, Data: m.Payload, Old: m.Retained}) })
	}}, nil
}

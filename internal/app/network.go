package app

import (
	"cmp"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/channel/broker"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// network is the daemon's MQTT side. Either part may be nil.
type network struct {
	broker  *broker.Broker
	channel *mqtt.Channel
}

func (n network) close() {
	if n.broker != nil {
		n.broker.Close()
	}
}

// checkNetwork finds what every command can: secrets and TLS files may be the
// daemon's alone.
func (a *App) checkNetwork() error {
	settings := a.config.MQTT
	var err error
	if settings.Listen != "" {
		err = broker.CheckListen(settings.Listen, len(settings.Users) > 0)
	}
	if err == nil && settings.On() {
		_, err = mqtt.New(mqtt.Options{
			Device: a.config.Device, Broker: cmp.Or(settings.Broker, "localhost"), Take: a.takeCommand,
			KeepAlive: settings.KeepAlive, MaxMessage: settings.MaxMessage,
		})
	}
	if err != nil {
		return a.config.Blame("mqtt", err)
	}
	return nil
}

func (a *App) prepareNetwork() error { return a.prepareChannel(false) }

// prepareSendOnly gives a command that is not the daemon a channel to publish on,
// which it must Run. There is none if the broker is the daemon's own.
func (a *App) prepareSendOnly() error {
	if a.config.MQTT.Listen != "" {
		a.options.Logger.Warn("MQTT messages wait for the daemon, because the broker is its own", "fix", "edgeclaw run")
		return nil
	}
	return a.prepareChannel(true)
}

func (a *App) prepareChannel(sendOnly bool) error {
	settings := a.config.MQTT
	if !settings.On() {
		return nil
	}
	password, err := a.config.Secret("mqtt.password_env", settings.PasswordEnv)
	if err != nil {
		return err
	}
	options := mqtt.Options{
		Device: a.config.Device, Groups: a.config.Groups,
		Broker: settings.Broker, Username: settings.Username, Password: cmp.Or(password, settings.Password),
		CAFile: settings.CAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile,
		KeepAlive: settings.KeepAlive, MaxMessage: settings.MaxMessage,
		Take: a.takeCommand, Remembered: a.rememberedFilters(), Remember: a.rememberFilters,
		SendOnly: sendOnly, Status: a.status, Logger: a.options.Logger,
	}
	if settings.Listen != "" {
		own, err := broker.Start(broker.Options{
			Listen: settings.Listen, Users: settings.Users, MaxMessage: settings.MaxMessage,
			AwaitDaemon: true, Logger: a.options.Logger,
		})
		if err != nil && tools.AsError(err).Code == tools.Unavailable {
			return err // the host's fault, and not the config's
		}
		if err != nil {
			return a.config.Blame("mqtt", err)
		}
		a.network.broker, options.Broker = own, own.URL()
		options.Username, options.Password = own.Login()
	}
	if a.network.channel, err = mqtt.New(options); err != nil {
		return a.config.Blame("mqtt", err)
	}
	return nil
}

// The broker's session outlives the daemon, so its subscriptions are noted in
// one record, which changes only with the groups and the topics listened to.
const sessionBucket, filtersKey = "mqtt", "filters"

func (a *App) rememberedFilters() (filters []string) {
	_ = a.store.View(func(tx *bolt.Tx) (err error) { // without them, a stale subscription only wastes traffic
		filters, _, err = store.Get[[]string](tx, sessionBucket, []byte(filtersKey))
		return err
	})
	return filters
}

func (a *App) rememberFilters(filters []string) {
	if a.config.MQTT.Listen != "" { // its sessions end with the daemon
		return
	}
	save := func(tx *bolt.Tx) error { return store.Put(tx, sessionBucket, []byte(filtersKey), filters) }
	if a.store.Update(save) != nil {
		a.store.Later(save)
	}
}

// status is what the retained status says beside "online".
func (a *App) status() map[string]any {
	type board struct {
		Name    string `json:"name"`
		Board   string `json:"board"`
		Present bool   `json:"present"`
	}
	list := []board{}
	for _, peripheral := range a.boards.Peripherals() {
		present := true
		switch p := peripheral.(type) {
		case peripherals.Programmable:
			present = p.Route().Present
		case interface{ Present() bool }:
			present = p.Present()
		}
		list = append(list, board{peripheral.Name(), peripheral.Board().ID, present})
	}
	return map[string]any{"version": Version(), "boards": list}
}

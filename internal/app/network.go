package app

import (
	"cmp"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// network is the daemon's MQTT side. Either part may be nil.
type network struct {
	broker  ownBroker
	channel *mqtt.Channel
}

// ownBroker is the one inside the daemon.
type ownBroker interface {
	URL() string
	Login() (user, password string)
	Close()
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
		err = checkListen(settings)
	}
	if err == nil && settings.On() {
		_, err = mqtt.New(mqtt.Options{
			Device: a.config.Device, Broker: cmp.Or(settings.Broker, "localhost"), Take: a.takeCommand,
			KeepAlive: settings.KeepAlive, MaxMessage: settings.MaxMessage, Spread: settings.ReconnectSpread, Progress: settings.Progress,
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
		a.options.Logger.Warn("MQTT messages wait for the daemon, because the broker is its own", "fix", a.config.Home.StartCommand())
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
		KeepAlive: settings.KeepAlive, MaxMessage: settings.MaxMessage, Progress: settings.Progress,
		Spread: settings.ReconnectSpread, JustBooted: !sendOnly && justBooted(),
		Take: a.takeCommand, Signing: a.commands, Remembered: a.rememberedFilters(), Remember: a.rememberFilters,
		SendOnly: sendOnly, Status: a.retainedStatus, Logger: a.options.Logger,
	}
	if settings.Listen != "" {
		own, err := startBroker(settings, a.options.Logger)
		if err != nil && tools.AsError(err).Code == tools.Unavailable {
			return err // the host's fault, and not the config's
		}
		if err != nil {
			return a.config.Blame("mqtt", err)
		}
		a.network.broker, options.Broker = own, own.URL()
		options.Username, options.Password = own.Login()
		options.Spread = new(time.Duration(0)) // its other clients wait for the daemon
	}
	if a.network.channel, err = mqtt.New(options); err != nil {
		return a.config.Blame("mqtt", err)
	}
	return nil
}

// justBooted tells a start with the host, which its neighbours may share, from one by hand.
func justBooted() bool {
	now := clock.Now()
	return now.Boot != "" && now.Uptime < 5*time.Minute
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

package app

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const pushoverURL = "https://api.pushover.net/1/messages.json"

type outboxServices struct {
	events *events.Log
	outbox *outbox.Outbox
	// outgoing is the MQTT channel, once the outbox may use it.
	outgoing atomic.Pointer[mqtt.Channel]
	// outboxPrepared is set where the outbox runs, and not only drains.
	outboxPrepared atomic.Bool
}

func (a *App) outboxPart() (part, error) {
	if err := checkOutbox(a.config); err != nil {
		return part{}, err
	}
	channels, lacking := a.outboxChannels(a.config)
	a.outbox = outbox.New(outbox.Options{
		Store: a.store, Channels: channels, Quota: quota(a.config), Connect: a.connectToDrain, Logger: a.options.Logger,
		Event: func(name string, details any) { a.events.Add(name, details) },
	})
	applied := a.config
	return part{
		tools: a.outbox.Tools(),
		run:   a.outbox.Run,
		prepare: func() error {
			a.outboxPrepared.Store(true)
			a.outbox.WillRun()
			a.warnOfLacks(lacking)
			a.attachOutbox()
			return nil
		},
		reload: func(settings *config.Config) error {
			if settings.Outbox != applied.Outbox || !reflect.DeepEqual(settings.Channels, applied.Channels) || !slices.Equal(tables(settings), tables(applied)) {
				channels, lacking := a.outboxChannels(settings)
				a.warnOfLacks(lacking)
				a.outbox.Reconfigure(channels, quota(settings))
			}
			applied = settings
			return nil
		},
	}, nil
}

// tables says which channels the config has a table for. An empty one counts.
func tables(c *config.Config) []bool {
	return []bool{c.Has("channels.webhook"), c.Has("channels.pushover")}
}

func quota(c *config.Config) outbox.Quota {
	return outbox.Quota{Messages: c.Outbox.MaxMessages, Bytes: c.Outbox.MaxBytes}
}

func checkOutbox(c *config.Config) error {
	urls := map[string]string{"channels.webhook.url": c.Channels.Webhook.URL, "channels.pushover.url": c.Channels.Pushover.URL}
	for name, hook := range c.Channels.Webhook.Recipients {
		urls["channels.webhook.recipients."+name+".url"] = hook.URL
	}
	for _, key := range slices.Sorted(maps.Keys(urls)) {
		if err := outbox.CheckURL(urls[key]); err != nil && urls[key] != "" {
			return c.Faultf(key, tools.AsError(err).Hint, "%v", err)
		}
	}
	return c.CheckOutbox()
}

// warnOfLacks does not stop the daemon, whose other work may matter more.
func (a *App) warnOfLacks(lacking []error) {
	for _, lack := range lacking {
		if lack != nil {
			a.options.Logger.Warn("a channel cannot send, so its messages will wait", "cause", lack.Error(), "fix", tools.AsError(lack).Hint)
		}
	}
}

// outboxChannels also returns the secrets that this process has not been given.
func (a *App) outboxChannels(c *config.Config) (_ map[string]outbox.Channel, lacking []error) {
	channels := map[string]outbox.Channel{"console": a.consoleChannel()}
	if c.MQTT.On() {
		connected := func() bool {
			link := a.outgoing.Load()
			return link != nil && link.Connected()
		}
		channels["mqtt"] = outbox.Broker(connected, func(ctx context.Context, recipient string, payload []byte) error {
			return a.outgoing.Load().Deliver(ctx, recipient, payload)
		})
		channels[outbox.ReplyChannel] = outbox.Broker(connected, func(ctx context.Context, id string, payload []byte) error {
			return a.outgoing.Load().Reply(ctx, id, payload)
		})
	}
	if hooks := webhooks(c); len(hooks) > 0 {
		channel := outbox.Webhook(hooks, outbox.Transport(a.proxyFor("channel.webhook")))
		channel.Ambient = c.Channels.Webhook.URL+c.Channels.Webhook.URLEnv == "" && hooks[""].URL != ""
		channels["webhook"] = channel
		for _, hook := range hooks {
			lacking = append(lacking, hook.Lacks)
		}
	}
	if account := pushoverAccount(c); account.Lacks == nil || c.Has("channels.pushover") {
		channel := outbox.Pushover(account, outbox.Transport(a.proxyFor("channel.pushover")))
		channel.Ambient = !c.Has("channels.pushover")
		channels["pushover"], lacking = channel, append(lacking, account.Lacks)
	}
	return channels, lacking
}

// consoleChannel keeps its messages where another command's output would swallow them.
func (a *App) consoleChannel() outbox.Channel {
	channel := outbox.Console(a.options.Console)
	show := channel.Send
	channel.Send = func(ctx context.Context, m outbox.Message) error {
		if a.options.Console == io.Discard && !a.outboxPrepared.Load() {
			return tools.Errorf(tools.Unavailable, "the command that holds the state prints no messages").
				WithHint("run `edgeclaw channel drain` once that has ended")
		}
		return show(ctx, m)
	}
	return channel
}

func webhooks(c *config.Config) map[string]outbox.Hook {
	settings, hooks := c.Channels.Webhook, map[string]outbox.Hook{}
	add := func(name, table string, hook config.Hook) {
		address, lacks := secret(c, table+".url", hook.URL, cmp.Or(hook.URLEnv, config.WebhookVariable))
		if err := outbox.CheckURL(address); lacks == nil && err != nil {
			lacks = tools.Errorf(tools.Unavailable, "%s holds no valid URL", cmp.Or(hook.URLEnv, config.WebhookVariable)).WithHint("%s", tools.AsError(err).Hint)
		}
		token, lacksToken := secret(c, table+".token", hook.Token, hook.TokenEnv)
		hooks[name] = outbox.Hook{URL: address, Token: token, Headers: hook.Headers, Table: table, Lacks: cmp.Or(lacks, lacksToken)}
	}
	for name, hook := range settings.Recipients {
		add(strings.ToLower(name), "channels.webhook.recipients."+name, hook)
	}
	if settings.URL+settings.URLEnv+os.Getenv(config.WebhookVariable) != "" || c.Has("channels.webhook") && len(hooks) == 0 {
		add("", "channels.webhook", settings.Hook)
	}
	return hooks
}

func pushoverAccount(c *config.Config) outbox.PushoverAccount {
	p := c.Channels.Pushover
	token, lacksToken := secret(c, "channels.pushover.token", p.Token, cmp.Or(p.TokenEnv, config.PushoverTokenVariable))
	user, lacksUser := secret(c, "channels.pushover.user_key", p.UserKey, cmp.Or(p.UserKeyEnv, config.PushoverUserVariable))
	return outbox.PushoverAccount{
		URL: cmp.Or(p.URL, pushoverURL), Token: token, UserKey: user, Retry: p.Retry, Expire: p.Expire, Lacks: cmp.Or(lacksToken, lacksUser),
	}
}

// secret is a key's value or else its variable's. The error does not name a variable
// that the config gave, since that is sometimes the secret by mistake.
func secret(c *config.Config, key, value, variable string) (string, error) {
	if value = cmp.Or(value, strings.TrimSpace(os.Getenv(variable))); value != "" || variable == "" {
		return value, nil
	}
	if c.Has(key + "_env") {
		variable = "the variable that " + key + "_env names"
	}
	return "", tools.Errorf(tools.Unavailable, "%s is not set", variable).WithHint("set it in the environment that edgeclaw starts in, or set %s in the config", key)
}

func (a *App) attachOutbox() {
	if link := a.network.channel; link != nil {
		link.OnConnect(a.outbox.Wake)
		a.outgoing.Store(link)
	}
}

// connectToDrain gives the outbox a connection of its own, until ctx ends.
func (a *App) connectToDrain(ctx context.Context) error {
	if a.outboxPrepared.Load() { // the daemon is just starting, and has one
		return nil
	}
	if a.config.MQTT.Listen != "" {
		return tools.Errorf(tools.Unavailable, "the broker is the daemon's own").WithHint("start it with `edgeclaw run`")
	}
	if err := a.prepareSendOnly(); err != nil {
		return err
	}
	a.attachOutbox()
	a.outgoing.Load().Run(ctx)
	return nil
}

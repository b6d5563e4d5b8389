package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// The variables that are read where the config names no other.
const (
	WebhookVariable       = "LOOPFORGE_WEBHOOK_URL"
	PushoverTokenVariable = "PUSHOVER_TOKEN"
	PushoverUserVariable  = "PUSHOVER_USER_KEY"
)

// Outbox is the [outbox] table.
type Outbox struct {
	MaxMessages int `toml:"max_messages"`
	MaxBytes    int `toml:"max_bytes"`
}

// Channels is the [channels.*] tables.
type Channels struct {
	Webhook  Webhook  `toml:"webhook"`
	Pushover Pushover `toml:"pushover"`
}

// Webhook is the [channels.webhook] table.
type Webhook struct {
	Hook
	Recipients map[string]Hook `toml:"recipients"`
}

// Hook is one URL, and what is sent with each post to it.
type Hook struct {
	URL      string            `toml:"url"`
	URLEnv   string            `toml:"url_env"`
	Token    string            `toml:"token"`
	TokenEnv string            `toml:"token_env"`
	Headers  map[string]string `toml:"headers"`
}

// Pushover is the [channels.pushover] table.
type Pushover struct {
	URL        string        `toml:"url"`
	Token      string        `toml:"token"`
	TokenEnv   string        `toml:"token_env"`
	UserKey    string        `toml:"user_key"`
	UserKeyEnv string        `toml:"user_key_env"`
	Retry      time.Duration `toml:"retry"`
	Expire     time.Duration `toml:"expire"`
}

// CheckOutbox finds the faults in [outbox] and [channels.*] that do not depend on the
// environment, whose secrets may be the daemon's alone.
func (c *Config) CheckOutbox() error {
	p := c.Channels.Pushover
	err := cmp.Or(
		c.CheckCount("outbox.max_messages", c.Outbox.MaxMessages, 1, 200_000),
		c.CheckCount("outbox.max_bytes", c.Outbox.MaxBytes, 1024, 256<<20),
		c.CheckTime("channels.pushover.retry", p.Retry, 30*time.Second, 3*time.Hour),
		c.CheckTime("channels.pushover.expire", p.Expire, 30*time.Second, 3*time.Hour),
		c.checkSecret("channels.pushover.token", p.Token, p.TokenEnv),
		c.checkSecret("channels.pushover.user_key", p.UserKey, p.UserKeyEnv),
		c.checkHook("channels.webhook", c.Channels.Webhook.Hook),
	)
	var seen []string
	for _, name := range slices.Sorted(maps.Keys(c.Channels.Webhook.Recipients)) {
		table, hook := "channels.webhook.recipients."+name, c.Channels.Webhook.Recipients[name]
		switch invalid := names.CheckID(name); {
		case err != nil:
		case invalid != nil:
			err = c.Faultf(table, `name it as callers will, such as "alerts"`, "%v", invalid)
		case slices.Contains(seen, strings.ToLower(name)):
			err = c.Faultf(table, "keep one of them", "two recipients are named %q", name)
		case hook.URL+hook.URLEnv == "":
			err = c.Faultf(table, "set url or url_env", "the recipient %s has no URL", name)
		default:
			err = c.checkHook(table, hook)
		}
		seen = append(seen, strings.ToLower(name))
	}
	return err
}

func (c *Config) checkHook(table string, hook Hook) error {
	for _, name := range slices.Sorted(maps.Keys(hook.Headers)) {
		own := slices.Contains([]string{"host", "content-length", "transfer-encoding", "connection", "idempotency-key"}, strings.ToLower(name))
		switch key := table + ".headers." + name; {
		case names.CheckDevice(name) != nil || hasControl(hook.Headers[name]):
			return c.Faultf(key, `write one line, as in headers = { X-Source = "shed" }`, "the header %s is not valid", names.Quote(name))
		case own, strings.EqualFold(name, "authorization") && hook.Token+hook.TokenEnv != "":
			return c.Faultf(key, "leave it out", "edgeclaw sets the header %s itself", name)
		}
	}
	return cmp.Or(c.checkSecret(table+".url", hook.URL, hook.URLEnv), c.checkSecret(table+".token", hook.Token, hook.TokenEnv))
}

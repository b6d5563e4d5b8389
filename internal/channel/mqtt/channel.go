// Package mqtt is the way in over MQTT: requests arrive on the cmd topics, and
// replies, progress, deliveries, events and the status go out. docs/mqtt.md
// describes it from the outside.
package mqtt

import (
	"cmp"
	"context"
	"hash/maphash"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultKeepAlive  = time.Minute
	defaultMaxMessage = 4 << 20
	largestMaxMessage = 64 << 20
)

// Options configure a [Channel]. Device, Broker and Take are required.
type Options struct {
	Device string
	Groups []string
	// Broker is a URL (tcp://, tls://, ws:// or wss://), or those of a cluster's
	// nodes with commas between them.
	Broker             string
	Username, Password string
	// The TLS files are PEM. They are read at each connection, so that a renewed
	// certificate needs no restart.
	CAFile, CertFile, KeyFile string
	KeepAlive                 time.Duration // a minute by default
	MaxMessage                int           // of a request, in bytes; 4 MiB by default
	// Spread is the most that is added, at random, to each wait for a reconnection.
	// By default it is 5 s, and nothing for a broker on this host.
	Spread *time.Duration
	// JustBooted has the first connection wait too: after a power cut, a whole site starts at once.
	JustBooted bool
	// Progress is which reports are sent: "all" (the default), "stages" or "off".
	Progress string
	// Take gets each command, one at a time and in order. It must not wait:
	// meanwhile no other message is read.
	Take func(Command)
	// Signing may be nil, which trusts no key and requires none.
	Signing Signing
	// The broker's session keeps subscriptions from one start to the next, and
	// cannot list them. Remember is given the filters when they change, and
	// Remembered has the last that it got, so that stale ones can be dropped.
	Remembered []string
	Remember   func(filters []string)
	// SendOnly makes a channel that publishes and no more. It needs no Take, takes
	// no command, leaves those that the broker holds, and does not touch the status.
	SendOnly bool
	// Status gives the fields of the retained status. Replies wait while it runs.
	Status func() map[string]any
	Logger *slog.Logger
}

// Channel is one device's presence on one broker. It is safe for concurrent use.
type Channel struct {
	options  Options
	endpoint endpoint
	commands []string // the cmd topics, the device's own first

	link      atomic.Pointer[link]        // nil while offline
	trouble   atomic.Pointer[tools.Error] // why it is offline
	ready     chan struct{}
	refresh   chan struct{}
	twins     twins
	suspects  suspects
	replies   *replies
	listeners listeners
}

// New checks the options and the TLS files. It does not connect.
func New(options Options) (*Channel, error) {
	options.KeepAlive = cmp.Or(options.KeepAlive, defaultKeepAlive)
	options.MaxMessage = cmp.Or(options.MaxMessage, defaultMaxMessage)
	options.Progress = cmp.Or(strings.ToLower(options.Progress), allProgress)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if err := options.check(); err != nil {
		return nil, err
	}
	options.KeepAlive = options.KeepAlive.Round(time.Second) // all that MQTT can express
	endpoint, err := newEndpoint(options)
	if err != nil {
		return nil, err
	}
	c := &Channel{
		options: options, endpoint: endpoint,
		ready: make(chan struct{}), refresh: make(chan struct{}, 1),
		listeners: listeners{changed: make(chan struct{}, 1), held: options.Remembered, remembered: options.Remembered},
		twins:     twins{seed: maphash.MakeSeed()},
		suspects:  suspects{failures: map[string]int{}, alone: make(chan struct{}, 1)},
	}
	c.replies = newReplies(c.Topic("reply/"), options.Logger)
	c.commands = []string{c.Topic("cmd")}
	for _, group := range slices.Compact(slices.Sorted(slices.Values(options.Groups))) {
		c.commands = append(c.commands, "edgeclaw/@"+group+"/cmd")
	}
	return c, nil
}

func (o Options) check() error {
	if err := names.CheckDevice(o.Device); err != nil {
		return tools.Errorf(tools.InvalidArgs, "device: %v", err).WithHint(`set it in config.toml, as in device = "shed"`)
	}
	for _, group := range o.Groups {
		if err := names.CheckDevice(group); err != nil {
			return tools.Errorf(tools.InvalidArgs, "groups: %v", err).WithHint(`write them with no @, as in groups = ["farm"]`)
		}
	}
	switch {
	case o.KeepAlive < time.Second || o.KeepAlive > math.MaxUint16*time.Second:
		return badSetting("keep_alive is %v", o.KeepAlive).WithHint(`use "1s" to "18h"`)
	case o.MaxMessage < 0 || o.MaxMessage > largestMaxMessage:
		return badSetting("max_message_bytes is %d", o.MaxMessage).WithHint("use 1 to %d", largestMaxMessage)
	case o.Spread != nil && (*o.Spread < 0 || *o.Spread > widestSpread):
		return badSetting("reconnect_spread is %v", *o.Spread).WithHint(`use "0s" to "1h"`)
	case o.Progress != "" && !slices.Contains(progressLevels(), o.Progress):
		return badSetting("progress cannot be %s", names.Quote(o.Progress)).WithHint(`use "all", "stages" or "off"`)
	case o.Password != "" && o.Username == "":
		return badSetting("has a password but no username").WithHint("set username too: MQTT cannot send a password alone")
	case o.Take == nil && !o.SendOnly:
		return tools.Errorf(tools.Internal, "the MQTT channel was given nothing to take its commands")
	}
	return nil
}

func badSetting(format string, args ...any) *tools.Error {
	return tools.Errorf(tools.InvalidArgs, "[mqtt] "+format, args...)
}

// Run stays connected until ctx ends, and keeps trying while the broker is out
// of reach. Then it sends the replies that it holds and goes offline. Call it once.
func (c *Channel) Run(ctx context.Context) {
	c.stayConnected(ctx, c.connectOnce)
	if unsent := c.replies.count(); unsent > 0 {
		c.options.Logger.Warn("stopping with MQTT replies that the broker has not acknowledged", "replies", unsent)
	}
}

// Ready is closed when the channel has first subscribed and announced itself.
func (c *Channel) Ready() <-chan struct{} { return c.ready }

// Connected reports whether commands can arrive now.
func (c *Channel) Connected() bool { return c.link.Load() != nil }

// Trouble is why the channel is offline. It is nil until an attempt has failed.
func (c *Channel) Trouble() *tools.Error { return c.trouble.Load() }

// Address is the host and port of the node in use or, while offline, of every node.
func (c *Channel) Address() string {
	if c.Connected() {
		return c.endpoint.current().url.Host
	}
	return c.endpoint.hosts()
}

// RefreshStatus has the retained status published again. It does not block.
func (c *Channel) RefreshStatus() { signal(c.refresh) }

func (c *Channel) onlineStatus() publication {
	fields := map[string]any{}
	if c.options.Status != nil {
		maps.Copy(fields, c.options.Status())
	}
	fields["online"] = true
	payload, err := jsontext.Encode(fields)
	if err != nil {
		c.options.Logger.Error("the MQTT status is not JSON", "cause", err)
		payload = []byte(`{"online":true}`)
	}
	return publication{topic: c.Topic("status"), payload: payload, retain: true}
}

// offlineStatus keeps the groups, or a rollout would not know whom it has missed.
func (c *Channel) offlineStatus() publication {
	payload, _ := jsontext.Encode(struct { // strings always encode
		Online bool     `json:"online"`
		Groups []string `json:"groups"`
	}{Groups: append([]string{}, distinct(c.options.Groups)...)})
	return publication{topic: c.Topic("status"), payload: payload, retain: true}
}

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Package remote is the operator's side of MQTT: one connection to the broker,
// over which calls to many devices run side by side. docs/remote.md describes
// it from the outside.
//
// Everything travels at QoS 0 with a short expiry, so nothing waits to land
// after its sender has gone. A call that has no answer yet asks the device
// whether it holds the command, which also renews the expiry, and sends the
// command again only if it does not.
package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The codes of a call that has no reply from its device.
const (
	// Offline is a call that was never sent, so nothing was run.
	Offline tools.Code = "offline"
	// NoAnswer is a call that was sent, and may have run or be running.
	NoAnswer tools.Code = "unanswered"
)

// InDoubt begins the part of a [NoAnswer]'s hint that is about the command, after any about the cause.
const InDoubt = "It is not known"

// DefaultTimeout outlasts the fail-over of a broker cluster.
const DefaultTimeout = time.Minute

const (
	firstRetry, slowestRetry = 200 * time.Millisecond, 5 * time.Second
	// steady is how long a connection must last for its loss to be bad luck.
	steady = 20 * time.Second
	// suspiciousDrops is how many short connections in a row point to a shared login.
	suspiciousDrops = 3
)

// Options configure a [Conn].
type Options struct {
	Login mqtt.Login
	// Key signs every command. It may be nil.
	Key *signature.Key
	// Timeout is how long a device may be silent. It does not limit a call that is alive.
	Timeout time.Duration
	// Note tells the person of trouble that a call may yet get over. It may be nil.
	Note func(text string)
}

// Conn is a connection to the broker that mends itself. It is safe for concurrent use.
type Conn struct {
	options  Options
	operator *mqtt.Operator
	pace     pace
	life     context.Context
	stop     context.CancelFunc
	stopped  chan struct{}
	changed  chan struct{} // the wanted filters have
	counting chan struct{} // holds a token while the statuses are gathered

	mu       sync.Mutex
	line     *mqtt.Line   // nil while there is none
	trouble  *tools.Error // why there is none, or why it keeps going
	troubled time.Time
	flapping bool
	filters  map[string]*filter
	idle     []string // filters that nobody wants just now, the oldest first
	devices  map[string]*device
	inboxes  map[address][]*inbox
	census   map[*census]bool
}

// Open connects, or says why it cannot. Close ends the connection; ctx only the wait for it.
func Open(ctx context.Context, options Options) (*Conn, error) {
	return open(ctx, options, usualPace())
}

func open(ctx context.Context, options Options, pace pace) (*Conn, error) {
	operator, err := mqtt.NewOperator(options.Login)
	if err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	c := &Conn{
		options: options, operator: operator, pace: pace, stopped: make(chan struct{}), changed: make(chan struct{}, 1), counting: make(chan struct{}, 1),
		filters: map[string]*filter{}, devices: map[string]*device{}, inboxes: map[address][]*inbox{}, census: map[*census]bool{},
	}
	line, err := operator.Connect(ctx, c.hear)
	// A node of a cluster can answer, and then hang up while it is not ready.
	for nodes := strings.Count(options.Login.Broker, "://"); err != nil && nodes > 1; nodes-- {
		line, err = operator.Connect(ctx, c.hear)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	c.line = line
	c.life, c.stop = context.WithCancel(context.Background())
	go c.stayConnected(line)
	return c, nil
}

// Close hangs up. Calls that are under way end with no answer.
func (c *Conn) Close() {
	c.stop()
	<-c.stopped
}

// NewID makes an id that no other request has.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

func (c *Conn) stayConnected(line *mqtt.Line) {
	defer close(c.stopped)
	for drops := 0; line != nil; line = c.reconnect(drops) {
		began := time.Now()
		cause := c.serve(line)
		if drops++; time.Since(began) >= steady {
			drops = 1
		}
		trouble := tools.Errorf(tools.Unavailable, "the connection to the broker was lost: %v", cause).WithHint("check the network and the broker")
		if drops >= suspiciousDrops {
			trouble = tools.Errorf(tools.Unavailable, "the broker keeps closing the connection").
				WithHint("another program may use the same login, such as `edgeclaw mcp --device`: with use_username_as_clientid each needs its own; " +
					"or a message is over the broker's max_packet_size")
		}
		c.lose(trouble, drops >= suspiciousDrops)
		if drops == suspiciousDrops && c.life.Err() == nil {
			c.note(trouble.Message + "; " + trouble.Hint)
		}
	}
}

// reconnect returns nil once the connection is closed.
func (c *Conn) reconnect(drops int) *mqtt.Line {
	for wait := firstRetry << min(drops-1, 5); ; wait *= 2 {
		wait = min(wait, slowestRetry)
		if clock.Sleep(c.life, jitter(wait)) != nil {
			return nil
		}
		line, err := c.operator.Connect(c.life, c.hear)
		if err == nil {
			return line
		}
		c.lose(tools.AsError(err), false)
	}
}

func (c *Conn) note(text string) {
	if c.options.Note != nil {
		c.options.Note(text)
	}
}

// jitter keeps many calls from asking all at once.
func jitter(longest time.Duration) time.Duration { return longest - mathrand.N(longest/4+1) }

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

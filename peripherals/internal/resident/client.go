// Package resident talks to the firmware in a running Arduino, over the console
// that it shares with the sketch. It also knows ZeroClaw's firmware, which has a
// part of the same protocol.
package resident

import (
	"context"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
)

const (
	// bootTime outlasts every stock bootloader's wait for a programmer.
	bootTime = 2500 * time.Millisecond
	// staleTime is too soon for a program to have started. A USB bridge may deliver
	// in it what it kept from before the restart.
	staleTime = 300 * time.Millisecond
	// megaLingers outlasts the wait of a Mega's bootloader after any byte.
	megaLingers = 8 * time.Second
)

// dialect is what the running program speaks.
type dialect int

const (
	unknown dialect = iota
	ours
	zeroClaw
)

// Client is one board's end of the protocol. Pin, Answers and Write may be called
// at any time, and the other methods one at a time.
type Client struct {
	pins layout
	send func(data []byte) error
	// lingers is how much longer than patience the bootloader needs silence to leave.
	lingers time.Duration
	// sent makes ids. It starts anywhere, so as not to repeat an earlier process's.
	sent int
	// news holds a token when the program has said something to us.
	news chan struct{}

	mu      sync.Mutex
	console io.Writer
	closed  <-chan struct{}
	sieve   sieve
	program program
}

// program is what is known of the one that runs now.
type program struct {
	dialect dialect
	// Until booted a bootloader may be listening, and until fresh a hello may be old.
	booted, fresh time.Time
	// Until quiet nothing is sent, unless the program is heard from.
	quiet time.Time
	// owed counts the requests with no reply yet, and awaited is the latest one's id.
	owed    int
	awaited string
	reply   *reply
	// gpio and outputs are ZeroClaw's pins, and the levels that we gave them.
	gpio    []int
	outputs map[int]bool
}

// New returns a client that sends its requests with send. All that the board's
// program prints must go to Write.
func New(board boards.Board, send func(data []byte) error) *Client {
	c := &Client{pins: layoutOf(board), send: send, sent: rand.IntN(idCount), news: make(chan struct{}, 1), console: io.Discard}
	if board.Protocol == "stk500v2" {
		c.lingers = megaLingers - patience
	}
	return c
}

// Listen has listen open the console, and gives out all of it but the replies.
func (c *Client) Listen(ctx context.Context, out io.Writer, listen func(context.Context, io.Writer) (<-chan struct{}, error)) (<-chan struct{}, error) {
	c.locked(func() { c.console = out })
	closed, err := listen(ctx, c)
	if err != nil {
		c.Forget()
	}
	c.locked(func() { c.closed = closed })
	return closed, err
}

// Write takes what the board has printed.
func (c *Client) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if own := c.sieve.sift(data, c.program.owed > 0, c.onReply, c.onHello); len(own) > 0 {
		_, _ = c.console.Write(own) // a console has nobody to tell
	}
	return len(data), nil
}

func (c *Client) onReply(r reply) {
	if c.program.owed--; r.ID == c.program.awaited && c.program.reply == nil {
		c.program.reply = &r
	}
	c.announce()
}

func (c *Client) onHello() {
	if !time.Now().Before(c.program.fresh) {
		c.program.dialect = ours
		c.announce()
	}
}

func (c *Client) announce() {
	c.program.quiet = time.Time{}
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// Opened says that the port has just been opened, so that any program may be
// behind it. restarts is whether that sends the board through its bootloader.
func (c *Client) Opened(restarts bool) {
	c.Forget()
	c.locked(func() { c.closed = nil })
	if restarts {
		c.Booting()
		c.locked(func() { c.program.fresh = time.Now().Add(staleTime) })
	}
}

// Forget says that the program has been stopped, and may be replaced.
func (c *Client) Forget() {
	c.locked(func() { c.program, c.sieve = program{}, sieve{} })
}

// Booting keeps requests from a bootloader that may be listening now, until the
// program says hello or has had time to start.
func (c *Client) Booting() {
	c.locked(func() { c.program.booted = time.Now().Add(bootTime) })
}

// Answers reports whether the program is known to be our firmware, which has
// timers and answers for its memory.
func (c *Client) Answers() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.closed:
		return false
	default:
		return c.program.dialect == ours
	}
}

func (c *Client) locked(use func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use()
}

func (c *Client) known() program {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.program
}

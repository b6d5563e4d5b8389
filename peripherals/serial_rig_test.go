package peripherals_test

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

// chatty is a device whose console a test writes.
type chatty struct {
	name string

	mu     sync.Mutex
	out    io.Writer // nil while the port is closed
	closed chan struct{}
	heard  string
	answer string
}

func (c *chatty) Name() string        { return c.name }
func (c *chatty) Board() boards.Board { return boards.Board{ID: "chatty"} }
func (c *chatty) ConsolePort() string { return "/dev/chatty" }

func (c *chatty) Listen(_ context.Context, out io.Writer) (<-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out == nil {
		c.out, c.closed = out, make(chan struct{})
	}
	return c.closed, nil
}

func (c *chatty) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out != nil {
		c.out = nil
		close(c.closed)
	}
	return nil
}

func (c *chatty) Send(_ context.Context, data []byte) error {
	c.heard += string(data)
	c.say(c.answer)
	return nil
}

// say reports whether anyone was listening.
func (c *chatty) say(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out != nil && text != "" {
		_, _ = io.WriteString(c.out, text)
	}
	return c.out != nil
}

type chattyRig struct {
	*flashtest.Host
	*testing.T
	device *chatty
	disk   *flashtest.Disk
}

func newChattyRig(t *testing.T, settings peripherals.Settings) chattyRig {
	r := chattyRig{T: t, device: &chatty{name: "shed"}, disk: &flashtest.Disk{}}
	r.Host = flashtest.NewHost(t, peripherals.Options{Journal: r.disk})
	testenv.Must(t, r.Add(r.device, settings))
	return r
}

// withChatty runs a test against a daemon, on the simulated clock.
func withChatty(t *testing.T, settings peripherals.Settings, test func(r chattyRig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newChattyRig(t, settings)
		r.BeDaemon()
		synctest.Wait()
		test(r)
	})
}

// callUnder passes a gate that has a policy, and the tools of the boards' own.
func (r chattyRig) callUnder(ctx context.Context, rules tools.Rules, who tools.Principal, tool string, args flashtest.Args) tools.Reply {
	gate := tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}}})
	testenv.Must(r, gate.Add(r.Tools()...))
	encoded, _ := json.Marshal(args)
	return gate.Call(ctx, who, tools.Request{Tool: tool, Args: encoded})
}

func (r chattyRig) cursor() int64 {
	var output struct{ Cursor int64 }
	testenv.Must(r, json.Unmarshal(r.Call("serial_read", flashtest.Args{"wait_seconds": 0.01}).Result, &output))
	return output.Cursor
}

package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	png      = "\x89PNG\r\n\x1a\n"
	envelope = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

// backend is a real gate with a few tools.
type backend struct {
	*tools.Registry
	revision, listings, holding, burnt atomic.Int32
}

type giveArgs struct {
	Give object `json:"give,omitempty"`
}

func declare(name string, class tools.Class, run func(context.Context, object) (object, error)) *tools.Tool {
	spec := tools.Spec[giveArgs]{Name: name, Description: "It is " + name, Risk: []tools.Class{class}, Timeout: time.Hour}
	return tools.New(spec, func(ctx context.Context, args giveArgs) (object, error) { return run(ctx, args.Give) })
}

func echo(_ context.Context, given object) (object, error) { return given, nil }

func newBackend(t testing.TB) *backend {
	b := &backend{Registry: tools.NewRegistry(tools.Options{})}
	testenv.Must(t, b.Add(
		declare("echo", tools.Read, echo), declare("screenshot", tools.Read, echo), declare("erase", tools.Flash, echo),
		declare("fail", tools.Read, func(context.Context, object) (object, error) {
			return nil, tools.Errorf(tools.UnknownTool, `there is no tool named "other"`).WithHint("try again").WithDetails(object{"step": 2})
		}),
		declare("hold", tools.Read, func(ctx context.Context, _ object) (object, error) {
			b.holding.Add(1)
			defer b.holding.Add(-1)
			tools.Report(ctx, tools.Progress{Stage: "approval", Note: "waits"})
			<-ctx.Done()
			return nil, ctx.Err()
		}),
		declare("burn", tools.Read, func(ctx context.Context, _ object) (object, error) { // which takes 30 s whatever happens
			for _, stage := range []string{"write", "verify"} {
				for done := range 1500 {
					time.Sleep(10 * time.Millisecond)
					tools.Report(ctx, tools.Progress{Stage: stage, Done: done + 1, Total: 1500})
				}
			}
			tools.Report(ctx, tools.Progress{Stage: "log", Note: "hel"})
			tools.Report(ctx, tools.Progress{Stage: "log", Note: "lo"})
			b.burnt.Add(1)
			return nil, nil
		})))
	return b
}

func (b *backend) Tools(context.Context) ([]tools.Info, error) {
	b.listings.Add(1)
	return b.List(), nil
}

func (b *backend) Call(ctx context.Context, request tools.Request) tools.Reply {
	return b.Registry.Call(ctx, tools.Principal{Origin: tools.MCP}, request)
}

func (b *backend) Revision() string { return fmt.Sprint(b.revision.Load()) }

func (b *backend) ReadFile(_ context.Context, path string, _ int64) ([]byte, error) {
	if content, found := map[string]string{"a.png": png, "secret": "text"}[path]; found {
		return []byte(content), nil
	}
	return nil, os.ErrNotExist
}

type client struct {
	*backend
	t      *testing.T
	in     *io.PipeWriter
	out    *io.PipeReader
	lines  *bufio.Reader
	signal context.CancelFunc
	ended  chan struct{}
}

// inSession runs a test on a clock that jumps ahead whenever all wait.
func inSession(t *testing.T, test func(*client)) {
	synctest.Test(t, func(t *testing.T) {
		in, toServer := io.Pipe()
		fromServer, out := io.Pipe()
		ctx, cancel := context.WithCancel(t.Context())
		c := &client{newBackend(t), t, toServer, fromServer, bufio.NewReader(fromServer), cancel, make(chan struct{})}
		go func() {
			defer close(c.ended)
			defer out.Close()
			if err := Serve(ctx, in, out, Options{Backend: c.backend, Version: "v1"}); err != nil {
				t.Error(err)
			}
		}()
		defer func() {
			toServer.Close()
			fromServer.Close()
			<-c.ended
		}()
		test(c)
	})
}

func (c *client) write(line string) {
	go func() { _, _ = io.WriteString(c.in, line+"\n") }()
	synctest.Wait()
}

func message(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params)
}

func (c *client) request(id int, method, params string) { c.write(message(id, method, params)) }

func (c *client) cancel(id int) {
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
}

// want reads the next line, which must have each of these parts, and none of those that start with "!".
func (c *client) want(parts ...string) (m jsonrpc.Message) {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	testenv.Must(c.t, err)
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(line, text) == unwanted {
			c.t.Errorf("want %s in %.2000s", part, line)
		}
	}
	_ = json.Unmarshal([]byte(line), &m) // a batch is no message
	return m
}

// wantSilence waits a minute, after which the next line must be the answer to a ping.
func (c *client) wantSilence() {
	c.t.Helper()
	time.Sleep(time.Minute)
	c.request(999, "ping", "")
	c.want(`"id":999,"result":{}`)
}

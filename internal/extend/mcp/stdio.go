package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// More is kept than is shown, so that a secret is masked before it can be cut in two.
	keptOutput, shownOutput = 16 << 10, 1500
	// maxRubbish is how many lines in a row on stdout may be other than protocol.
	maxRubbish = 10_000
)

// child is a server that speaks on its stdin and stdout.
type child struct {
	session *session
	stdin   *io.PipeWriter
	// outgoing has no room, so that a request that was given up is not sent later.
	outgoing       chan jsonrpc.Message
	kill           context.CancelFunc
	finish, exited chan struct{}

	mu      sync.Mutex
	printed excerpt.Buffer
}

func startChild(s *session, box *sandbox.Sandbox, command sandbox.Command) *child {
	ctx, kill := context.WithCancel(context.Background())
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	c := &child{
		session: s, stdin: stdin, outgoing: make(chan jsonrpc.Message), kill: kill,
		finish: make(chan struct{}), exited: make(chan struct{}), printed: excerpt.Buffer{Tail: keptOutput},
	}
	command.Input, command.Stdout, command.Stderr = input, output, c
	var reading sync.WaitGroup
	reading.Go(func() {
		defer stdout.Close()
		c.read(stdout)
	})
	go c.write()
	go func() {
		defer close(c.exited)
		result, err := box.Run(ctx, command)
		input.Close()
		output.Close()
		reading.Wait()
		switch {
		case errors.Is(err, sandbox.ErrMemory):
			err = tools.Errorf(tools.TooLarge, "it was stopped for using more than its %d MiB of memory", command.Memory>>20).
				WithHint("if it needs more, raise its memory_mb in config.toml; %s", mayHaveRun)
		case err == nil:
			err = tools.Errorf(tools.Interrupted, "it exited with code %d", result.ExitCode)
		}
		s.end(err)
	}()
	return c
}

func (c *child) write() {
	defer c.stdin.Close()
	lines := jsonrpc.NewWriter(c.stdin)
	for {
		select {
		case message := <-c.outgoing:
			_ = lines.Write(message) // it fails only once the server has exited, which ends the session
		case <-c.finish:
			return
		}
	}
}

func (c *child) read(stdout io.Reader) {
	lines := jsonrpc.NewReader(stdout, maxMessage)
	for rubbish := 0; rubbish < maxRubbish; rubbish++ {
		line, err := lines.Line()
		if long, ok := errors.AsType[*jsonrpc.TooLong](err); ok {
			if c.session.settle(long.ID, nil, tooLarge()) {
				continue
			}
			c.session.end(tooLarge()) // whose answer it was is not known
		}
		if err != nil {
			return
		}
		if c.session.receive(line) {
			rubbish = 0
		} else { // a banner or a stray print, which may explain a failure
			_, _ = c.Write(append(line, '\n'))
		}
	}
	c.session.end(tools.Errorf(tools.Interrupted, "it printed %d lines that are not MCP", maxRubbish).WithHint("its logs belong on stderr"))
}

func tooLarge() error {
	return tools.Errorf(tools.TooLarge, "it sent a message of more than %d MiB", maxMessage>>20).WithHint("ask for less at a time; %s", mayHaveRun)
}

func (c *child) send(ctx context.Context, message jsonrpc.Message, _ http.Header) error {
	select {
	case c.outgoing <- message:
		return nil
	case <-c.exited:
		return context.Cause(c.session.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Write takes the server's stderr.
func (c *child) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.printed.Write(data)
}

func (c *child) output() string {
	c.mu.Lock()
	text := strings.TrimPrefix(c.printed.String(), excerpt.Marker)
	c.mu.Unlock()
	text = strings.TrimSpace(plaintext.Printable(c.session.secrets.Text(text)))
	if len(text) > shownOutput {
		return "…" + strings.ToValidUTF8(text[len(text)-shownOutput:], "")
	}
	return text
}

// close asks by ending the server's input, and then insists.
func (c *child) close() {
	defer c.kill()
	defer time.AfterFunc(farewell, c.kill).Stop()
	close(c.finish)
	<-c.exited
}

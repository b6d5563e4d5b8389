// Package gdb is a client of GDB's remote serial protocol, for 32-bit
// little-endian targets. It knows nothing of any one server or chip.
package gdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	patience = 10 * time.Second
	// flashPatience covers a reset, a 256 KB sector's erase and its programming.
	flashPatience = 2 * time.Minute
	// grace lets an exchange end after it was cancelled, so that the connection is
	// still good for letting the core run.
	grace = time.Second

	maxRepeats = 5
	// overhead is room for a packet's frame, command and address.
	overhead = 32
	minChunk = 32
	maxChunk = 4096
)

// Refusal is a server's "no". Unlike after other errors, the client is still good.
type Refusal struct {
	// Reply is the server's error, and empty for a request that it does not know.
	Reply string
	// Output is what it printed meanwhile.
	Output string
}

func (r *Refusal) Error() string {
	answer := "the GDB server does not support that"
	if r.Reply != "" {
		answer = fmt.Sprintf("the GDB server answered %.80q", r.Reply)
	}
	if output := strings.TrimSpace(r.Output); output != "" {
		answer += fmt.Sprintf(" after printing %.200q", output)
	}
	return answer
}

// Refused reports whether err is a [Refusal].
func Refused(err error) bool { return errors.As(err, new(*Refusal)) }

// Client is one connection. It is not for concurrent use. Its errors are a
// [Refusal], the context's, or [peripherals.LinkFailed].
type Client struct {
	conn net.Conn
	wire *bufio.Reader
	// chunk is how many bytes of memory go in a packet: a power of two.
	chunk  int
	hasMap bool
	broken error
}

// Attach greets the server, which as a rule halts the core. It owns conn.
func Attach(ctx context.Context, conn net.Conn) (*Client, error) {
	c := &Client{conn: conn, wire: bufio.NewReader(conn), chunk: 128}
	// pyOCD fails unless the client names some feature.
	reply, err := c.Query(ctx, "qSupported:hwbreak+")
	if err != nil && !Refused(err) {
		conn.Close()
		return nil, err
	}
	for feature := range strings.SplitSeq(reply, ";") {
		c.hasMap = c.hasMap || feature == "qXfer:memory-map:read+"
		if digits, ok := strings.CutPrefix(feature, "PacketSize="); ok {
			size, err := strconv.ParseUint(digits, 16, 31)
			if err != nil || size < 2*minChunk+overhead {
				conn.Close()
				return nil, c.fail(fmt.Errorf("its packet size %.20q is of no use", digits))
			}
			for c.chunk = maxChunk; 2*c.chunk+overhead > int(size); {
				c.chunk /= 2
			}
		}
	}
	return c, nil
}

// Close hangs up. Whether the core runs after that is up to the server.
func (c *Client) Close() error { return c.conn.Close() }

// Query sends any request that has a plain reply.
func (c *Client) Query(ctx context.Context, request string) (string, error) {
	answer, err := c.exchange(ctx, []byte(request), patience)
	return string(answer.reply), err
}

// command sends a request whose only good reply is "OK".
func (c *Client) command(ctx context.Context, request []byte, limit time.Duration) error {
	answer, err := c.exchange(ctx, request, limit)
	if err == nil && string(answer.reply) != "OK" {
		return c.fail(errMalformed)
	}
	return err
}

type answer struct {
	reply, output []byte
	// resent is whether the request went out more than once.
	resent bool
}

func (c *Client) exchange(ctx context.Context, request []byte, limit time.Duration) (answer, error) {
	if c.broken != nil {
		return answer{}, c.broken
	}
	if err := ctx.Err(); err != nil {
		return answer{}, err
	}
	defer c.setDeadline(ctx, limit)()
	got, err := c.roundTrip(request)
	// After a detach, any further byte would stop QEMU again.
	if err == nil && got.resent && request[0] != 'D' {
		err = c.skipRepeatedReplies()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		_ = c.fail(errors.New("an exchange was cut short"))
		return answer{}, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return answer{}, c.fail(fmt.Errorf("it did not answer within %v", limit))
	case errors.Is(err, io.EOF):
		return answer{}, c.fail(errors.New("it hung up"))
	case err != nil:
		return answer{}, c.fail(err)
	case got.resent && isError(got.reply): // it may have worked the first time
		return answer{}, c.fail(errDamaged)
	case len(got.reply) == 0 || isError(got.reply):
		return answer{}, &Refusal{Reply: string(got.reply), Output: string(got.output)}
	}
	return got, nil
}

func (c *Client) setDeadline(ctx context.Context, limit time.Duration) (finish func()) {
	_ = c.conn.SetDeadline(time.Now().Add(limit)) // if it is closed, the write says so
	shortened := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(shortened)
		_ = c.conn.SetDeadline(time.Now().Add(grace))
	})
	return func() {
		if !stop() {
			<-shortened // or it could cut the next exchange short
		}
	}
}

func (c *Client) fail(cause error) error {
	c.broken = tools.Errorf(peripherals.LinkFailed, "the link to the GDB server failed: %v", cause).
		WithHint("check that the server still runs, and the probe's cable")
	return c.broken
}

func (c *Client) roundTrip(request []byte) (answer, error) {
	if _, err := c.conn.Write(frame(request)); err != nil {
		return answer{}, err
	}
	return c.receive(request)
}

// receive waits for a request's acknowledgement and then its reply. Packets have
// no numbers, so one that comes before the acknowledgement is taken to be stale,
// and silence is never answered by sending again.
func (c *Client) receive(request []byte) (got answer, err error) {
	acknowledged := false
	for repeats := 0; repeats <= maxRepeats; {
		first, err := c.wire.ReadByte()
		if err != nil {
			return got, err
		}
		switch {
		case first == '+':
			acknowledged = true
		case first == '-' && !acknowledged:
			repeats, got.resent = repeats+1, true
			_, _ = c.conn.Write(frame(request)) // here and below, the next read reports a failure
		case first == '$':
			packet, err := readPacket(c.wire)
			if errors.Is(err, errDamaged) {
				repeats++
				_, _ = c.conn.Write([]byte("-"))
				continue
			} else if err != nil {
				return got, err
			}
			_, _ = c.conn.Write([]byte("+"))
			if text, ok := printed(packet); ok {
				if got.output = append(got.output, text...); len(got.output) > maxReply {
					return got, errTooLong
				}
			} else if acknowledged && (!isStop(packet) || string(request) == stepRequest) {
				got.reply = packet
				return got, nil
			}
		}
	}
	return got, errors.New("packets keep arriving damaged")
}

// skipRepeatedReplies gets in step again. A request that was sent twice may be
// answered twice, and the second reply would pass for that of the next request.
func (c *Client) skipRepeatedReplies() error {
	fence := []byte("vMustReplyEmpty")
	got, err := c.roundTrip(fence)
	for err == nil && !got.resent && len(got.reply) > 0 {
		got, err = c.receive(fence)
	}
	if err == nil && got.resent {
		return errDamaged
	}
	return err
}

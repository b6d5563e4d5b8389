package outbox

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Refused is the code of a failure that no retry would mend. Its message becomes a
// dead letter.
const Refused tools.Code = "refused"

// repeatWindow is how long a delivery may stay unrecorded where a repeat is likely to
// reach a person. Those in that time share one commit.
const repeatWindow = 2 * time.Second

// Channel is a way out. Only Send is required.
type Channel struct {
	// Send returns nil once the message is safely out.
	Send func(ctx context.Context, m Message) error
	// Classes are what sending needs. The default is [tools.Write].
	Classes []tools.Class
	// Ambient is for a channel that only the environment sets up. Its messages wait in
	// a process that lacks it, and do not become dead letters.
	Ambient bool

	check    func(recipient string) error
	parallel int // sends at a time; at least one
	// connected is for a channel whose sends share one connection. It must not block.
	connected func() bool
	// commitWithin bounds how long a delivery stays unrecorded. Zero leaves that to the
	// store's next commit.
	commitWithin time.Duration
	// showsRepeats is for a receiver that cannot tell a repeat by its id.
	showsRepeats bool
}

func (c Channel) offline() bool { return c.connected != nil && !c.connected() }

// waitError is a failure whose receiver has asked to be left alone for a time.
type waitError struct {
	cause error
	wait  time.Duration
}

func (e waitError) Error() string { return e.cause.Error() }
func (e waitError) Unwrap() error { return e.cause }

// Console prints each payload as one line, in which JSON has escaped all control characters.
func Console(output io.Writer) Channel {
	return Channel{commitWithin: repeatWindow, Send: func(_ context.Context, m Message) error {
		_, err := fmt.Fprintf(output, "%s\n", m.Payload)
		return err
	}}
}

// Broker publishes while connected says so. [Outbox.Wake] must follow each connection.
func Broker(connected func() bool, publish func(ctx context.Context, recipient string, payload []byte) error) Channel {
	return Channel{parallel: 16, connected: connected, Send: func(ctx context.Context, m Message) error {
		err := publish(ctx, m.Recipient, m.Payload)
		if err == nil {
			return nil
		}
		failure := tools.AsError(err)
		if failure.Code == tools.InvalidArgs || failure.Code == tools.TooLarge {
			failure.Code = Refused
		}
		return failure
	}}
}

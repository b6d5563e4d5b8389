package line

import (
	"context"
	"io"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Jack is the one owner of a board's serial port. It keeps the port open for the
// console, and lends it to a protocol. It is not for concurrent use.
type Jack struct {
	// Find returns the port's path as it is now.
	Find func() (string, error)
	Open Opener
	// ConsoleBaud is the speed at which the board's program prints.
	ConsoleBaud int

	line    *Line
	console io.Writer
}

// Listen is [peripherals.Talker]'s.
func (j *Jack) Listen(ctx context.Context, out io.Writer) (closed <-chan struct{}, err error) {
	j.console = out
	if _, err := j.ensureOpen(ctx, j.ConsoleBaud, out); err != nil {
		return nil, err
	}
	j.line.divert(out)
	return j.line.ended, nil
}

// Send is [peripherals.Sender]'s.
// A USB sketch that never reads can block a write for good, and that must not keep
// its board from being flashed.
func (j *Jack) Send(ctx context.Context, data []byte) error {
	if j.line == nil {
		return tools.Errorf(peripherals.LinkFailed, "the console is not open").WithHint("check the board's cable")
	}
	wire, done := j.line, make(chan error, 1)
	stuck := tools.Errorf(peripherals.LinkFailed, "the board takes no input").WithHint("its program must read its serial port")
	if !wire.sending.TryLock() {
		return stuck
	}
	go func() {
		err := wire.Send(data)
		wire.sending.Unlock()
		done <- err
	}()
	const bitsPerByte, slack = 12, 5 * time.Second
	limit := time.NewTimer(slack + time.Duration(len(data)*bitsPerByte)*time.Second/time.Duration(j.ConsoleBaud))
	defer limit.Stop()
	select {
	case err := <-done:
		return err
	case <-limit.C:
		return stuck
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Take lends the line at 8N1 until Yield. fresh is whether it had to be opened.
func (j *Jack) Take(ctx context.Context, baud int) (_ *Line, fresh bool, err error) {
	if j.line != nil {
		if j.line.divert(nil); j.line.SetMode(baud, false) != nil {
			_ = j.Close() // it has gone, and may be back under another name
		}
	}
	fresh, err = j.ensureOpen(ctx, baud, nil)
	return j.line, fresh, err
}

// Yield gives the line back to the console, with what the protocol left unread.
func (j *Jack) Yield() {
	if j.line == nil {
		return
	}
	if j.line.SetMode(j.ConsoleBaud, false) != nil {
		_ = j.Close() // the next use opens it again
	} else if j.console != nil {
		j.line.divert(j.console)
	}
}

// Close closes the port, if it is open. The next use opens it again.
func (j *Jack) Close() error {
	if j.line == nil {
		return nil
	}
	defer func() { j.line = nil }()
	return j.line.Close()
}

func (j *Jack) ensureOpen(ctx context.Context, baud int, console io.Writer) (fresh bool, err error) {
	if j.line != nil {
		select {
		case <-j.line.ended:
			j.line = nil
		default:
			return false, nil
		}
	}
	path, err := j.Find()
	if err != nil {
		return false, err
	}
	port, err := j.Open(ctx, path, baud)
	if err != nil {
		return false, err
	}
	j.line = New(port, path)
	j.line.divert(console)
	return true, nil
}

package an3155

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
)

const (
	ack  = 0x79
	nack = 0x1f

	replyPatience = time.Second
	// quietTime is longer than a USB adapter holds a byte back.
	quietTime = 40 * time.Millisecond

	// attempts is how often one exchange is tried.
	attempts = 8
	// firmRefusal is how many NACKs in a row, at one step, are no accident.
	firmRefusal = 4
)

var errOutOfStep = errors.New("out of step")

// refusal is a NACK, named for the step that it answered.
type refusal string

const (
	refusedCommand refusal = "command"
	refusedAddress refusal = "address"
	refusedData    refusal = "data"
)

func (r refusal) Error() string { return "the bootloader refused the " + string(r) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// mayBeNoise reports whether a second try could end otherwise.
func mayBeNoise(err error) bool {
	return isRefusal(err) || errors.Is(err, errOutOfStep) || errors.Is(err, line.ErrSilent)
}

// retry repeats an exchange until it succeeds or is firmly refused. Either way
// the bootloader is then waiting for a command.
func (b *Bootloader) retry(ctx context.Context, exchange func() error) error {
	var last error
	repeats := 0
	for range attempts {
		err := exchange()
		if !mayBeNoise(err) {
			return err
		}
		if _, err := b.synchronise(ctx, true); err != nil {
			return err
		}
		if !errors.Is(err, last) {
			last, repeats = err, 0
		}
		if repeats++; repeats == firmRefusal && isRefusal(err) {
			return err
		}
	}
	return errOutOfStep
}

// agreed repeats a question until it has had the same answer twice.
func (b *Bootloader) agreed(ctx context.Context, question func() ([]byte, error)) ([]byte, error) {
	var earlier [][]byte
	for range attempts {
		var answer []byte
		var repeated bool
		err := b.retry(ctx, func() (err error) {
			answer, err = question()
			repeated = slices.ContainsFunc(earlier, func(other []byte) bool { return bytes.Equal(other, answer) })
			if err == nil && repeated {
				// A byte too many can shift two answers alike. One is then left over,
				// and spoils the next.
				_, err = b.ask(ctx, cmdGetID)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if repeated {
			return answer, nil
		}
		earlier = append(earlier, answer)
	}
	return nil, errOutOfStep
}

// ask sends Get or Get ID, whose replies have a length and at least two bytes.
func (b *Bootloader) ask(ctx context.Context, command byte) ([]byte, error) {
	if err := b.command(ctx, command); err != nil {
		return nil, err
	}
	var last [1]byte
	if err := b.receive(ctx, last[:]); err != nil {
		return nil, err
	}
	reply := make([]byte, int(last[0])+2)
	if err := b.receive(ctx, reply); err != nil {
		return nil, err
	}
	reply, closed := bytes.CutSuffix(reply, []byte{ack})
	if !closed || len(reply) < 2 {
		return nil, errOutOfStep
	}
	return reply, nil
}

func (b *Bootloader) command(ctx context.Context, command byte) error {
	return b.request(ctx, complemented(command), replyPatience, refusedCommand)
}

func (b *Bootloader) commandAt(ctx context.Context, command byte, address uint32) error {
	if err := b.command(ctx, command); err != nil {
		return err
	}
	return b.request(ctx, addressFrame(address), replyPatience, refusedAddress)
}

// request sends one frame and waits for its ACK.
func (b *Bootloader) request(ctx context.Context, frame []byte, patience time.Duration, refused refusal) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(b.wire.Drain()) > 0 {
		return errOutOfStep
	}
	// A bootloader that misheard a frame's length takes the rest for commands. It
	// has answered by then, so listen before completing one that would do harm.
	sent := 0
	for i := 2; i < len(frame); i++ {
		if harmful(frame[i-1]) && frame[i] == ^frame[i-1] {
			if err := b.wire.Send(frame[sent:i]); err != nil {
				return err
			}
			if err := b.expectSilence(ctx, i-sent); err != nil {
				return err
			}
			sent = i
		}
	}
	answer, err := b.poke(ctx, frame[sent:], patience)
	switch {
	case err != nil:
		return err
	case len(answer) == 0:
		return line.ErrSilent
	case answer[0] == nack:
		return refused
	case answer[0] != ack:
		return errOutOfStep
	}
	return nil
}

// harmful commands erase, or set or lift write or read protection.
func harmful(command byte) bool {
	return slices.Contains([]byte{cmdErase, cmdExtendedErase, 0x63, 0x73, 0x82, 0x92}, command)
}

// poke sends data and returns the first byte of the answer, if one comes.
func (b *Bootloader) poke(ctx context.Context, data []byte, patience time.Duration) ([]byte, error) {
	if err := b.wire.Send(data); err != nil {
		return nil, err
	}
	return b.listen(ctx, b.wireTime(len(data))+patience)
}

func (b *Bootloader) listen(ctx context.Context, patience time.Duration) ([]byte, error) {
	answer := make([]byte, 1)
	switch err := b.wire.Receive(ctx, answer, patience); {
	case errors.Is(err, line.ErrSilent):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return answer, nil
}

// expectSilence fails if anything arrives once unsent bytes have left.
func (b *Bootloader) expectSilence(ctx context.Context, unsent int) error {
	answer, err := b.listen(ctx, b.wireTime(unsent+1)+quietTime)
	if len(answer) > 0 {
		return errOutOfStep
	}
	return err
}

func (b *Bootloader) receive(ctx context.Context, data []byte) error {
	return b.wire.Receive(ctx, data, b.wireTime(len(data))+replyPatience)
}

// wireTime is how long count bytes take at 8E1, which is 11 bits each.
func (b *Bootloader) wireTime(count int) time.Duration {
	return time.Duration(count) * 11 * time.Second / time.Duration(b.options.Baud)
}

func complemented(value byte) []byte { return []byte{value, ^value} }

func addressFrame(address uint32) []byte {
	return withChecksum(binary.BigEndian.AppendUint32(nil, address))
}

func withChecksum(frame []byte) []byte {
	var sum byte
	for _, value := range frame {
		sum ^= value
	}
	return append(frame, sum)
}

package an3155

import (
	"bytes"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
)

// The bootloader waits for the rest of a frame for ever, so the only way out of
// one is through it. What fills it must never add up to a good checksum: a run
// of 0x00, or a second greeting, can complete a request to erase. A greeting, a
// spoiler and any amount of filler never XOR to zero, and none of the three is a
// command or its complement.
const (
	greeting = 0x7f // a fresh bootloader measures the speed on it
	spoiler  = 0xa5
	filler   = 0xaa

	greetingPatience = 150 * time.Millisecond
	// fillTime outlasts an erase, and the longest frame at 115200 baud.
	fillTime = 15 * time.Second
	maxHeard = 256
)

// synchronise brings the bootloader to where it waits for a command, and proves
// it with one. It fails with line.ErrSilent, and returns what it heard.
func (b *Bootloader) synchronise(ctx context.Context, mayBeInFrame bool) (heard []byte, err error) {
	fillUntil := time.Now().Add(fillTime)
	note := func(data []byte) { heard = append(heard, data[:min(len(data), maxHeard-len(heard))]...) }
	for range attempts {
		stale, err := b.settle(ctx)
		if note(stale); err != nil {
			return heard, err
		}
		answer, err := b.greet(ctx)
		if err == nil && len(answer) == 0 && (mayBeInFrame || len(heard) > 0) {
			if answer, err = b.fill(ctx, fillUntil); len(answer) > 0 {
				note(answer)
				continue // the rest of the filler is being taken for commands
			}
		}
		if note(answer); err != nil {
			return heard, err
		}
		if len(answer) == 0 {
			break
		}
		if answer[0] != ack && answer[0] != nack {
			continue
		}
		if _, err := b.ask(ctx, cmdGetID); !mayBeNoise(err) {
			return nil, err
		}
	}
	return heard, line.ErrSilent
}

// greet gets an ACK from a fresh bootloader, and a NACK from one that is idle.
func (b *Bootloader) greet(ctx context.Context) ([]byte, error) {
	if answer, err := b.poke(ctx, []byte{greeting}, greetingPatience); len(answer) > 0 || err != nil {
		return answer, err
	}
	return b.poke(ctx, []byte{spoiler}, greetingPatience)
}

// fill sends filler, at the wire's own pace, until something answers.
func (b *Bootloader) fill(ctx context.Context, until time.Time) (answer []byte, err error) {
	block := bytes.Repeat([]byte{filler}, maxBlock)
	for len(answer) == 0 && err == nil && time.Now().Before(until) {
		answer, err = b.poke(ctx, block, 0)
	}
	return answer, err
}

// settle discards what arrives until the line is quiet, or plainly never will be.
func (b *Bootloader) settle(ctx context.Context) (stale []byte, err error) {
	for until := time.Now().Add(b.wireTime(2*maxBlock) + replyPatience/2); time.Now().Before(until); {
		next, err := b.listen(ctx, b.wireTime(2)+quietTime)
		if len(next) == 0 {
			return stale, err
		}
		stale = append(append(stale, next...), b.wire.Drain()...)
	}
	return stale, nil
}

// Settle discards the rest of an answer that a failed or cancelled call left.
func (b *Bootloader) Settle(ctx context.Context) {
	_, _ = b.settle(ctx) // a line that has gone has nothing more to say
}

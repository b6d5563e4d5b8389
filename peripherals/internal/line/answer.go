package line

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// SkipTo reads up to and including mark, and returns all that it read. The old
// program's last words may be on their way ahead of a bootloader's first.
func (l *Line) SkipTo(ctx context.Context, mark []byte, patience time.Duration) (heard []byte, err error) {
	deadline, next := time.Now().Add(patience), make([]byte, 1)
	for !bytes.HasSuffix(heard, mark) {
		if time.Now().After(deadline) {
			return heard, ErrSilent
		}
		if err := l.Receive(ctx, next, time.Until(deadline)); err != nil {
			return heard, err
		}
		heard = append(heard, next...)
	}
	return heard, nil
}

// Answer is Receive from a bootloader that has answered before, so that silence
// is a failed link.
func (l *Line) Answer(ctx context.Context, data []byte, patience time.Duration) error {
	err := l.Receive(ctx, data, patience)
	if errors.Is(err, ErrSilent) {
		return OutOfStep("stopped answering")
	}
	return err
}

// OutOfStep is a failed link, with what the bootloader did.
func OutOfStep(format string, args ...any) error {
	return tools.Errorf(peripherals.LinkFailed, "the bootloader "+format, args...).
		WithHint("check the cable and the board's power, and that nothing else is wired to RX and TX")
}

// IsText tells a running program's output from the garbage of a wrong speed.
func IsText(heard []byte) bool {
	printable := 0
	for _, b := range heard {
		if b >= ' ' && b <= '~' || b == '\r' || b == '\n' || b == '\t' {
			printable++
		}
	}
	return len(heard) >= 3 && printable*10 >= len(heard)*9
}

package peripherals

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A board gets overhearTime to identify itself as it runs, and then, since it may
// do so only as it starts, a restart and identifyTime.
const overhearTime, identifyTime = 3 * time.Second, 10 * time.Second

// checkIdentifyPattern catches swapped cables. Only fresh output counts.
func (j *job) checkIdentifyPattern(ctx context.Context, records history.Records) error {
	m := j.member
	if m.identify == nil {
		return nil
	}
	if j.args.Force {
		j.warn("forced: the board was not asked to identify itself")
		return nil
	}
	output := m.console.Watch(m.identify)
	defer output.Stop()
	if _, err := m.listen(ctx); err != nil {
		return fmt.Errorf("identify needs the console: %w", err)
	}
	tools.Report(ctx, tools.Progress{Stage: "identify"})
	if m.await(ctx, output, overhearTime) {
		return nil
	}
	if err := j.session.open(ctx); err != nil {
		return err
	}
	known := j.holdsAnonymous(ctx, records)
	if err := j.session.close(ctx); err != nil || known || m.await(ctx, output, identifyTime) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return tools.Errorf(WrongBoard, "the board on %s's port did not print %s: %s", m.Name(), names.Quote(m.settings.Identify), describeOutput(output.Text())).
		WithHint(`check for swapped cables; if it is the right board with a dead or another program, set "force"`)
}

// holdsAnonymous knows the board by its flash, where we ourselves gave it a program
// that does not say who it is. Otherwise nobody far away could take that back.
func (j *job) holdsAnonymous(ctx context.Context, records history.Records) bool {
	current, known := records.Current()
	image, err := j.set.history.Image(current.Written)
	if !known || !current.Anonymous || err != nil || len(image.Segments) == 0 || j.blind() {
		return false
	}
	for _, segment := range image.Segments {
		held := make([]byte, len(segment.Data))
		if j.session.Read(ctx, segment.Address, held) != nil || !bytes.Equal(held, segment.Data) {
			return false
		}
	}
	return true
}

// noteAnonymous records a new program that does not print the identify pattern.
func (j *job) noteAnonymous(ctx context.Context, start console.Cursor) {
	m := j.member
	if m.identify == nil {
		return
	}
	output := m.console.WatchFrom(start, m.identify)
	defer output.Stop()
	if j.record.Anonymous = !m.await(ctx, output, overhearTime+j.session.answered.StartDelay); j.record.Anonymous {
		j.warn(fmt.Sprintf("the new program has not printed %s, so the board will be known by its flash instead", names.Quote(m.settings.Identify)))
	}
}

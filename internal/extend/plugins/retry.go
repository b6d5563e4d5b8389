package plugins

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

type attempt func(ctx context.Context, startClock func()) (json.RawMessage, error)

func retry(ctx context.Context, d *descriptor, try attempt) (json.RawMessage, error) {
	for made := 1; ; made++ {
		output, err := timed(ctx, d, try)
		switch {
		case err == nil:
			return output, nil
		case made > 1 && made == d.attempts:
			return nil, fmt.Errorf("%w (the last of %d attempts)", err, made)
		case made == d.attempts || ctx.Err() != nil || !worthRepeating(err):
			return nil, err
		}
		tools.Report(ctx, tools.Progress{Stage: "retrying", Done: made, Total: d.attempts, Note: err.Error()})
		if err := clock.Sleep(ctx, min(firstPause<<(made-1), longestPause)); err != nil {
			return nil, fmt.Errorf("%s was not tried again: %w", d.toolName(), err)
		}
	}
}

// worthRepeating is false for a refusal, which would only be given again, and for what may have taken effect.
func worthRepeating(err error) bool {
	return !slices.Contains([]tools.Code{
		tools.BadRequest, tools.UnknownTool, tools.InvalidArgs, tools.Denied, tools.TooLarge, tools.Cancelled, tools.Expired, tools.Interrupted,
	}, tools.AsError(err).Code)
}

// timed ends an attempt timeout_ms after it has started the clock.
func timed(ctx context.Context, d *descriptor, try attempt) (json.RawMessage, error) {
	late := tools.Errorf(tools.Timeout, "%s did not finish in %v and was stopped", d.toolName(), d.timeout).
		WithHint("if it needs longer, raise timeout_ms in its descriptor")
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var clock *time.Timer
	output, err := try(ctx, func() { clock = time.AfterFunc(d.timeout, func() { stop(late) }) })
	if ranOut := clock != nil && !clock.Stop(); !ranOut || err == nil {
		return output, err
	}
	failure := tools.AsError(err)
	if failure.Code != tools.Cancelled && failure.Code != tools.Timeout {
		// This says more, such as that the call may have taken effect.
		return nil, fmt.Errorf("timeout_ms ran out after %v: %w", d.timeout, err)
	}
	timeout := *late
	timeout.Details = failure.Details
	return nil, &timeout
}

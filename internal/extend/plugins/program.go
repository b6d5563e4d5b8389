package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxRunning   = 4
	slotPatience = 30 * time.Second
	// preparePatience lets a small host compile a large module.
	preparePatience = 10 * time.Minute
	// kept is how much of each end of a stream a failure shows.
	kept           = 4 << 10
	maxDiagnostics = 16 << 20
)

// Slots bound how many plug-ins' programs run at once, and so their memory together.
type Slots chan struct{}

// NewSlots returns slots that are all free.
func NewSlots() Slots { return make(Slots, maxRunning) }

func (s Slots) take(ctx context.Context) (release func(), _ error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(slotPatience):
		return nil, tools.Errorf(tools.Busy, "%d plug-ins are running, which is the limit", cap(s)).WithHint("try again when one has ended")
	}
}

// program is a plug-in's own code.
type program struct {
	available func() error
	// prepare, unless nil, comes before the time limit starts.
	prepare func(context.Context) error
	run     func(ctx context.Context, input json.RawMessage) (json.RawMessage, error)
}

func (h *host) programPlan(d *descriptor, p program) plan {
	risk := []tools.Class{tools.Exec}
	if d.filesystem {
		risk = append(risk, tools.Write)
	}
	if d.network {
		risk = append(risk, tools.Net)
	}
	return plan{
		spec: tools.Spec[json.RawMessage]{Risk: risk, Available: p.available, Timeout: preparePatience},
		attempt: func(ctx context.Context, input json.RawMessage, startClock func()) (json.RawMessage, error) {
			if p.prepare != nil {
				if err := p.prepare(ctx); err != nil {
					return nil, err
				}
			}
			release, err := h.Slots.take(ctx)
			if err != nil {
				return nil, err
			}
			defer release()
			startClock()
			return p.run(ctx, input)
		},
	}
}

func (d *descriptor) memoryBytes() int64 { return int64(d.memoryMiB) << 20 }

func (d *descriptor) outOfMemory(how string) *tools.Error {
	return tools.Errorf(tools.TooLarge, "%s %s more than its %d MiB of memory", d.toolName(), how, d.memoryMiB).
		WithHint("if it needs more, raise memory_mb in its descriptor")
}

// printed is the details of a program's failure.
type printed struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

// exchange runs a program that answers with one JSON object on its standard output.
func exchange(ctx context.Context, d *descriptor, run func(ctx context.Context, stdout, stderr io.Writer) (exitCode int, _ error)) (json.RawMessage, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	flood := func(stream string, limit int64) *tools.Error {
		return tools.Errorf(tools.TooLarge, "%s printed more than %d MiB on standard %s and was stopped", d.toolName(), limit>>20, stream).
			WithHint("have it write large data to a workspace file, and return the path")
	}
	stdout := &excerpt.Buffer{Head: maxJSON, Limit: maxJSON, Flooded: func() { stop(flood("output", maxJSON)) }}
	stderr := &excerpt.Buffer{Head: kept, Tail: kept, Limit: maxDiagnostics, Flooded: func() { stop(flood("error", maxDiagnostics)) }}
	code, err := run(ctx, stdout, stderr)

	shown, _ := excerpt.Of(stdout.String(), 2*kept)
	details := printed{code, shown, stderr.String()}
	switch {
	case stdout.Truncated(), ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return nil, tools.AsError(context.Cause(ctx)).WithDetails(details)
	case err != nil && details == printed{}:
		return nil, err
	case err != nil:
		return nil, tools.AsError(err).WithDetails(details)
	case code != 0:
		return nil, d.exitFailure(details)
	}
	value, failure := oneValue(d, []byte(stdout.String()))
	if failure == nil && value[0] != '{' {
		failure = badOutput(d, names.Quote(string(value))+", which is not an object")
	}
	if failure != nil {
		return nil, failure.WithDetails(details)
	}
	return value, nil
}

func (d *descriptor) exitFailure(p printed) error {
	message := fmt.Sprintf("%s exited with code %d", d.toolName(), p.ExitCode)
	if last := complaint(p.Stderr); last != "" {
		message += ": " + last
	}
	return tools.Errorf(tools.Failed, "%s", message).WithHint("%s", d.likelyFix(p.Stderr)).WithDetails(p)
}

// complaint picks the line that says what went wrong. Python prints it last, and Node above a stack.
func complaint(stderr string) string {
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	chosen, exception := lines[len(lines)-1], regexp.MustCompile(`^[\w.]*(Error|Exception)\b`)
	for _, line := range slices.Backward(lines) {
		if exception.MatchString(line) {
			chosen = line
			break
		}
	}
	return plaintext.Shorten(strings.TrimSpace(chosen), 300)
}

// likelyFix explains what a program sees when it reaches for what it was not given.
func (d *descriptor) likelyFix(stderr string) string {
	says := func(pattern string) bool { return regexp.MustCompile("(?i)" + pattern).MatchString(stderr) }
	switch {
	case !d.network && says(`socket|connect E|urlopen|getaddrinfo|EAI_AGAIN|name resolution|unreachable|fetch failed`):
		return "it has no network: if it should, add network to capabilities in its descriptor"
	case strings.HasSuffix(d.module, ".ts") && says(`SyntaxError|Unknown file extension`):
		return "TypeScript needs Node 22.18 or later: install that, or compile it to .js"
	case !says(`no such file|permission denied|read-only file system|ENOENT|EACCES|EROFS`):
		return ""
	case !d.filesystem:
		return "it cannot see the workspace: if it should, add filesystem to capabilities in its descriptor"
	}
	return "it can reach the workspace, and no other files of yours"
}

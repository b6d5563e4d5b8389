package shell

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// writePatience is how long a write waits for the one before it to be read.
const writePatience = 2 * time.Second

// A process is one program that runs between calls.
type process struct {
	id      string
	args    startArguments
	maker   tools.Principal
	started time.Time
	stop    context.CancelCauseFunc

	stdin          input
	stdout, stderr output
	printed        chan struct{} // holds a token while there may be output to poll

	done chan struct{} // closed once nothing of it runs, and the fields below are set
	// failure is why it did not start, or why edgeclaw stopped it.
	failure  error
	exitCode int
	ended    time.Time
}

func newProcess(args startArguments, maker tools.Principal, stop context.CancelCauseFunc) *process {
	p := &process{args: args, maker: maker, started: time.Now(), stop: stop, printed: make(chan struct{}, 1), done: make(chan struct{})}
	p.stdin = input{writes: make(chan []byte), closed: make(chan struct{})}
	p.stdin.close = sync.OnceFunc(func() { close(p.stdin.closed) })
	p.stdout.of, p.stderr.of = p, p
	return p
}

func (p *process) run(ctx context.Context, box *sandbox.Sandbox, started func(backend string)) {
	defer close(p.done)
	defer p.stdin.close()
	defer p.stop(nil)
	ended, err := box.Run(ctx, sandbox.Command{
		Args: append([]string{p.args.Command}, p.args.Args...), Dir: p.args.Workdir, Network: p.args.Network,
		Input: &p.stdin, Stdout: &p.stdout, Stderr: &p.stderr, Started: started,
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	p.failure, p.exitCode, p.ended = err, ended.ExitCode, time.Now()
}

func (p *process) alive() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// input takes one whole write at a time, so that a refused one leaves no half line.
type input struct {
	writes chan []byte
	closed chan struct{}
	close  func()
	rest   bytes.Reader
}

func (in *input) Read(to []byte) (int, error) {
	if in.rest.Len() == 0 {
		select {
		case data := <-in.writes:
			in.rest.Reset(data)
		case <-in.closed:
			return 0, io.EOF
		}
	}
	return in.rest.Read(to)
}

func (in *input) write(ctx context.Context, data []byte) error {
	closed := tools.Errorf(tools.Failed, "the process's input is closed, so nothing was written").WithHint("process_poll says whether it has ended")
	select {
	case <-in.closed:
		return closed
	default:
	}
	select {
	case in.writes <- data:
		return nil
	case <-in.closed:
		return closed
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(writePatience):
		return tools.Errorf(tools.Busy, "the process has not read its earlier input, so nothing was written").
			WithHint("try again later, or end it with process_kill")
	}
}

// output keeps both ends of what a stream has printed since it was last taken.
type output struct {
	of *process

	mu      sync.Mutex
	unread  excerpt.Buffer
	partial []byte // the start of a character whose end is still to come
	// A flood is measured by the minute, since a quiet process may run for months.
	minute   time.Time
	inMinute int
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := len(data)
	if time.Since(o.minute) > time.Minute {
		o.minute, o.inMinute = time.Now(), 0
	}
	if o.inMinute += size; o.inMinute > maxOutput {
		o.of.stop(tools.Errorf(tools.TooLarge, "it printed more than %d MiB in a minute and was stopped", maxOutput>>20))
	}
	if len(o.partial) > 0 {
		data = append(o.partial, data...)
	}
	whole := len(data)
	for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(data[i:]) {
			whole = i
		}
	}
	o.unread.Head, o.unread.Tail, o.partial = kept, kept, bytes.Clone(data[whole:])
	_, _ = o.unread.Write(data[:whole])
	select {
	case o.of.printed <- struct{}{}:
	default:
	}
	return size, nil
}

func (o *output) take(last bool) (text string, truncated bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text, truncated = o.unread.String(), o.unread.Truncated()
	if o.unread = (excerpt.Buffer{}); last && len(o.partial) > 0 {
		text, o.partial = text+string(utf8.RuneError), nil
	}
	return text, truncated
}

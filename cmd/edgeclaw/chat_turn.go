package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

// turn is one prompt as a person sees it. One goroutine does all of its printing, in
// the order in which things happened, whether a daemon answers or this process does.
type turn struct {
	*cli
	console *tty.Console // nil outside a chat
	stop    context.CancelFunc

	streamed string // of the model's latest move
	midLine  bool
	stage    string // the last that was named on a terminal that cannot draw
}

// ask puts a prompt to the model and prints what comes of it.
func (c *cli) ask(ctx context.Context, console *tty.Console, args arguments) error {
	if err := c.connect(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := &turn{cli: c, console: console, stop: stop}
	// A stream also has what the model says beside its calls, which a file or pipe must not get.
	// Nor can a device stream, whose progress may be dropped on the way.
	args["stream"] = c.device == "" && !c.json && args["plan_only"] != true && term.IsTerminal(int(os.Stdout.Fd()))

	events, over := make(chan func(), 64), make(chan struct{})
	defer close(over)
	post := func(event func()) {
		select {
		case events <- event:
		case <-over:
		}
	}
	if c.terminal.canAsk {
		c.client.Approve = func(ctx context.Context, action tools.Action) (bool, error) {
			answer := make(chan bool, 1)
			post(func() { answer <- t.approve(ctx, action) })
			select {
			case approved := <-answer:
				return approved, ctx.Err()
			case <-over:
				return false, context.Canceled
			}
		}
		defer func() { c.client.Approve = c.terminal.approve }()
	}
	var reply *tools.Reply
	go func() {
		got := c.send(tools.WithProgress(ctx, func(p tools.Progress) {
			if socket.Lossless(p.Stage) || len(events) < cap(events)/2 { // a slow terminal must not hold up a flash
				post(func() { t.progress(p) })
			}
		}), tools.PromptTool, args)
		post(func() { reply = &got })
	}()
	t.follow(ctx, events, func() bool { return reply != nil })
	return t.conclude(*reply)
}

// follow goes on after an interrupt, because only a tool knows where it is safe to stop.
func (t *turn) follow(ctx context.Context, events <-chan func(), ended func() bool) {
	var (
		keys    <-chan tty.Key
		stopped <-chan struct{}
		slow    <-chan time.Time
	)
	if t.console != nil {
		keys, stopped = t.console.Keys(), ctx.Done()
	}
	for !ended() {
		select {
		case event := <-events:
			event()
		case k, open := <-keys:
			if !open {
				keys = nil
			}
			if !open || !t.console.Keep(k) {
				t.interrupt()
			}
		case <-stopped:
			stopped, slow = nil, time.After(300*time.Millisecond)
		case <-slow:
			t.line(`edgeclaw: stopping at a safe point; Ctrl-\ quits now`)
		}
	}
	t.clear()
}

func (t *turn) interrupt() {
	if t.stop(); t.console != nil {
		t.console.DropKept()
	}
}

func (t *turn) approve(ctx context.Context, action tools.Action) bool {
	t.clear()
	ask := t.terminal.ask
	if t.console != nil {
		ask = t.console.Confirm
	}
	approved, interrupted := ask(ctx, question(action))
	if interrupted && ctx.Err() == nil {
		t.interrupt()
	}
	return approved
}

func (t *turn) progress(p tools.Progress) {
	switch {
	case p.Stage == approvals.Stage:
		t.clear()
		t.terminal.progress(p)
	case t.json:
		t.terminal.progress(p)
	case p.Stage == "text":
		t.stream(p.Note)
	case p.Stage == "model":
		t.clear()
		t.streamed = ""
		t.terminal.draw("thinking")
	case p.Stage == "tool":
		t.call("* ", p.Note)
	case p.Stage == "tool_done":
		t.call("  ", p.Note)
	case t.terminal.canDraw:
		t.endLine()
		t.terminal.progress(p)
	case p.Stage != t.stage:
		t.stage = p.Stage
		t.line("  " + oneLine(p.Stage+"... "+p.Note))
	}
}

// stream needs no memory of earlier pieces to be safe: each control character is
// shown as text by itself, so no sequence can be put together from two.
func (t *turn) stream(piece string) {
	if t.streamed == "" {
		piece = strings.TrimLeft(piece, " \r\n")
	}
	if piece == "" {
		return
	}
	t.terminal.clearProgress()
	fmt.Fprint(&t.out, tty.Printable(piece))
	t.streamed += piece
	t.midLine = !strings.HasSuffix(piece, "\n")
}

func (t *turn) call(mark, note string) {
	const rows = 2
	width, _ := tty.Size()
	line := mark + oneLine(note)
	if clipped := tty.Clip(line, rows*width-4); clipped != line {
		line = clipped + "..."
	}
	t.stage = ""
	t.line(line)
}

func (t *turn) line(text string) {
	t.clear()
	fmt.Fprintln(os.Stderr, text)
}

func (t *turn) clear() {
	t.endLine()
	t.terminal.clearProgress()
}

func (t *turn) endLine() {
	if t.midLine {
		fmt.Fprintln(&t.out)
		t.midLine = false
	}
}

func (t *turn) conclude(reply tools.Reply) error {
	switch {
	case reply.OK && t.json:
		return t.printJSON(reply)
	case !reply.OK && !t.json:
		var sofar agent.Outcome
		_ = json.Unmarshal(reply.Error.Details, &sofar) // a prompt that never began has none
		t.remark(sofar)
		reply.Error.Details = nil // the calls, which have been shown
	}
	var outcome agent.Outcome
	if err := decodeReply(tools.PromptTool, reply, &outcome); err != nil {
		return err
	}
	if outcome.Plan != nil {
		t.printPlan(*outcome.Plan)
	} else if text := strings.TrimSpace(outcome.Text); text != strings.TrimSpace(t.streamed) {
		fmt.Fprintln(&t.out, tty.Printable(text))
	}
	t.remark(outcome)
	return nil
}

func (t *turn) remark(outcome agent.Outcome) {
	if outcome.Fallback != "" {
		t.terminal.note("the fallback model " + oneLine(outcome.Fallback) + " answered")
	}
	if outcome.Warning != "" {
		t.terminal.note("warning: " + oneLine(outcome.Warning))
	}
}

func (c *cli) printPlan(plan agent.Plan) {
	if text := strings.TrimSpace(plan.Response); text != "" {
		fmt.Fprintln(&c.out, tty.Printable(text))
	}
	for i, command := range plan.Commands {
		fmt.Fprintf(&c.out, "%d. %s %s\n", i+1, oneLine(command.Tool), tty.Printable(string(command.Args)))
		for _, remark := range [][2]string{{"why", command.Purpose}, {"then", command.Todo}} {
			if remark[1] != "" {
				fmt.Fprintf(&c.out, "   %s: %s\n", remark[0], oneLine(remark[1]))
			}
		}
	}
	if len(plan.Commands) == 0 {
		c.terminal.note("the model would call no tool")
	} else {
		c.terminal.note("nothing was run")
	}
}

package a2a

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstPause, longestPause = 50 * time.Millisecond, 5 * time.Second
	// pollTimeout keeps one dead connection from using up the whole wait.
	pollTimeout = time.Minute
	// cancelTimeout is less than the time that the gate gives a tool to stop.
	cancelTimeout = 3 * time.Second
)

// conversation is one call's dealings with an agent.
type conversation struct {
	link *link
	// message is nil when a task is only looked at or cancelled.
	message       *outgoing
	task, session string
	wait, cancels bool

	route route
	// arrived is set once the agent may have acted on the message.
	arrived bool
}

func (c *conversation) run(ctx context.Context, address *url.URL) (*result, error) {
	if m := c.message; m != nil {
		if len(m.text)+len(m.data) > maxMessage {
			return nil, tools.Errorf(tools.TooLarge, "the message is larger than the limit of %d KiB", maxMessage>>10)
		}
		m.id = newID()
	}
	routes, err := c.findRoutes(ctx, address)
	if err != nil {
		return nil, err
	}
	var answer *result
	for _, c.route = range routes {
		answer, err = c.begin(ctx)
		if refused, ok := errors.AsType[refusal](err); !ok || !refused.dialect {
			break
		}
	}
	if err == nil && c.wait && !c.cancels {
		answer, err = c.follow(ctx, answer)
	}
	if err != nil {
		return nil, err
	}
	answer.Session = cmp.Or(answer.Session, c.session)
	if answer.failed() && !c.cancels {
		return nil, tools.Errorf(tools.Failed, "the agent's task ended as %s%s", answer.State, after(cmp.Or(answer.note, answer.Text))).WithDetails(answer)
	}
	return answer, nil
}

func (c *conversation) findRoutes(ctx context.Context, address *url.URL) ([]route, error) {
	found, err := c.link.findCard(ctx, address)
	if _, none := errors.AsType[noCard](err); none && !namesCard(address) {
		return guesses(address, v10, v03, v01), nil
	}
	if err != nil {
		return nil, err
	}
	return found.routes(address)
}

func (c *conversation) ask(ctx context.Context, question request) (_ *result, sent bool, _ error) {
	got, err := c.link.exchange(ctx, question.url, c.route.version, question.body, maxAnswer)
	if err != nil {
		return nil, got.sent, err
	}
	answer, err := c.route.read(got)
	return answer, true, err
}

func (c *conversation) begin(ctx context.Context) (answer *result, err error) {
	switch {
	case c.message != nil:
		return c.deliver(ctx)
	case c.cancels:
		answer, _, err = c.ask(ctx, c.route.cancel(c.task))
	default:
		answer, _, err = c.ask(ctx, c.route.get(c.task))
	}
	return answer, err
}

// deliver sends the message, once.
func (c *conversation) deliver(ctx context.Context) (*result, error) {
	// A new task should come back at once, so that its id is known. One that is being
	// answered should not, or it could still be in the state that asked.
	answer, sent, err := c.ask(ctx, c.route.send(c.message, c.task, c.session, c.wait && c.task != ""))
	why, refused := errors.AsType[refusal](err)
	c.arrived = sent && (!refused || why.read)
	if refused || !sent {
		return nil, err
	}
	if c.route.version == v01 {
		c.task, c.session = cmp.Or(c.task, c.message.id), cmp.Or(c.session, c.message.id)
	}
	switch {
	case err == nil:
		answer.Task = cmp.Or(answer.Task, c.task)
		return answer, nil
	case ctx.Err() != nil && c.task != "":
		return c.giveUp(ctx, c.unknown())
	}
	return nil, leftOpen(c.unknown(), "the message may have arrived, and was not sent again: %v", err)
}

func (c *conversation) unknown() *result {
	return &result{State: "unknown", Task: c.task, Session: c.session, Protocol: c.route.version}
}

// follow polls until the task ends or asks. Looking is harmless, so a poll that
// the network loses is made again.
func (c *conversation) follow(ctx context.Context, last *result) (*result, error) {
	var told tools.Progress
	for pause := firstPause; last.running(); pause = min(pause*3/2, longestPause) {
		if last.Task == "" {
			return nil, leftOpen(last, "the agent's task is %s, and has no id to follow it by", last.State)
		}
		if news := (tools.Progress{Stage: last.State, Note: strings.TrimPrefix(after(last.note), ": ")}); news != told {
			told = news
			tools.Report(ctx, news)
		}
		if clock.Sleep(ctx, pause) != nil {
			return c.giveUp(ctx, last)
		}
		poll, stop := context.WithTimeout(ctx, pollTimeout)
		next, _, err := c.ask(poll, c.route.get(last.Task))
		stop()
		if err == nil {
			next.Task, last = last.Task, next
		} else if code := tools.AsError(err).Code; ctx.Err() == nil && code != netguard.Unreachable && code != tools.Busy {
			return nil, leftOpen(last, "the agent took the task, but it cannot be followed: %v", err)
		}
	}
	return last, nil
}

// giveUp ends a wait that has run out. It cancels only a task that this call set going.
func (c *conversation) giveUp(ctx context.Context, last *result) (*result, error) {
	code, why := tools.Timeout, "the agent did not finish in time"
	if tools.AsError(context.Cause(ctx)).Code == tools.Cancelled {
		code, why = tools.Cancelled, "the call was cancelled"
	}
	if c.message == nil {
		return last, nil
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer stop()
	final, _, err := c.ask(ctx, c.route.cancel(last.Task))
	if err != nil { // It may have finished just now.
		final, _, err = c.ask(ctx, c.route.get(last.Task))
	}
	switch {
	case err != nil || final.running():
		return nil, leftOpen(last, "%s, and its task could not be cancelled", why)
	case final.State == canceled:
		return nil, tools.Errorf(code, "%s, so its task was cancelled", why).
			WithHint("allow it more time, or set wait to false and look later by task_id").WithDetails(final)
	}
	return final, nil
}

// leftOpen is a failure after which the agent may still act.
func leftOpen(last *result, format string, args ...any) error {
	hint := "find out what the agent did before you repeat it"
	if last.Task != "" {
		hint = "call a2a_send with the task_id in details, and no message, to see what became of it"
	}
	return tools.Errorf(tools.Interrupted, format, args...).WithHint("%s", hint).WithDetails(last)
}

// newID is a random UUID.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

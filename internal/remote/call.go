package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxLosses is how often a request may vanish on its way to a device that answers.
	maxLosses = 6
	// maxClockRetries lets a command be refused for the time, and once more for a slow line.
	maxClockRetries = 2
)

// Terms vary one call.
type Terms struct {
	// Timeout is in place of the connection's.
	Timeout time.Duration
	// Detach has the call return as soon as its context ends, with no cancel sent.
	Detach bool
}

// Call runs a request on a device, with progress going to ctx's receiver. It makes
// up an id if the request has none. If ctx ends, it cancels the command and waits
// to hear how it ended. With no reply, the code is [Offline] or [NoAnswer].
func (c *Conn) Call(ctx context.Context, device string, request tools.Request) tools.Reply {
	return c.CallWith(ctx, device, request, Terms{})
}

// CallWith is Call on other terms.
func (c *Conn) CallWith(ctx context.Context, device string, request tools.Request, terms Terms) tools.Reply {
	return c.exchange(ctx, device, command{Request: request}, terms)
}

// Cancel ends the command with this id. The result's "was" is queued,
// awaiting_approval, running or answered. An unknown id is [tools.NotFound].
func (c *Conn) Cancel(ctx context.Context, device, id string) tools.Reply {
	if err := names.CheckID(id); err != nil {
		return tools.Failure("", tools.Errorf(tools.BadRequest, "the id %v", err))
	}
	return c.exchange(ctx, device, command{Cancel: id}, Terms{Detach: true})
}

func checkNames(kind, name, id string) error {
	if err := names.CheckDevice(name); err != nil {
		return tools.Errorf(tools.BadRequest, "the %s %v", kind, err).WithHint("`edgeclaw fleet list` shows the names")
	}
	if err := names.CheckID(id); err != nil {
		return tools.Errorf(tools.BadRequest, "the id %v", err)
	}
	return nil
}

// call is one command on its way to an answer.
type call struct {
	*Conn
	device  string
	command command
	timeout time.Duration
	inbox   *inbox

	on       *mqtt.Line // that the last message went on
	began    time.Time  // of the wait, which a cancel starts anew
	asked    time.Time  // when it first used that line
	status   presence   // as last seen
	wait     time.Duration
	askAt    time.Time
	question string // the id under which it asks; the answer to an older one is out of date

	sent       bool // at least once
	due        bool // the command is to be sent
	weight     int  // its share of the device's underway
	cancelling bool
	losses     int
	retries    int
	state      string // as the device last told it

	distrusted time.Time // since when the device has refused the key and told nothing else
	noted      bool      // the person knows of that
}

func (c *Conn) exchange(ctx context.Context, device string, message command, terms Terms) tools.Reply {
	message.ID = cmp.Or(message.ID, NewID())
	if err := cmp.Or(checkNames("device", device, message.ID), ctx.Err()); err != nil {
		return tools.Failure(message.ID, err)
	}
	k := &call{Conn: c, device: device, command: message, timeout: cmp.Or(terms.Timeout, c.options.Timeout), inbox: newInbox(), began: time.Now()}
	k.status = c.known(device).status
	c.listen(k.inbox, address{device, message.ID})
	defer c.closeInbox(k.inbox)
	defer k.weigh(0)
	reply, err := k.run(ctx, terms.Detach)
	if err != nil {
		return tools.Failure(message.ID, err)
	}
	return reply
}

func (k *call) run(ctx context.Context, detach bool) (tools.Reply, error) {
	prefix := "edgeclaw/" + k.device
	filters := []string{prefix + "/reply/+", prefix + "/progress/+", prefix + "/status"}
	defer k.want(filters)()
	for interrupted := ctx.Done(); ; {
		for _, news := range k.collect(k.inbox) {
			if reply, err := k.read(ctx, news); reply != nil || err != nil {
				return *cmp.Or(reply, &tools.Reply{}), err
			}
		}
		line, err := k.lineFor(filters)
		if err != nil {
			return tools.Reply{}, err
		}
		if !time.Now().Before(k.deadline(line)) {
			return tools.Reply{}, k.giveUp()
		}
		sleep := time.Until(k.deadline(line))
		if line != nil {
			if err := k.speak(ctx, line); err != nil {
				return tools.Reply{}, err
			}
			sleep = min(time.Until(k.deadline(line)), time.Until(k.askAt))
		}
		select {
		case <-k.inbox.wake:
		case <-time.After(sleep):
		case <-k.life.Done():
			return tools.Reply{}, k.giveUp()
		case <-interrupted:
			if !k.sent || detach {
				return tools.Reply{}, ctx.Err()
			}
			interrupted, k.cancelling, k.due, k.began = nil, true, false, time.Now()
			k.askAnew(0)
		}
	}
}

// speak sends the command or a question about it, if either is due.
func (k *call) speak(ctx context.Context, line *mqtt.Line) error {
	d := k.known(k.device)
	switch returned := d.status == saysOnline && k.status != saysOnline; {
	case k.on == nil && d.status == noStatus:
		k.askAnew(k.pace.statusWait)
	case line != k.on || returned:
		k.askAnew(0)
	}
	if line != k.on {
		k.asked = time.Now()
	}
	k.on, k.status = line, d.status
	if k.due || !k.sent && d.status == saysOnline {
		k.sent, k.due = true, false
		k.weigh(len(k.command.Args) + len(k.command.Prompt))
		k.askAnew(k.pace.firstAsk)
		return k.send(ctx, line, k.device, k.command)
	}
	if time.Now().Before(k.askAt) {
		return nil
	}
	k.wait = min(max(2*k.wait, k.pace.firstAsk), k.pace.slowestAsk, k.patience()/3)
	k.askAt = time.Now().Add(jitter(k.wait))
	if k.question == "" {
		k.question = NewID()
		k.listen(k.inbox, address{k.device, k.question})
	}
	question := command{Request: tools.Request{ID: k.question}, Keep: k.command.ID}
	if k.cancelling {
		question.Keep, question.Cancel = "", k.command.ID
	}
	return k.send(ctx, line, k.device, question)
}

func (k *call) askAnew(after time.Duration) {
	after = min(after, k.patience()/3)
	k.question, k.wait, k.askAt = "", after, time.Now().Add(after)
}

func (k *call) weigh(bytes int) {
	k.update(k.device, func(d *device) { d.underway += bytes - k.weight })
	k.weight = bytes
}

// read returns a reply or an error once the call is over.
func (k *call) read(ctx context.Context, news letter) (*tools.Reply, error) {
	switch {
	case news.id == k.command.ID && news.reply == nil:
		if k.weigh(0); !k.distrusted.IsZero() {
			k.distrusted = time.Now()
		}
		tools.Report(ctx, news.progress)
	case news.id == k.command.ID:
		if news.reply.OK || k.cancelling || k.retries == maxClockRetries || !k.adjustClock(k.device, news) {
			return news.reply, nil
		}
		k.retries, k.due = k.retries+1, true
	case news.id == k.question && news.reply != nil:
		return nil, k.readAnswer(ctx, news)
	}
	return nil, nil
}

// readAnswer takes in what the device says of the command. The question followed
// the command down the same line, so a device that lacks it will not get it later.
func (k *call) readAnswer(ctx context.Context, news letter) error {
	answer := news.reply
	k.weigh(0)
	// A refusal of the signature's time has details, and one of its key has none.
	keyRefused := k.sent && !answer.OK && answer.Error.Code == signature.Bad && len(answer.Error.Details) == 0
	if !keyRefused {
		k.distrusted = time.Time{}
	}
	var found struct{ Was string }
	switch {
	case answer.OK && k.sent:
		_ = json.Unmarshal(answer.Result, &found) // with no state, it is still a sign of life
		if found.Was != k.state && !k.cancelling && (found.Was == "queued" || found.Was == "awaiting_approval") {
			tools.Report(ctx, tools.Progress{Stage: strings.ReplaceAll(found.Was, "_", " "), Note: "on " + k.device})
		}
		k.state = found.Was
	case k.cancelling && answer.Error.Code == tools.NotFound:
		return tools.Errorf(tools.Cancelled, "the command was cancelled, and %s does not hold it", k.device).WithHint("nothing was changed")
	case k.cancelling:
		if k.retries == maxClockRetries || !k.adjustClock(k.device, news) {
			return k.unknownEnd("%s refused the cancel: %s", k.device, answer.Error.Message)
		}
		k.retries++
		k.askAnew(0)
	case keyRefused:
		return k.outwaitRefusal(answer.Error)
	case k.losses == maxLosses:
		return k.neverArrives()
	default:
		// Even if it was the question that was refused: the command then gets a refusal of its own, or is a harmless repeat.
		if !answer.OK {
			k.adjustClock(k.device, news)
		}
		if k.due = true; k.sent && answer.Error.Code == tools.NotFound {
			k.losses++
		}
	}
	return nil
}

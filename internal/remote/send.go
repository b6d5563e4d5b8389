package remote

import (
	"context"
	"encoding/json"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// slowestLine, in bytes a second, sets how long a large request may be on its way.
	slowestLine = 1000
	// maxSignedSkew bounds what a device, or whoever poses as one, can add to the life of a signature.
	maxSignedSkew = 15 * time.Minute
)

// pace is the timing of a call.
type pace struct {
	// lease is how long a command stays fresh after the last word from its sender.
	lease time.Duration
	// A silent call asks after firstAsk, and then less and less often.
	firstAsk, slowestAsk time.Duration
	// statusWait is for a retained status to follow its subscription.
	statusWait time.Duration
	// absent is the patience with a device that is not known to be there.
	absent time.Duration
	// cancelling is the patience with a silent device once the caller has given up.
	cancelling time.Duration
}

func usualPace() pace {
	return pace{
		lease: 90 * time.Second, firstAsk: 2 * time.Second, slowestAsk: 15 * time.Second,
		statusWait: 300 * time.Millisecond, absent: 3 * time.Second, cancelling: 5 * time.Second,
	}
}

// command is a message to a cmd topic.
type command struct {
	tools.Request
	Cancel  string `json:"cancel,omitempty"`
	Keep    string `json:"keep,omitempty"`
	Expires int64  `json:"expires,omitempty"`
}

func travelTime(bytes int) time.Duration { return time.Duration(bytes) * time.Second / slowestLine }

// send gives the command a new expiry, by its target's clock. A command that is
// lost on the way is no error: only an answer shows that one arrived.
func (c *Conn) send(ctx context.Context, line *mqtt.Line, target string, message command) error {
	d := c.known(target)
	now := time.Now().Add(d.skew)
	if !d.noClock {
		// Rounded up, since it goes in whole seconds.
		message.Expires = now.Add(c.pace.lease+min(travelTime(d.underway), 10*c.pace.lease)).Unix() + 1
	}
	payload, err := jsontext.Encode(message)
	if err != nil {
		return tools.Errorf(tools.BadRequest, "the arguments are not valid JSON: %v", err)
	}
	if c.options.Key != nil {
		payload = c.options.Key.SignAt(now, target, payload)
	}
	// A full queue must not keep a call from its letters and its time limit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.pace.firstAsk)
	defer cancel()
	line.Send(ctx, "edgeclaw/"+target+"/cmd", payload)
	return nil
}

// clockNews is the details of a refusal that is about time.
type clockNews struct {
	Now        time.Time `json:"now"`
	ClockUnset bool      `json:"clock_unset"`
}

// adjustClock learns from a refusal how the device's clock stands, and reports
// whether the command is worth sending again.
func (c *Conn) adjustClock(name string, from letter) bool {
	var news clockNews
	refusal := from.reply.Error
	if refusal.Code != tools.Expired && refusal.Code != tools.Busy && refusal.Code != signature.Bad || json.Unmarshal(refusal.Details, &news) != nil {
		return false
	}
	signed, skew := c.options.Key != nil, time.Until(news.Now)
	switch {
	case news.ClockUnset && !signed:
		c.update(name, func(d *device) { d.noClock = true })
	case news.ClockUnset || news.Now.IsZero() || !from.stored.IsZero(): // a stored reply is final, and its time is old
		return false
	case signed && skew > maxSignedSkew:
		refusal.Hint = "nothing was run: the clock of " + name + " is " + skew.Round(time.Minute).String() +
			" ahead of this host's, which is too far for a signed command; set the one that is wrong"
		return false
	default:
		c.update(name, func(d *device) { d.skew = skew })
	}
	return true
}

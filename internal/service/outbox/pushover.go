package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// These are from Pushover's API documentation.
const (
	maxPushMessage, maxPushTitle = 1024, 250 // characters
	emergency                    = 2
	pushRetryGap                 = 5 * time.Second
	// quotaWait follows a 429, which means that the month's messages are used up.
	quotaWait = time.Hour
)

// PushoverAccount is where Pushover's messages go.
type PushoverAccount struct {
	URL, Token, UserKey string
	// Retry and Expire say how often and how long an emergency sounds, unless it is acknowledged.
	Retry, Expire time.Duration
	// Lacks is as for a [Hook].
	Lacks error
}

// pushOptions are the payload of a message from the pushover tool.
type pushOptions struct {
	Priority int    `json:"priority,omitempty"`
	Sound    string `json:"sound,omitempty"`
}

type pushover struct {
	PushoverAccount
	server   *server
	refusals int // in a row; sends take turns, so it needs no lock
}

// Pushover sends notifications to a phone, one at a time. transport may be nil.
func Pushover(account PushoverAccount, transport http.RoundTripper) Channel {
	p := &pushover{PushoverAccount: account, server: newServer(account.URL, "channels.pushover", transport)}
	return Channel{Send: p.send, Classes: []tools.Class{tools.Write, tools.Net}, showsRepeats: true, commitWithin: repeatWindow}
}

func (p *pushover) send(ctx context.Context, m Message) error {
	if err := cmp.Or(p.Lacks, p.server.held()); err != nil {
		return err
	}
	answer, err := p.server.post(ctx, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(p.form(m).Encode()))
	if err != nil {
		return p.server.hold(err, pushRetryGap)
	}
	var verdict struct {
		Status *int
		Errors []string
	}
	_ = json.Unmarshal(answer.body, &verdict) // what is not Pushover's answer has no status
	failure, wait := p.server.judge(answer), pushRetryGap
	switch {
	case failure == nil && verdict.Status == nil:
		failure = tools.Errorf(tools.Unavailable, "%s answered, but not as Pushover does", p.server.host).
			WithHint("check for a proxy or a login page in the way, and url under [channels.pushover]")
	case failure == nil && *verdict.Status == 1:
		p.refusals = 0
		return nil
	case failure == nil:
		failure = tools.Errorf(Refused, "Pushover did not take the message").WithHint("check the settings under [channels.pushover], and then retry")
	case answer.status == http.StatusTooManyRequests:
		failure.Hint, wait = "the application has used up its messages for the month", cmp.Or(answer.retryAfter(), quotaWait)
	}
	if len(verdict.Errors) > 0 {
		said := strings.NewReplacer(p.Token, "…", p.UserKey, "…").Replace(strings.Join(verdict.Errors, "; "))
		failure.Message += ": " + plaintext.Fit(said, 200)
	}
	if failure.Code == Refused { // Pushover blocks an address that it has to refuse often
		wait, p.refusals = min(pushRetryGap<<p.refusals, slowestRetry), min(p.refusals+1, 10)
	}
	return p.server.hold(failure, max(wait, pushRetryGap, answer.retryAfter()))
}

func (p *pushover) form(m Message) url.Values {
	var extra struct {
		pushOptions
		Time time.Time `json:"time"`
	}
	_ = json.Unmarshal(m.Payload, &extra) // a field of another type is not meant for Pushover
	form := url.Values{
		"token": {p.Token}, "user": {p.UserKey},
		"message": {plaintext.Fit(cmp.Or(strings.TrimSpace(m.Text), string(m.Payload)), maxPushMessage)},
	}
	if m.Subject != "" {
		form.Set("title", plaintext.Fit(m.Subject, maxPushTitle))
	}
	if extra.Sound != "" {
		form.Set("sound", extra.Sound)
	}
	if extra.Priority != 0 {
		form.Set("priority", strconv.Itoa(extra.Priority))
	}
	if extra.Priority == emergency {
		form.Set("retry", strconv.Itoa(int(cmp.Or(p.Retry, time.Minute).Seconds())))
		form.Set("expire", strconv.Itoa(int(cmp.Or(p.Expire, 30*time.Minute).Seconds())))
	}
	if clock.IsSet(extra.Time) { // so that a late alarm shows when it was raised
		form.Set("timestamp", strconv.FormatInt(extra.Time.Unix(), 10))
	}
	return form
}

package cron

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxText is about what a notification shows.
const maxText = 1000

// mayDeliver says why who may not send the job's replies now, or returns nil.
// They may if they could send there themselves, or could add such a job. Where
// that takes approval, it was given when the job was added, changed or run.
func (s *Scheduler) mayDeliver(job Job, who tools.Principal) error {
	if job.Deliver == nil {
		return nil
	}
	channel := job.Deliver.Channel
	if err := s.options.Outbox.Check(channel, job.Recipient()); err != nil {
		return err
	}
	err := s.options.Registry.Check(who, tools.Request{Tool: "cron_add", Args: jsontext.Of(map[string]string{"schedule": "", "deliver": channel})})
	if err == nil {
		return nil
	}
	send := jsontext.Of(map[string]string{"channel": channel, "recipient": job.Recipient(), "message": job.Name})
	if _, asks, refusal := s.options.Registry.Preview(who, tools.Request{Tool: "channel_send", Args: send}); refusal == nil && !asks {
		return nil
	}
	return fmt.Errorf("it may not deliver to %s: %w", channel, err)
}

// The digests that are not a result's.
const (
	failed  = "failed"
	unknown = "unknown"
)

// told is what the recipient of a job that delivers on change or on failure last heard.
type told struct {
	Digest string `json:"digest,omitempty"`
	// Unsure is on disk while the digest changes too often to be saved each
	// time. After a power cut, the next result is then delivered whatever it is.
	Unsure bool `json:"unsure,omitempty"`

	changed time.Time // on the steady clock
}

// update says whether a run is to be delivered, and whether t must then be
// saved at once. saved is true if it will be anyway.
func (t *told) update(job Job, run outcome, now time.Time, saved bool) (tell, mustSave bool) {
	var digest string
	switch job.Deliver.When {
	case "change":
		digest = fmt.Sprintf("%.12x", sha256.Sum256(jsontext.Of([]any{job.Deliver, essence(run)})))
		tell = digest != t.Digest
	case "failure":
		if tell = !run.OK || t.Digest == failed || t.Digest == unknown; !run.OK {
			digest = failed
		}
	default:
		*t = told{}
		return true, false
	}
	lately := !t.changed.IsZero() && now.Sub(t.changed) < savePeriod
	if digest == t.Digest {
		t.Unsure = t.Unsure && lately
		return tell, false
	}
	mustSave = !t.Unsure
	*t = told{Digest: digest, Unsure: lately && !saved, changed: now}
	return tell, mustSave
}

// essence is a run's result without what differs every time.
func essence(run outcome) any {
	if !run.OK {
		return run.Error.Code
	}
	var result arguments
	_ = json.Unmarshal(run.Result, &result) // the gate makes only objects
	dropStamps(map[string]any(result))
	return result
}

func dropStamps(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropStamps(item)
		}
	case map[string]any:
		for key, item := range value {
			switch key {
			case "time", "age_seconds", "uptime_seconds", "duration_ms", "tool_logs", "usage", "rounds", "workflow_id", "saved_to", "message_id", "event_id":
				delete(value, key)
			default:
				if dropStamps(item); strings.HasSuffix(key, "_at") {
					delete(value, key)
				}
			}
		}
	}
}

func compose(job Job, run outcome, n news) outbox.Message {
	subject, text := cmp.Or(job.Title, job.Name), plaintext.Shorten(readable(run), maxText)
	switch {
	case n.Paused != "":
		subject += " is paused"
		text += fmt.Sprintf("\nIt is paused, because %s. `edgeclaw cron resume %s` starts it again.", n.Paused, job.Name)
	case !run.OK:
		subject += " failed"
	case n.Recovered:
		subject += " works again"
	}
	payload := jsontext.Of(struct {
		Job  string    `json:"job"`
		Time time.Time `json:"time"`
		tools.Reply
		news
	}{job.Name, run.Time, tools.Reply{ID: run.ID, OK: run.OK, Result: run.Result, Error: run.Error}, n})
	return outbox.Message{Channel: job.Deliver.Channel, Recipient: job.Recipient(), ID: run.ID, Payload: payload, Subject: subject, Text: text}
}

// readable is a run for a person: the failure, a model's answer, a command's
// output, or else the result's fields.
func readable(run outcome) string {
	if err := run.Error; err != nil {
		return strings.TrimSuffix(err.Message+"; "+err.Hint, "; ")
	}
	var result arguments
	_ = json.Unmarshal(run.Result, &result) // the gate makes only objects
	for _, key := range []string{"text", "stdout", "content"} {
		if text, _ := result[key].(string); strings.TrimSpace(text) != "" {
			return strings.TrimSpace(text)
		}
	}
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(result)) {
		value, isText := result[key].(string)
		if !isText {
			value = string(jsontext.Of(result[key]))
		}
		if value != "" {
			fields = append(fields, key+": "+value)
		}
	}
	return cmp.Or(strings.Join(fields, ", "), "done")
}

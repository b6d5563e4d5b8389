package cron

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

const actionKeys = "tool, prompt, command, steps, event or message"

// Shorthand is an action written in short. Each stands for one tool call, so
// that it passes the gate like any other.
type Shorthand struct {
	Command string
	// Steps is the list that workflow_run takes.
	Steps           any
	ContinueOnError any
	Event           string
	Payload         any
	// Message goes to the job's delivery address.
	Message, Subject string
}

// Expand gives the job the call that s stands for, if any. Its error is a *tools.Error.
func (s Shorthand) Expand(job *Job) error {
	var given []string
	for key, present := range map[string]bool{
		"tool": job.Tool != "", "prompt": job.Prompt != "",
		"command": s.Command != "", "steps": s.Steps != nil, "event": s.Event != "", "message": s.Message != "",
	} {
		if present {
			given = append(given, key)
		}
	}
	slices.Sort(given)
	var tool string
	var args map[string]any
	switch {
	case len(given) > 1:
		return invalid("give one of "+actionKeys+"; steps can do several", "a job does one thing, and this has %s", strings.Join(given, " and "))
	case s.ContinueOnError != nil && s.Steps == nil:
		return invalid("leave it out", "continue_on_error goes with steps")
	case s.Payload != nil && s.Event == "":
		return invalid("leave it out", "payload goes with event")
	case s.Subject != "" && s.Message == "":
		return invalid("leave it out", "subject goes with message")
	case s.Command != "":
		tool, args = "shell", map[string]any{"command": s.Command}
	case s.Steps != nil:
		tool, args = "workflow_run", map[string]any{"steps": s.Steps, "continue_on_error": s.ContinueOnError, "name": job.Name}
	case s.Event != "":
		tool, args = "event_publish", map[string]any{"event_type": s.Event, "payload": s.Payload}
	case s.Message == "":
		return nil
	case job.Deliver == nil:
		return invalid(`give deliver, such as "mqtt:me"`, "a message needs an address")
	case job.Deliver.When != "" && job.Deliver.When != "always":
		return invalid("leave it out", "a message is sent at every run, and not only on %s", job.Deliver.When)
	default:
		tool, args = "channel_send", map[string]any{"channel": job.Deliver.Channel, "recipient": job.Recipient(), "message": s.Message, "subject": s.Subject}
		job.Deliver = nil
	}
	if len(job.Args) > 0 {
		return invalid("leave it out", "args goes with tool, and not with %s", given[0])
	}
	maps.DeleteFunc(args, func(_ string, value any) bool { return value == nil || value == "" })
	job.Tool = tool
	var err error
	if job.Args, err = jsontext.Encode(args); err != nil {
		return invalid("use text, numbers, lists and tables", "%s cannot be sent: %v", given[0], err)
	}
	return nil
}

// arguments are another tool's, so their numbers must stay exact.
type arguments map[string]any

func (a *arguments) UnmarshalJSON(text []byte) error {
	return jsontext.Decode(text, (*map[string]any)(a))
}

package cron

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// maxJobSize bounds a job's arguments or prompt, in bytes.
const maxJobSize = 8 << 10

// Job is a tool call or a prompt, and when to make it.
type Job struct {
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	// Timezone is an IANA name. The default is the host's zone.
	Timezone string          `json:"timezone,omitempty"`
	Tool     string          `json:"tool,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
	Prompt   string          `json:"prompt,omitempty"`
	// Deliver is where each run's reply goes, if anywhere.
	Deliver *Delivery `json:"deliver,omitempty"`
}

// Delivery is an address for a job's replies.
type Delivery struct {
	Channel string `json:"channel" jsonschema:"mqtt or console"`
	// Recipient is the job's name by default.
	Recipient string `json:"recipient,omitempty" alias:"to"`
}

// Check reports what is wrong with the job in itself, as a *tools.Error. It
// knows nothing of which tools and channels there are.
func (j Job) Check() error {
	if err := names.CheckID(j.Name); err != nil {
		return tools.Errorf(tools.InvalidArgs, "job name: %v", err).WithHint(`name it like "soil-moisture"`)
	}
	if err := CheckSchedule(j.Schedule, j.Timezone); err != nil {
		return err
	}
	switch size := len(j.Args) + len(j.Prompt); {
	case (j.Tool == "") == (j.Prompt == ""):
		return tools.Errorf(tools.InvalidArgs, "job %q must have either a tool or a prompt", j.Name).
			WithHint("give tool and its args, or prompt")
	case j.Prompt != "" && len(j.Args) > 0:
		return tools.Errorf(tools.InvalidArgs, "job %q has args, which a prompt does not take", j.Name).
			WithHint("put them in the prompt's text")
	case size > maxJobSize:
		return tools.Errorf(tools.TooLarge, "job %q holds %d bytes, and the limit is %d", j.Name, size, maxJobSize).
			WithHint("put the data in a workspace file, and give the job its path")
	case j.Deliver == nil:
		return nil
	}
	if err := names.CheckID(j.recipient()); err != nil {
		return tools.Errorf(tools.InvalidArgs, "recipient: %v", err).WithHint("it becomes the last level of a topic")
	}
	return nil
}

func (j Job) recipient() string { return cmp.Or(j.Deliver.Recipient, j.Name) }

func (j Job) request(id string) tools.Request {
	return tools.Request{ID: id, Tool: j.Tool, Args: j.Args, Prompt: j.Prompt}
}

func (j Job) sameTimes(other Job) bool {
	return j.Schedule == other.Schedule && j.Timezone == other.Timezone
}

// about puts the job's name before an error from elsewhere.
func (j Job) about(err error) error { return fmt.Errorf("job %q could not run: %w", j.Name, err) }

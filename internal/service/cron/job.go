package cron

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxJobSize bounds a job's arguments or prompt, in bytes.
	maxJobSize = 8 << 10
	maxTitle   = 200
	maxRetries = 10
	maxTimeout = 24 * time.Hour
)

// Job is a tool call or a prompt, and when to make it.
type Job struct {
	// Name is the job's id, and fits in a topic.
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	// Timezone is an IANA name. The default is the host's zone.
	Timezone string          `json:"timezone,omitempty"`
	Tool     string          `json:"tool,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
	Prompt   string          `json:"prompt,omitempty"`
	// Deliver is where replies go, if anywhere.
	Deliver *Delivery `json:"deliver,omitempty"`
	// Title is the name as it was given, where that is not the id.
	Title string `json:"description,omitempty"`
	// Missed is "once", the default, or "skip".
	Missed string `json:"missed,omitempty"`
	// Timeout is a length of time. With none, the tool's own limit holds.
	Timeout string `json:"timeout,omitempty"`
	Retries int    `json:"retries,omitempty"`
	// MaxFailures in a row pause the job, unless it is zero.
	MaxFailures int `json:"max_failures,omitempty"`
	// OneShot ends any schedule after its first run.
	OneShot bool `json:"one_shot,omitempty"`
	// DeleteAfterRun is OneShot, and removes the job if the run succeeds.
	DeleteAfterRun bool `json:"delete_after_run,omitempty"`
	// Disabled is for the config's jobs. An added one is paused instead.
	Disabled bool `json:"-"`
}

// Delivery is an address for a job's replies.
type Delivery struct {
	Channel string `json:"channel"`
	// Recipient is the job's name by default.
	Recipient string `json:"recipient,omitempty"`
	// When is "always", the default, "change" or "failure".
	When string `json:"when,omitempty"`
}

// Fault reports what is wrong with the job in itself, as a *tools.Error, and
// under which key. It knows nothing of which tools and channels there are.
func (j Job) Fault() (key string, _ error) {
	if err := names.CheckID(j.Name); err != nil {
		return "name", invalid(`name it like "soil-moisture"`, "job name: %v", err)
	}
	if _, err := j.schedule(); err != nil {
		if _, err := loadZone(j.Timezone); err != nil {
			return "timezone", err
		}
		return "schedule", err
	}
	switch size := len(j.Args) + len(j.Prompt); {
	case (j.Tool == "") == (j.Prompt == ""):
		return "", invalid("give one of "+actionKeys, "job %q must have one thing to do", j.Name)
	case j.Prompt != "" && len(j.Args) > 0:
		return "args", invalid("put them in the prompt's text", "job %q has args, which a prompt does not take", j.Name)
	case size > maxJobSize:
		return "", tools.Errorf(tools.TooLarge, "job %q holds %d bytes, and the limit is %d", j.Name, size, maxJobSize).
			WithHint("put the data in a workspace file, and give the job its path")
	case !slices.Contains([]string{"", "once", "skip"}, j.Missed):
		return "missed", invalid(`use "once" or "skip"`, "missed cannot be %s", names.Quote(j.Missed))
	case j.Timeout != "" && (j.timeout() <= 0 || j.timeout() > maxTimeout):
		return "timeout", invalid(`give a time with its unit, such as "30s", up to 24h`, "timeout cannot be %s", names.Quote(j.Timeout))
	case j.Retries < 0 || j.Retries > maxRetries:
		return "retries", invalid("give 0 to 10", "retries cannot be %d", j.Retries)
	case j.MaxFailures < 0:
		return "max_failures", invalid("give a count, or 0 for no limit", "max_failures cannot be %d", j.MaxFailures)
	case j.Deliver != nil && !slices.Contains([]string{"", "always", "change", "failure"}, j.Deliver.When):
		return "deliver", invalid(`use "always", "change" or "failure"`, "a job cannot deliver when %s", names.Quote(j.Deliver.When))
	}
	return "", nil
}

// Recipient is who gets the replies of a job that delivers them.
func (j Job) Recipient() string { return cmp.Or(j.Deliver.Recipient, j.Name) }

// Request is the call that the job makes.
func (j Job) Request(id string) tools.Request {
	// The shell's default of a minute would otherwise come before the job's limit.
	if args := object(string(j.Args)); j.Tool == "shell" && j.timeout() > 0 && args != nil &&
		take(maps.Clone(args), "timeout_seconds", "timeout_ms", "timeout") == nil {
		args["timeout_seconds"] = min(j.timeout()+time.Second, time.Hour).Seconds()
		j.Args = jsontext.Of(args)
	}
	return tools.Request{ID: id, Tool: j.Tool, Args: j.Args, Prompt: j.Prompt}
}

func (j Job) timeout() time.Duration {
	length, _ := time.ParseDuration(j.Timeout) // Fault refuses a zero
	return length
}

func (j Job) skipsMissed() bool { return j.Missed == "skip" }

func (j Job) sameTimes(other Job) bool {
	return j.Schedule == other.Schedule && j.Timezone == other.Timezone && j.once() == other.once()
}

func (j Job) once() bool { return j.OneShot || j.DeleteAfterRun }

func (j Job) sameCall(other Job) bool {
	return j.Tool == other.Tool && j.Prompt == other.Prompt && string(j.Args) == string(other.Args)
}

// newID is random, because neither the clock nor a lazily saved count is unique.
func newID(name string) string {
	return name[:min(len(name), 48)] + "-" + strings.ToLower(rand.Text()[:10])
}

// slug makes an id of free text.
func slug(text string) string {
	if names.CheckID(text) == nil {
		return text
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	joined := strings.Join(words, "-")
	return cmp.Or(strings.TrimRight(joined[:min(len(joined), 40)], "-"), "job")
}

func invalid(hint, format string, args ...any) error {
	return tools.Errorf(tools.InvalidArgs, format, args...).WithHint("%s", hint)
}

package watch

import (
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Spec is a watch as its maker wrote it, in the config or to watch_add.
type Spec struct {
	Name string `json:"name"`
	Source
	Condition

	Hold       string `json:"hold,omitempty" jsonschema:"how long it must stay true, such as 1m"`
	Cooldown   string `json:"cooldown,omitempty" jsonschema:"least time between firings"`
	Repeat     *bool  `json:"repeat,omitempty" jsonschema:"fire again while it stays true; default true with cooldown"`
	StaleAfter string `json:"stale_after,omitempty" jsonschema:"report a source that is silent this long"`

	Action
	OnClear *Action   `json:"on_clear,omitempty" jsonschema:"when it stops being true"`
	Deliver *Delivery `json:"deliver,omitempty" jsonschema:"where to send the message"`
}

// Source is what a watch looks at: one of its first six fields.
type Source struct {
	Poll    *Poll  `json:"poll,omitempty" jsonschema:"source: a tool that only reads"`
	Value   string `json:"value,omitempty" jsonschema:"source: one of a board's values"`
	Console string `json:"console,omitempty" jsonschema:"source: a regular expression for console lines"`
	GPIO    string `json:"gpio,omitempty" jsonschema:"source: a host pin"`
	Event   string `json:"event,omitempty" jsonschema:"source: an event's name or glob"`
	Topic   string `json:"topic,omitempty" jsonschema:"source: an MQTT topic"`

	Board    string `json:"board,omitempty" jsonschema:"for value, console or gpio"`
	Field    string `json:"field,omitempty" jsonschema:"of the source's JSON, such as a.b"`
	Bias     string `json:"bias,omitempty" enum:"pull-up,pull-down,none"`
	Debounce string `json:"debounce,omitempty"`
	Retained bool   `json:"retained,omitempty" jsonschema:"take retained messages too"`
}

// Poll is a call that is made again and again for its result.
type Poll struct {
	Tool  string `json:"tool"`
	Args  object `json:"args,omitempty"`
	Every string `json:"every,omitempty" jsonschema:"default 10s"`
}

// Condition is when a watch fires. With none, it fires at every sample.
type Condition struct {
	Above      *float64 `json:"above,omitempty"`
	Below      *float64 `json:"below,omitempty"`
	Equals     any      `json:"equals,omitempty"`
	Matches    string   `json:"matches,omitempty" jsonschema:"a regular expression"`
	Changed    bool     `json:"changed,omitempty"`
	Hysteresis float64  `json:"hysteresis,omitempty"`
}

// Action is what a watch does, and says.
type Action struct {
	Tool            string   `json:"tool,omitempty"`
	Args            object   `json:"args,omitempty"`
	Prompt          string   `json:"prompt,omitempty"`
	Steps           []object `json:"steps,omitempty" jsonschema:"as for workflow_run"`
	ContinueOnError bool     `json:"continue_on_error,omitempty"`
	Message         string   `json:"message,omitempty" jsonschema:"may hold {{value}}"`
}

func (a *Action) calls() bool { return a.Tool != "" || a.Prompt != "" || len(a.Steps) > 0 }

// Delivery is an address for a watch's messages.
type Delivery struct {
	Channel string `json:"channel"`
	// Recipient is the watch's name by default.
	Recipient string `json:"recipient,omitempty" alias:"to"`
}

// object keeps its numbers as they were written.
type object map[string]any

func (o *object) UnmarshalJSON(text []byte) error { return jsontext.Decode(text, (*map[string]any)(o)) }

// Fault is what is wrong with one key of a [Spec].
type Fault struct {
	// Key is written with dots, and is empty for the watch as a whole.
	Key   string
	Cause *tools.Error
}

func (f *Fault) Error() string { return f.Cause.Message }
func (f *Fault) Unwrap() error { return f.Cause }

func faultf(key, hint, format string, args ...any) error {
	return &Fault{key, tools.Errorf(tools.InvalidArgs, format, args...).WithHint("%s", hint)}
}

// blame passes nil through.
func blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return &Fault{key, tools.AsError(err)}
}

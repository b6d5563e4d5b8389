package approvals

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/tools"
)

// The states of a request. Only the first two are open.
const (
	pending   = "pending"
	approved  = "approved"
	used      = "used"
	denied    = "denied"
	expired   = "expired"
	withdrawn = "withdrawn"
)

const (
	// maxBriefArgs fits an event, and maxTextArgs a message to a phone.
	maxBriefArgs, maxTextArgs = 2 << 10, 600
)

// Request is a call that needs approval, as people see it. Its arguments are
// whole or absent, never clipped.
type Request struct {
	ID        string          `json:"approval_id"`
	State     string          `json:"state"`
	Time      time.Time       `json:"time"`
	RequestID string          `json:"request_id,omitempty"`
	Principal tools.Principal `json:"principal"`
	Tool      string          `json:"tool"`
	Args      json.RawMessage `json:"args,omitempty"`
	ArgsBytes int             `json:"args_bytes"`
	Needs     []tools.Class   `json:"needs"`
	// SecondsLeft is 0 once the request is over.
	SecondsLeft int     `json:"seconds_left,omitempty"`
	Answer      *Answer `json:"answer,omitempty"`
}

// Answer is what a person said.
type Answer struct {
	Approved bool      `json:"approved"`
	Time     time.Time `json:"time"`
	// Via is "cli" or "mqtt".
	Via tools.Origin `json:"via"`
	// By is the name that they gave.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (a *Answer) because() string {
	if a.Reason == "" {
		return ""
	}
	return fmt.Sprintf(": %q", a.Reason)
}

// Left is the time until it expires.
func (r Request) Left() time.Duration { return time.Duration(r.SecondsLeft) * time.Second }

// Who names the caller.
func (r Request) Who() string {
	first := string(cmp.Or(r.Principal.Origin, "nobody"))
	if key := r.Principal.Signer(); key != "" {
		first += ":" + key
	}
	who := strings.Join(append([]string{first}, strings.Fields(r.Principal.Also)...), "+")
	if r.Principal.Model {
		return "the model, for " + who
	}
	return who
}

// Text is the request as a short message.
func (r Request) Text() string {
	args := string(r.Args)
	if r.ArgsBytes > maxTextArgs {
		args = fmt.Sprintf("Its %d bytes of arguments do not fit here. Read them first: edgeclaw approvals show %s", r.ArgsBytes, r.ID)
	}
	return fmt.Sprintf("%s, asked by %s, needs %v.\n%s\nWithin %v: edgeclaw approvals approve %s", r.Tool, r.Who(), r.Needs, args, r.Left(), r.ID)
}

// brief leaves out arguments that are too long for an event or a list.
func (r Request) brief() Request {
	// An encoder may turn each <, > and & into six bytes.
	if escaped, _ := json.Marshal(r.Args); len(escaped) > maxBriefArgs {
		r.Args = nil
	}
	return r
}

// Visible returns the same JSON value with an escape for each character that
// would not show, or would move others.
func Visible(text json.RawMessage) json.RawMessage {
	shown := make([]byte, 0, len(text))
	for _, r := range string(text) {
		// Below a space there is only the layout: JSON has escaped the rest.
		if r < ' ' || unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown = append(shown, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			shown = fmt.Appendf(shown, `\u%04x`, unit)
		}
	}
	return shown
}

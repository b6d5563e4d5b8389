package workflow

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

// stepsRoot is the placeholder root of earlier results.
const stepsRoot = "steps"

// plan is the arguments of workflow_run.
type plan struct {
	Steps           []step         `json:"steps" min:"1" max:"64"`
	ID              string         `json:"workflow_id,omitempty" max:"64"`
	Name            string         `json:"name,omitempty" max:"100"`
	ContinueOnError bool           `json:"continue_on_error,omitempty"`
	Inputs          map[string]any `json:"inputs,omitempty" jsonschema:"values for {{KEY}}"`
	ResumeWithin    int            `json:"resume_within_seconds,omitempty" min:"1" max:"31536000"`
}

type step struct {
	Tool             string         `json:"tool" min:"1" max:"100"`
	Arguments        map[string]any `json:"arguments,omitempty" alias:"args" jsonschema:"may hold {{steps.NAME.FIELD}}"`
	Name             string         `json:"name,omitempty" max:"100"`
	ApprovalRequired bool           `json:"approval_required,omitempty"`
	ContinueOnError  *bool          `json:"continue_on_error,omitempty"`
}

// UnmarshalJSON keeps numbers exact, which a float64 would not.
func (p *plan) UnmarshalJSON(text []byte) error {
	type fields plan
	return jsontext.Decode(text, (*fields)(p))
}

func (p plan) label(i int) string {
	if name := p.Steps[i].Name; name != "" {
		return fmt.Sprintf("step %d (%s)", i, names.Quote(name))
	}
	return fmt.Sprintf("step %d (%s)", i, names.Quote(p.Steps[i].Tool))
}

func (p plan) goesOnAfter(i int) bool {
	if own := p.Steps[i].ContinueOnError; own != nil {
		return *own
	}
	return p.ContinueOnError
}

// split sets a nested workflow's steps apart, since their placeholders are its own.
func (s step) split() (ours, theirs map[string]any) {
	ours, theirs = map[string]any{}, map[string]any{}
	for key, value := range s.Arguments {
		if s.Tool == runTool && names.Fold(key) == "steps" {
			theirs[key] = value
		} else {
			ours[key] = value
		}
	}
	return ours, theirs
}

// uses lists step i's placeholders for earlier results.
func (p plan) uses(i int) ([]placeholder.Reference, error) {
	ours, _ := p.Steps[i].split()
	found, err := placeholder.Find(jsontext.Of(ours), append(slices.Collect(maps.Keys(p.Inputs)), stepsRoot))
	return slices.DeleteFunc(found, func(r placeholder.Reference) bool { return r[0] != stepsRoot }), err
}

// source is the step before i that a placeholder means.
func (p plan) source(i int, reference placeholder.Reference) (int, error) {
	var known []string
	var matches []int
	for j, earlier := range p.Steps[:i] {
		if len(reference) > 1 && (reference[1] == earlier.Name || reference[1] == strconv.Itoa(j)) {
			matches = append(matches, j)
		}
		if earlier.Name != "" {
			known = append(known, earlier.Name)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return 0, tools.Errorf(tools.InvalidArgs, "%s could mean step %d or %d", reference, matches[0], matches[1]).WithHint("give each its own name")
	}
	err := tools.Errorf(tools.InvalidArgs, "%s names no earlier step", reference)
	if len(reference) > 1 && len(known) > 0 {
		return 0, err.WithHint("%s", names.Suggest(reference[1], known))
	}
	return 0, err.WithHint("write {{steps.NAME.FIELD}}, with an earlier step's name or its index from 0")
}

// request is step i's call, given the earlier results that it uses.
func (p plan) request(i int, results map[string]any) (tools.Request, error) {
	values := map[string]json.RawMessage{stepsRoot: jsontext.Of(results)}
	for key, value := range p.Inputs {
		values[key] = jsontext.Of(value)
	}
	ours, theirs := p.Steps[i].split()
	args, err := placeholder.Fill(jsontext.Of(ours), values)
	if err == nil && len(theirs) > 0 {
		err = jsontext.Decode(args, &theirs)
		args = jsontext.Of(theirs)
	}
	return tools.Request{Tool: p.Steps[i].Tool, Args: args}, err
}

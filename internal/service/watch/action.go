package watch

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

// triggerRoots are the placeholders that an action can use. A message also has "result".
func triggerRoots() []string { return []string{"value", "data", "source", "watch"} }

func (r *rule) checkActions() error {
	if !r.calls() && r.Deliver == nil && r.Message == "" && r.OnClear == nil {
		return faultf("", "give it a tool, a prompt, steps or deliver", "watch %q does nothing", r.Name)
	}
	if err := r.checkAction("", &r.Action); err != nil || r.OnClear == nil {
		return err
	}
	if !r.OnClear.calls() && r.OnClear.Message == "" {
		return faultf("on_clear", "give it a tool, a prompt, steps or a message", "on_clear does nothing")
	}
	return r.checkAction("on_clear.", r.OnClear)
}

func (r *rule) checkAction(prefix string, a *Action) error {
	switch calls := given(map[string]bool{"tool": a.Tool != "", "prompt": a.Prompt != "", "steps": len(a.Steps) > 0}); {
	case len(calls) > 1:
		return faultf(prefix+calls[1], "keep one; steps can hold several calls", "watch %q has both %s and %s", r.Name, calls[0], calls[1])
	case a.Tool == "" && len(a.Args) > 0:
		return faultf(prefix+"args", "add the tool that they are for", "watch %q has args and no tool", r.Name)
	case strings.Contains(a.Tool, "{{"):
		return faultf(prefix+"tool", "write the tool's name out", "what triggers a watch cannot choose its tool")
	case a.ContinueOnError && len(a.Steps) == 0:
		return faultf(prefix+"continue_on_error", "take it out", "continue_on_error is for steps")
	case a.Message != "" && r.Deliver == nil:
		return faultf(prefix+"message", `add deliver = { channel = "mqtt" }`, "watch %q has a message and nowhere to send it", r.Name)
	}
	_, err := a.uses()
	return cmp.Or(blame(prefix+"args", err), a.checkSpelling(prefix))
}

// checkSpelling finds a placeholder that would go out as it was written.
func (a *Action) checkSpelling(prefix string) error {
	braced := regexp.MustCompile(`\{\{\s*(\w+)[^{}]*\}\}`)
	for _, part := range []struct {
		key     string
		text    any
		further []string
	}{{"args", a.Args, nil}, {"prompt", a.Prompt, nil}, {"steps", a.Steps, []string{"steps"}}, {"message", a.Message, []string{"result"}}} {
		known := append(triggerRoots(), part.further...)
		for _, match := range braced.FindAllStringSubmatch(string(jsontext.Of(part.text)), -1) {
			root := strings.ToLower(match[1])
			if nearest := names.Nearest(root, known); nearest != "" && !slices.Contains(known, root) {
				return faultf(prefix+part.key, "did you mean {{"+nearest+"}}?", "%s stands for nothing", names.Quote(match[0]))
			}
		}
	}
	return nil
}

// uses lists the placeholders in the call.
func (a *Action) uses() ([]placeholder.Reference, error) {
	if a.Tool != "" {
		return placeholder.Find(jsontext.Of(a.Args), triggerRoots())
	}
	// As prose, they are found wherever they stand. workflow_run judges that.
	return placeholder.Find(jsontext.Of(object{"prompt": []any{a.Prompt, a.Steps}}), triggerRoots())
}

// caller is who makes the call. One that holds a stranger's words has only the
// rights that the stranger has too.
func (a *Action) caller(maker tools.Principal, feeder *tools.Principal) tools.Principal {
	used, _ := a.uses()
	if feeder != nil && slices.ContainsFunc(used, func(r placeholder.Reference) bool { return r[0] != "watch" }) {
		return maker.And(*feeder)
	}
	return maker
}

func (a *Action) request(values map[string]json.RawMessage) (request tools.Request, err error) {
	switch {
	case a.Tool != "":
		request.Tool = a.Tool
		request.Args, err = placeholder.Fill(jsontext.Of(a.Args), values)
	case a.Prompt != "":
		var filled json.RawMessage
		if filled, err = placeholder.Fill(jsontext.Of(object{"prompt": a.Prompt}), values); err == nil {
			err = json.Unmarshal(filled, &request)
		}
	default:
		inputs := object{} // only those that caller has seen
		used, _ := a.uses()
		for _, reference := range used {
			inputs[reference[0]] = values[reference[0]]
		}
		request = tools.Request{Tool: "workflow_run", Args: jsontext.Of(object{"steps": a.Steps, "continue_on_error": a.ContinueOnError, "inputs": inputs})}
	}
	return request, err
}

func (a *Action) name() string {
	if len(a.Steps) > 0 {
		return "its steps"
	}
	return cmp.Or(a.Tool, "its prompt")
}

// say fills the message. One that cannot be filled is still worth sending.
func (a *Action) say(values map[string]json.RawMessage) string {
	var filled struct{ Message string }
	text, err := placeholder.Fill(jsontext.Of(object{"message": a.Message}), values)
	if err != nil {
		return a.Message + " (" + err.Error() + ")"
	}
	_ = json.Unmarshal(text, &filled) // prose stays text
	return filled.Message
}

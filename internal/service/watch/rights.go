package watch

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/placeholder"
	"github.com/edgeclaw/edgeclaw/tools"
)

// problems lists all that would keep a watch from working as things stand, each as
// a [*Fault].
func (o *Options) problems(r *rule) []error {
	found := []error{blame(r.kind, o.mayRead(r)), o.rehearse(r, "", &r.Action)}
	if r.OnClear != nil {
		found = append(found, o.rehearse(r, "on_clear.", r.OnClear))
	}
	if r.Deliver != nil {
		err := o.Outbox.Check(r.Deliver.Channel, r.Deliver.Recipient)
		if err != nil { // no later day will mend it
			cause := tools.AsError(err)
			err = tools.Errorf(tools.InvalidArgs, "deliver: %v", cause).WithHint("%s", cause.Hint)
		}
		found = append(found, blame("deliver", cmp.Or(err, o.mayDeliver(r))))
	}
	return slices.DeleteFunc(found, func(err error) bool { return err == nil })
}

// mayRead asks the gate about the call that would show the maker the same.
func (o *Options) mayRead(r *rule) error {
	feed, err := o.feed(r)
	if err != nil {
		return err
	}
	if r.kind == "topic" {
		return checkTopic(r)
	}
	action, asks, err := o.Registry.Preview(r.maker, feed.Read)
	switch {
	case err != nil:
		return err
	case r.kind == "poll" && action.Changes():
		return pollChanges(action.Tool)
	case asks:
		return sourceAsks(action.Tool)
	}
	return nil
}

func pollChanges(tool string) error {
	return tools.Errorf(tools.InvalidArgs, "a poll may only read, and this call of %s does more", tool).WithHint("run it from a cron job instead")
}

func sourceAsks(tool string) error {
	return tools.Errorf(tools.Denied, "policy asks a person before %s, and nobody can answer for every sample", tool).WithHint("take it out of ask in config.toml")
}

// checkTopic keeps edgeclaw's own topics from all but the host's user. The device's
// login reads others' commands and approvals, which the broker's ACL keeps from them.
func checkTopic(r *rule) error {
	first, _, _ := strings.Cut(r.Topic, "/")
	reachesOurs := slices.Contains([]string{"edgeclaw", "#", "+", "*", ">"}, strings.ToLower(first)) || strings.HasPrefix(first, "$")
	if reachesOurs && (!r.maker.Origin.Local() || r.maker.Model) {
		return tools.Errorf(tools.Denied, "%s could show others' commands and replies, so only the host's user can watch it", names.Quote(r.Topic)).
			WithHint("begin the topic with a name other than edgeclaw, or put the watch in config.toml")
	}
	return nil
}

// mayStand is whether the maker could still make the watch.
func (o *Options) mayStand(r *rule) error {
	if r.fromConfig {
		return nil
	}
	return o.Registry.Check(r.maker, tools.Request{Tool: addTool, Args: jsontext.Of(r.Spec)})
}

func (o *Options) mayDeliver(r *rule) error {
	if !r.fromConfig {
		return o.mayStand(r) // which needs the channel's classes
	}
	args := object{"channel": r.Deliver.Channel, "recipient": r.Deliver.Recipient, "message": r.Name}
	if err := o.Registry.Check(r.maker, tools.Request{Tool: "channel_send", Args: jsontext.Of(args)}); err != nil && tools.AsError(err).Code == tools.Denied {
		return err
	}
	return nil
}

// rehearse puts the action to the gate with stand-ins for its placeholders.
func (o *Options) rehearse(r *rule, prefix string, a *Action) error {
	if !a.calls() {
		return nil
	}
	var feeder *tools.Principal
	if r.kind == "topic" {
		feeder = &tools.Principal{Origin: tools.MQTT}
	}
	used, _ := a.uses()
	values := map[string]json.RawMessage{}
	for root, value := range placeholder.StandIns(used, 1) {
		values[root] = jsontext.Of(value)
	}
	request, err := a.request(values)
	if err == nil {
		err = o.Registry.Check(a.caller(r.maker, feeder), request)
	}
	if err == nil {
		return nil
	}
	refusal, key := tools.AsError(err), "tool"
	whateverTheValue := slices.ContainsFunc([]string{"unknown argument", "is missing", "cannot stand in", "no earlier step"}, func(words string) bool {
		return strings.Contains(refusal.Message, words)
	})
	switch {
	case refusal.Code == tools.InvalidArgs && len(used) > 0 && !whateverTheValue:
		return nil // the stand-in may be to blame
	case len(a.Steps) > 0:
		key = "steps"
	case a.Prompt != "":
		key = "prompt"
	case refusal.Code == tools.InvalidArgs:
		key = "args"
	}
	if refusal.Code == tools.Denied && o.Registry.Check(r.maker, request) == nil {
		refusal.Message = "the action uses what an MQTT sender wrote, so it has only their rights: " + refusal.Message
	}
	return blame(prefix+key, refusal)
}

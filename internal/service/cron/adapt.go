package cron

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
)

// adaptAdd lets cron_add take the short forms of actions, the config's deliver
// table and RantaiClaw's arguments. What it cannot honour it refuses.
func adaptAdd(args map[string]any) error {
	// RantaiClaw deletes a job with a single time by default.
	if kindOf(object(args["schedule"])) == "at" && args["delete_after_run"] == nil {
		args["delete_after_run"] = true
	}
	return adaptSettings(args)
}

// adaptUpdate opens RantaiClaw's patch, in which name is the new name.
func adaptUpdate(args map[string]any) error {
	if given := take(args, "patch"); given != nil {
		patch := object(given)
		if patch == nil {
			return invalid(`such as {"enabled": false}`, "patch must be an object")
		}
		move(patch, "name", "description")
		for key, value := range patch {
			if args[key] != nil {
				return invalid("give it once", "%s is both in patch and beside it", names.Quote(key))
			}
			args[key] = value
		}
	}
	return adaptSettings(args)
}

func adaptSettings(args map[string]any) error {
	if (args["job_id"] != nil || args["id"] != nil) && args["description"] == nil {
		move(args, "name", "description")
	}
	take(args, "job_type") // it follows from command or prompt
	if target := text(take(args, "session_target")); target != "" && !strings.EqualFold(target, "isolated") {
		return invalid("leave out session_target", "a job's prompt always runs in a session of its own")
	}
	if take(args, "model") != nil {
		return invalid("leave out model, and set [model] name in config.toml", "a job cannot choose its model")
	}
	if err := adaptSchedule(args); err != nil {
		return err
	}
	if err := adaptDelivery(args); err != nil {
		return err
	}
	return adaptAction(args)
}

func adaptSchedule(args map[string]any) error {
	schedule := object(args["schedule"])
	if schedule == nil {
		return nil
	}
	kind := kindOf(schedule)
	expression, millis := text(take(schedule, "expr")), text(take(schedule, "every_ms"))
	seconds, at := text(take(schedule, "every_secs", "interval_secs")), text(take(schedule, "at_epoch_seconds", "at"))
	switch {
	case kind == "cron" && expression != "":
		fields := strings.Fields(expression)
		if len(fields) == 7 && fields[6] == "*" {
			fields = fields[:6] // every year
		}
		args["schedule"] = strings.Join(fields, " ")
	case kind == "every" && millis != "":
		args["schedule"] = "@every " + millis + "ms"
	case kind == "every" && seconds != "":
		args["schedule"] = "@every " + seconds + "s"
	case kind == "at" && at != "":
		if epoch, err := strconv.ParseInt(at, 10, 64); err == nil {
			at = time.Unix(epoch, 0).UTC().Format(time.RFC3339)
		}
		args["schedule"] = "@at " + at
	default:
		return invalid(`or write it as text, such as "@every 5m"`,
			"a schedule object needs kind cron with expr, every with every_secs or every_ms, or at with at")
	}
	if zone := take(schedule, "tz", "timezone"); zone != nil {
		args["timezone"] = zone
	}
	return leftOver("schedule", schedule, "kind")
}

// adaptDelivery makes an address of a deliver or delivery object.
func adaptDelivery(args map[string]any) error {
	given := take(args, "delivery")
	if given != nil && args["deliver"] != nil {
		return invalid(`give only deliver, such as "mqtt:soil"`, "delivery is another form of deliver")
	}
	if given != nil {
		args["deliver"] = given
	}
	delivery := object(args["deliver"])
	if delivery == nil {
		return nil
	}
	if when := take(delivery, "when"); when != nil {
		args["when"] = when
	}
	take(delivery, "best_effort") // a failed delivery never fails the run
	args["deliver"] = address(take(delivery, "channel"), take(delivery, "recipient", "to"))
	if strings.EqualFold(text(take(delivery, "mode")), "none") {
		args["deliver"] = ""
	}
	return leftOver("deliver", delivery)
}

func address(channel, recipient any) string {
	return strings.TrimSuffix(text(channel)+":"+text(recipient), ":")
}

func adaptAction(args map[string]any) error {
	short := Shorthand{
		Command: text(take(args, "command")), Steps: take(args, "steps"), ContinueOnError: take(args, "continue_on_error"),
		Event: text(take(args, "event")), Payload: take(args, "payload"),
		Message: text(take(args, "message")), Subject: text(take(args, "subject")),
	}
	job := Job{
		Name: slug(cmp.Or(text(args["job_id"]), text(args["id"]), text(args["name"]), text(args["description"]))),
		Tool: text(args["tool"]), Prompt: text(args["prompt"]),
	}
	if len(object(args["args"])) > 0 {
		job.Args = jsontext.Of(args["args"])
	}
	if delivery := parseAddress(text(args["deliver"])); delivery.Channel != "" {
		delivery.When = strings.ToLower(text(args["when"]))
		job.Deliver = &delivery
	}
	before := job.Tool
	if err := short.Expand(&job); err != nil || job.Tool == before {
		return err
	}
	if args["tool"], args["args"] = job.Tool, string(job.Args); short.Message != "" {
		args["deliver"] = ""
		delete(args, "when")
	}
	return nil
}

// take removes an argument under any of its names, however they are spelled,
// and returns it, or nil if it was missing or empty.
func take(args map[string]any, spellings ...string) (value any) {
	for _, name := range spellings {
		for _, key := range slices.Sorted(maps.Keys(args)) {
			if names.Fold(key) != names.Fold(name) {
				continue
			}
			if value == nil && args[key] != "" {
				value = args[key]
			}
			delete(args, key)
		}
	}
	return value
}

func move(args map[string]any, from, to string) {
	if value := take(args, from); value != nil {
		args[to] = value
	}
}

// leftOver refuses the keys of an object that nothing has taken.
func leftOver(what string, fields map[string]any, known ...string) error {
	take(fields, known...)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if fields[key] != nil {
			return invalid("leave it out; docs/cron.md has the keys", "%s has the unknown key %s", what, names.Quote(key))
		}
	}
	return nil
}

func kindOf(fields map[string]any) string {
	return strings.ToLower(text(take(maps.Clone(fields), "kind")))
}

// object returns a JSON object, even one that was sent inside a string, or nil.
func object(value any) map[string]any {
	if quoted, ok := value.(string); ok {
		var inner arguments
		if json.Unmarshal([]byte(quoted), &inner) == nil {
			return inner
		}
	}
	fields, _ := value.(map[string]any)
	return fields
}

func text(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case map[string]any, []any:
		return string(jsontext.Of(value))
	}
	return fmt.Sprint(value)
}

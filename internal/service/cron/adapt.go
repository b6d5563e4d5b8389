package cron

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// arguments are another tool's, so their numbers must stay exact.
type arguments map[string]any

func (a *arguments) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(a))
}

// marshal leaves <, > and & as they are. It is for values that came from JSON,
// which cannot fail.
func marshal(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes())
}

// adaptAdd lets cron_add take RantaiClaw's arguments, and deliver as
// "channel:recipient". What it cannot honour it refuses.
func adaptAdd(args map[string]any) error {
	if err := adaptSchedule(args); err != nil {
		return err
	}
	if command := take(args, "command"); command != nil {
		if args["tool"] != nil || args["args"] != nil {
			return unsupported("command cannot go with tool or args", "command is short for the shell tool")
		}
		args["tool"], args["args"] = "shell", map[string]any{"command": command}
	}
	take(args, "job_type") // it follows from command or prompt
	if target := take(args, "session_target"); target != nil && target != "isolated" {
		return unsupported("a job's prompt always runs in a session of its own", "leave out session_target")
	}
	if take(args, "model") != nil {
		return unsupported("a job cannot choose its model", "leave out model, and set [model] name in config.toml")
	}
	if take(args, "delete_after_run") == true && !strings.HasPrefix(text(args["schedule"]), "@at") {
		return unsupported("delete_after_run needs a schedule that comes once", "use an @at schedule")
	}
	return adaptDelivery(args)
}

func adaptSchedule(args map[string]any) error {
	schedule := object(args["schedule"])
	if schedule == nil {
		return nil
	}
	switch kind := schedule["kind"]; {
	case kind == "cron" && schedule["expr"] != nil:
		fields := strings.Fields(text(schedule["expr"]))
		if len(fields) == 7 && fields[6] == "*" {
			fields = fields[:6] // every year
		}
		args["schedule"] = strings.Join(fields, " ")
		if zone := take(schedule, "tz"); zone != nil {
			args["timezone"] = zone
		}
	case kind == "every" && schedule["every_ms"] != nil:
		args["schedule"] = "@every " + text(schedule["every_ms"]) + "ms"
	case kind == "at" && schedule["at"] != nil:
		args["schedule"] = "@at " + text(schedule["at"])
	default:
		return unsupported("a schedule object needs kind cron with expr, every with every_ms, or at with at",
			`or write it as text, such as "@every 5m"`)
	}
	return nil
}

func adaptDelivery(args map[string]any) error {
	if args["deliver"] == "" {
		delete(args, "deliver")
	}
	if address, ok := args["deliver"].(string); ok && object(address) == nil {
		channel, recipient, _ := strings.Cut(address, ":")
		args["deliver"] = map[string]any{"channel": channel, "recipient": recipient}
	}
	given := take(args, "delivery")
	delivery := object(given)
	switch {
	case given == nil:
		return nil
	case delivery == nil || args["deliver"] != nil:
		return unsupported("delivery is another form of deliver, and must be an object", `give only deliver, such as "mqtt:soil"`)
	}
	take(delivery, "best_effort") // a failed delivery never fails the run
	if take(delivery, "mode") != "none" && len(delivery) > 0 {
		args["deliver"] = delivery
	}
	return nil
}

// take removes an argument and returns it, or nil if it was missing or empty.
func take(args map[string]any, name string) any {
	value := args[name]
	delete(args, name)
	if value == "" {
		return nil
	}
	return value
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

func text(value any) string { return fmt.Sprint(value) }

func unsupported(cause, fix string) error {
	return tools.Errorf(tools.InvalidArgs, "%s", cause).WithHint("%s", fix)
}

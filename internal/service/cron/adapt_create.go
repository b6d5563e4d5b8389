package cron

import (
	"cmp"
	"maps"
	"strings"
)

// loopForgeFailures in a row disable one of LoopForge's jobs.
const loopForgeFailures = 5

// adaptCronCreate takes LoopForge's cron_create. There a name is only a label,
// and an id that exists gets the stored job back.
func adaptCronCreate(args map[string]any) error {
	name := text(args["name"])
	move(args, "name", "description")
	args["keep"] = true
	if args["max_failures"] == nil {
		args["max_failures"] = loopForgeFailures
	}
	// Here, so that the job is not taken for RantaiClaw's and deleted after its run.
	if err := adaptSchedule(args); err != nil {
		return err
	}
	given := take(args, "action")
	action := object(given)
	if action == nil {
		action = map[string]any{"kind": given}
	}
	switch kind := kindOf(action); {
	case given == nil:
		return nil // it may be one of cron_add's
	case kind == "system_event":
		payload := map[string]any{"name": name}
		for _, key := range []string{"text", "payload"} {
			if value := take(action, key); value != nil {
				payload[key] = value
			}
		}
		args["event"], args["payload"] = cmp.Or(text(take(action, "event_type")), "cron."+slug(name)), payload
	case kind == "channel_send":
		fields := map[string]any{}
		maps.Copy(fields, object(take(args, "delivery")))
		maps.Copy(fields, action)
		action = fields
		args["deliver"] = address(take(action, "channel"), take(action, "recipient"))
		args["subject"], args["message"] = take(action, "subject"), take(action, "message", "text")
		if args["message"] == nil {
			return invalid("give channel, recipient and message in delivery", "channel_send has no message")
		}
	case object(given) == nil:
		args["prompt"] = given // as Rune has it
	default:
		return invalid("for others, give tool, prompt, command or steps in place of action", "an action's kind is system_event or channel_send")
	}
	return leftOver("action", action, "kind")
}

// adaptRuneCronCreate takes Rune's, whose action is text for the model.
func adaptRuneCronCreate(args map[string]any) error {
	move(args, "name", "description")
	move(args, "action", "prompt")
	args["keep"] = true
	return nil
}

// adaptScheduleCreate takes LoopForge's and Rune's schedule_create, which say
// only what is to be done. The description is therefore the prompt.
func adaptScheduleCreate(args map[string]any) error {
	description := text(take(args, "description"))
	if strings.TrimSpace(description) == "" {
		return invalid("say what is to be done; the model gets it as its prompt", `argument "description" is missing`)
	}
	args["description"], args["keep"] = description, true
	if take(maps.Clone(args), "tool", "prompt", "command", "steps", "event", "message") == nil {
		args["prompt"] = description
	}
	if to := address(take(args, "channel"), take(args, "recipient")); to != "" {
		args["deliver"] = to
	}
	return nil
}

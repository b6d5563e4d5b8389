package cron

import (
	"context"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type scheduleArgs struct {
	Action     string `json:"action" enum:"create,add,once,list,get,cancel,remove,pause,resume"`
	ID         string `json:"id,omitempty" alias:"job_id,name"`
	Expression string `json:"expression,omitempty" alias:"schedule"`
	Delay      string `json:"delay,omitempty" jsonschema:"such as 30m"`
	RunAt      string `json:"run_at,omitempty" jsonschema:"an RFC 3339 time"`
	Command    string `json:"command,omitempty"`
}

// standsFor is a call of the tool that does the same, so that a rule which names
// that tool holds here too.
func (a scheduleArgs) standsFor() tools.Request {
	switch a.Action {
	case "list", "get":
		return tools.Request{Tool: "cron_list"}
	case "create", "add", "once":
		return tools.Request{Tool: "cron_add", Args: jsontext.Of(arguments{"schedule": ""})}
	case "pause", "resume":
		return tools.Request{Tool: "cron_update", Args: jsontext.Of(arguments{"name": a.ID, "enabled": a.Action == "resume"})}
	}
	return tools.Request{Tool: "cron_remove", Args: jsontext.Of(arguments{"name": a.ID})}
}

func (s *Scheduler) scheduleNeeds(args scheduleArgs) (tools.Needs, error) {
	switch args.Action {
	case "list", "get":
		return tools.Needs{All: []tools.Class{tools.Read}}, nil
	case "resume":
		return s.needs(args.ID, nil), nil
	}
	return s.needs("", nil), nil
}

// schedule is RantaiClaw's one tool for all of the others. It cannot be their
// alias, because what it needs depends on its action.
func (s *Scheduler) schedule(ctx context.Context, args scheduleArgs) (any, error) {
	who, same := tools.Caller(ctx), args.standsFor()
	if _, asks, _ := s.options.Registry.Preview(who, same); asks {
		if _, asked, _ := s.options.Registry.Preview(who, tools.Request{Tool: "schedule", Args: jsontext.Of(args)}); !asked {
			return nil, tools.Errorf(tools.Denied, "this does the work of %s, before which policy asks a person", same.Tool).WithHint("call %s", same.Tool)
		}
	}
	switch args.Action {
	case "list":
		return s.list(ctx, listArgs{})
	case "create", "add", "once":
		return s.scheduleCommand(ctx, args)
	}
	if args.ID == "" {
		return nil, invalid(`the action "list" shows the ids`, "%s needs the job's id", args.Action)
	}
	switch args.Action {
	case "get":
		found, err := s.list(ctx, listArgs{Name: args.ID})
		if err != nil {
			return nil, err
		}
		return found.Jobs[0], nil
	case "pause", "resume":
		return s.update(ctx, updateArgs{Name: args.ID, settings: settings{Enabled: new(args.Action == "resume")}})
	}
	return s.remove(ctx, removeArgs{Name: args.ID})
}

func (s *Scheduler) scheduleCommand(ctx context.Context, args scheduleArgs) (*added, error) {
	times := slices.DeleteFunc([]string{args.Expression, "@in " + args.Delay, "@at " + args.RunAt}, func(text string) bool {
		return text == "" || text == "@in " || text == "@at "
	})
	if len(times) != 1 || args.Command == "" {
		return nil, invalid(`such as {"action": "once", "delay": "30m", "command": "date"}`,
			"%s needs a command, and one of expression, delay and run_at", args.Action)
	}
	return s.add(ctx, addArgs{Name: args.ID, Schedule: times[0], settings: settings{
		Tool: "shell", Args: arguments{"command": args.Command}, OneShot: new(args.Action == "once"),
	}})
}

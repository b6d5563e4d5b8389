package workflow

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// followPoll is how often [Await] looks.
const followPoll = 5 * time.Second

// Name gives the request's workflow the id by which [Outcome] finds it after a
// restart. It reports false, and changes nothing, unless the call is a workflow
// that will be stored and has no id of its own. action is the request's preview.
func Name(request *tools.Request, action tools.Action, id string) bool {
	var own struct {
		ID string `json:"workflow_id"`
	}
	var args map[string]json.RawMessage
	if action.Tool != runTool || !action.Changes() ||
		json.Unmarshal(action.Args, &own) != nil || own.ID != "" || json.Unmarshal(request.Args, &args) != nil {
		return false
	}
	args["workflow_id"] = jsontext.Of(id)
	request.Args = jsontext.Of(args)
	return true
}

// Outcome is how the workflow ended that an earlier process started under id, with
// maker's rights or fewer. It is [tools.Busy] until it has.
func Outcome(ctx context.Context, gate *tools.Registry, maker tools.Principal, id string) (_ tools.Reply, found bool) {
	ctx = tools.WithApprover(ctx, func(context.Context, tools.Action) (bool, error) { return false, nil })
	var list listing
	reply := gate.Call(ctx, tools.Principal{Origin: tools.Config}, tools.Request{Tool: "workflow_list", Args: jsontext.Of(map[string]string{"workflow_id": id})})
	if !reply.OK || json.Unmarshal(reply.Result, &list) != nil {
		return tools.Reply{}, false
	}
	i := slices.IndexFunc(list.Workflows, func(shown report) bool { return shown.Principal.And(maker) == shown.Principal })
	if i < 0 {
		return tools.Reply{}, false
	}
	switch shown := list.Workflows[i]; shown.Status {
	case completed:
		return tools.Reply{ID: id, OK: true, Result: jsontext.Of(shown)}, true
	case paused, waiting, running, stopping:
		return tools.Failure(id, tools.Errorf(tools.Busy, "the workflow %s has not finished", id).
			WithHint("the daemon goes on with it, and workflow_cancel ends it")), true
	default:
		return tools.Failure(id, tools.Errorf(tools.Interrupted, "edgeclaw stopped during the workflow, and then %s", shown.Error).
			WithHint("no finished step has been repeated").WithDetails(shown)), true
	}
}

// Await is [Outcome] once there is one. If ctx ends first, its result means nothing.
func Await(ctx context.Context, gate *tools.Registry, maker tools.Principal, id string) (_ tools.Reply, found bool) {
	for {
		if reply, found := Outcome(ctx, gate, maker, id); !found || reply.OK || reply.Error.Code != tools.Busy {
			return reply, found
		}
		if clock.Sleep(ctx, followPoll) != nil {
			return tools.Reply{}, false
		}
	}
}

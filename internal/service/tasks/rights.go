package tasks

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// An agent's name is its own word, so it only keeps honest workers apart. Rights
// rest on the principal.

// isPerson leaves out the config's jobs and MCP clients, which are programs.
func isPerson(who tools.Principal) bool {
	return !who.Model && who.Also == "" && (who.Origin == tools.CLI || who.Origin == tools.MQTT)
}

// remoteOrigin labels text that did not come from the host.
func remoteOrigin(who tools.Principal) tools.Origin {
	if who.Origin.Local() {
		return ""
	}
	return who.Origin
}

func (t *task) mayMove(who tools.Principal, to status) error {
	switch {
	case t.Status == todo:
		return t.mayTake(who)
	case t.Status == inReview && t.HumanReview && !isPerson(who):
		return tools.Errorf(tools.Denied, "only a person can review %s", t.ID).
			WithHint("they run `edgeclaw call review_task task_id=%s action=approve`", t.ID)
	case t.Status == inProgress && to != cancelled:
		return t.mayWork(who)
	}
	return t.mayManage(who)
}

// mayTake keeps a model from working, with its own rights, on what another origin asked for.
func (t *task) mayTake(who tools.Principal) error {
	if !who.Model || t.Maker.Origin.Local() || who.Origin == t.Maker.Origin && who.SpeaksFor(t.Maker) && who.Also == who.And(t.Maker).Also {
		return nil
	}
	return tools.Errorf(tools.Denied, "%s came over %s, so a model can take it only for the same caller", t.ID, t.Maker.Origin).
		WithHint("a person can claim it, or post it again as their own")
}

func (t *task) mayWork(who tools.Principal) error {
	if t.Claim != nil && who.SpeaksFor(t.Claim.By) {
		return nil
	}
	return t.mayManage(who)
}

func (t *task) mayManage(who tools.Principal) error {
	if who.SpeaksFor(t.Maker) {
		return nil
	}
	return tools.Errorf(tools.Denied, "%s was made by another caller, over %s", t.ID, t.Maker.Origin).
		WithHint("its maker or the host's user can do this")
}

// checkHolder keeps a claimant that has lost a task from ending its successor's work.
func (t *task) checkHolder(who tools.Principal, agent string) error {
	if err := t.mayWork(who); err != nil || t.Claim == nil {
		return err
	}
	held := t.Claim.Agent
	changedHands := slices.ContainsFunc(t.Former, func(former string) bool { return !strings.EqualFold(former, held) })
	switch {
	case agent != "" && !strings.EqualFold(agent, held) && (held != "" || changedHands):
		return tools.Errorf(conflict, "%s is held by another claimant%s", t.ID, t.holder()).WithHint("leave it to them, and claim another")
	case agent == "" && held != "" && changedHands:
		return tools.Errorf(conflict, "%s has changed hands", t.ID).WithHint("give the agent_id with which you claimed it")
	}
	return nil
}

func (t *task) checkAssignee(agent string) error {
	if agent == "" || t.assignableTo(agent) {
		return nil
	}
	return t.assignedElsewhere()
}

func (t *task) assignableTo(agent string) bool {
	return t.Assignee == "" || strings.EqualFold(t.Assignee, agent)
}

func (t *task) assignedElsewhere() error {
	return tools.Errorf(conflict, "%s is assigned to %s", t.ID, names.Quote(t.Assignee)).WithHint("only that agent_id can take it")
}

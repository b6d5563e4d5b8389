package tasks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type idArgs struct {
	ID string `json:"task_id" alias:"id" max:"64"`
}

type postArgs struct {
	Title       string `json:"title" max:"200"`
	Description string `json:"description,omitempty" max:"4000"`
	AssignedTo  string `json:"assigned_to,omitempty" alias:"assignee_id" max:"64"`
	ID          string `json:"task_id,omitempty" alias:"id" max:"64"`
}

type claimArgs struct {
	Agent string `json:"agent_id,omitempty" max:"64" jsonschema:"your name"`
	ID    string `json:"task_id,omitempty" alias:"id" max:"64" jsonschema:"default: the next task"`
}

type heldArgs struct {
	idArgs
	Agent string `json:"agent_id,omitempty" max:"64"`
}

type completeArgs struct {
	heldArgs
	Result string `json:"result" max:"4000"`
}

type queueListArgs struct {
	Status string `json:"status,omitempty" enum:"pending,claimed,in_review,completed,cancelled"`
	Agent  string `json:"agent_id,omitempty" max:"64"`
	paging
}

func (v *visit) post(args postArgs) (view, error) {
	id := clean(args.ID)
	if err := names.CheckID(id); err != nil && id != "" {
		return view{}, tools.Errorf(tools.InvalidArgs, "task_id: %v", err).WithHint("leave it out, and the task gets one")
	}
	if id != "" && v.has(id) {
		shown, err := v.change(queue, id, func(*record) error { return errUnchanged })
		shown.Existed = true
		return shown, err
	}
	return v.add(queue, &record{task{ID: id, Title: args.Title, Assignee: args.AssignedTo}, details{Description: args.Description}})
}

type claimed struct {
	Claimed bool `json:"claimed"`
	*view
	// RenewWithin is how soon the claim lapses.
	RenewWithin string `json:"renew_within,omitempty"`
	Message     string `json:"message,omitempty"`
}

func (v *visit) claim(args claimArgs) (claimed, error) {
	agent, id := plaintext.OneLine(args.Agent), clean(args.ID)
	if id == "" {
		all, err := v.all()
		if err != nil {
			return claimed{}, err
		}
		next, whyNone := v.pick(all, agent)
		if next == nil {
			return claimed{Message: whyNone}, errUnchanged
		}
		id = next.ID
	}
	shown, err := v.change(queue, id, func(r *record) error {
		renews := r.Status == inProgress && r.Claim != nil && agent != "" && strings.EqualFold(agent, r.Claim.Agent) && v.who.SpeaksFor(r.Claim.By)
		switch {
		case renews:
		case r.Status != todo:
			return tools.Errorf(conflict, "%s is %s%s", r.ID, queue.word(r.Status), r.holder()).WithHint("only a pending task can be claimed")
		case !r.assignableTo(agent):
			return r.assignedElsewhere()
		default:
			if err := r.move(queue, v.who, inProgress, agent); err != nil {
				return err
			}
		}
		r.Claim.Renewed = &v.now
		return nil
	})
	result := claimed{Claimed: true, view: &shown}
	if v.timeout > 0 {
		result.RenewWithin = v.timeout.String()
	}
	return result, err
}

// pick returns the oldest task of the highest priority that the caller can take.
func (v *visit) pick(all []*task, agent string) (best *task, whyNone string) {
	rank := func(t *task) int { return slices.Index([]string{"LOW", "MEDIUM", "HIGH"}, t.Priority) }
	var others, restored int
	for _, t := range all {
		switch {
		case t.Status != todo:
		case !t.assignableTo(agent) || t.mayTake(v.who) != nil:
			others++
		case v.restored(t):
			restored++
		case best == nil || rank(t) > rank(best):
			best = t
		}
	}
	whyNone = "there is no task to claim"
	if others > 0 {
		whyNone += fmt.Sprintf("; pending for another agent_id or caller: %d", others)
	}
	if restored > 0 {
		whyNone += fmt.Sprintf("; held back since the state was restored, until task_release: %d", restored)
	}
	return best, whyNone
}

func (v *visit) release(args heldArgs) (view, error) {
	return v.change(queue, args.ID, func(r *record) (err error) {
		switch agent := plaintext.OneLine(args.Agent); {
		case v.restored(&r.task):
			err, r.Epoch = r.mayManage(v.who), v.options.Store.Epoch()
		case r.Status == todo:
			return errUnchanged
		case r.Status != inProgress:
			return tools.Errorf(conflict, "%s is %s", r.ID, queue.word(r.Status)).WithHint("only a claimed task can be released")
		case agent == "" && isPerson(v.who) && v.who.Origin.Local(): // whoever holds it
			r.release()
		default:
			err = r.checkHolder(v.who, agent)
			r.release()
		}
		r.note("released", v.who)
		return err
	})
}

func (v *visit) listQueue(args queueListArgs) (listing, error) {
	agent := plaintext.OneLine(args.Agent)
	return v.list(queue, args.paging, func(t *task) bool {
		theirs := agent == "" || strings.EqualFold(t.Assignee, agent) || t.Claim != nil && strings.EqualFold(t.Claim.Agent, agent)
		return theirs && (args.Status == "" || args.Status == queue.word(t.Status))
	})
}

type deleted struct {
	Deleted []string `json:"deleted"`
}

func (v *visit) delete(args idArgs) (deleted, error) {
	if v.who.Model { // or it could be rid of a review, and post the task again without one
		return deleted{}, tools.Errorf(tools.Denied, "a model cannot delete a task").WithHint("a person runs `edgeclaw call task_delete`")
	}
	r, err := v.load(args.ID)
	if err != nil {
		return deleted{}, err
	}
	all, err := v.all()
	var ids []string
	for _, t := range all { // a subtask comes after its parent
		if err == nil && (t.ID == r.ID || slices.Contains(ids, t.Parent)) {
			ids, err = append(ids, t.ID), errors.Join(t.mayManage(v.who), v.drop(t.ID))
		}
	}
	return deleted{ids}, err
}

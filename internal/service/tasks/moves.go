package tasks

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// conflict is a change that the task's present state rules out.
const conflict tools.Code = "conflict"

// next is the state machine. The one move outside it is [record.release].
func (t *task) next() []status {
	switch t.Status {
	case todo:
		return []status{inProgress}
	case inProgress:
		if t.needsReview() {
			return []status{inReview, cancelled}
		}
		return []status{inReview, done, cancelled}
	case inReview:
		return []status{inProgress, done, cancelled}
	case cancelled:
		return []status{todo}
	}
	return nil
}

// move is how every tool changes a status, so that none has a way round a rule.
// Any move out of review is a review.
func (r *record) move(f family, who tools.Principal, to status, agent string) error {
	if !slices.Contains(r.next(), to) {
		return r.illegal(f, to)
	}
	if err := r.mayMove(who, to); err != nil {
		return err
	}
	what := "moved"
	switch {
	case r.Status == inReview:
		r.Review, r.ReviewComment = map[status]string{done: "APPROVED", inProgress: "CHANGES_REQUESTED", cancelled: "REJECTED"}[to], ""
		what = strings.ToLower(r.Review)
	case to == inProgress:
		what, r.Claim = "claimed", &claim{Agent: agent, By: who, At: now()}
	case to == inReview:
		what, r.Review = "submitted", "PENDING"
	case to == todo:
		what, r.Review, r.ReviewComment, r.Result = "reopened", "", "", ""
		r.release()
	}
	r.Status = to
	r.note(what, who)
	if to == done {
		r.Completed = r.Updated
	}
	return nil
}

func (t *task) illegal(f family, to status) error {
	err := tools.Errorf(conflict, "%s is %s%s, and cannot become %s", t.ID, f.word(t.Status), t.holder(), f.word(to))
	if t.Status == inProgress && to == done {
		err.Message += " without a review"
	}
	var legal []string
	for _, s := range t.next() {
		legal = append(legal, f.word(s))
	}
	if legal == nil {
		return err.WithHint("that is final, so make a new task")
	}
	err.Message += "; it can become " + strings.Join(legal, " or ")
	if t.Status == inProgress && to == todo {
		return err.WithHint("task_release puts it back on the board")
	}
	return err
}

func (t *task) holder() string {
	if t.Status != inProgress || t.Claim == nil || t.Claim.Agent == "" {
		return ""
	}
	return " (by " + names.Quote(t.Claim.Agent) + ")"
}

// finish ends the work on a task, claimed or not. One that needs a review goes to it.
func (r *record) finish(f family, who tools.Principal, agent, result string) error {
	if (r.Status == done || r.Status == inReview) && result == r.Result && r.checkHolder(who, agent) == nil {
		return errUnchanged // a call that is repeated, as on a bad network
	}
	to := done
	if r.needsReview() {
		to = inReview
	}
	var err error
	switch r.Status {
	case inReview:
		return tools.Errorf(conflict, "%s already waits for a review", r.ID).WithHint("review_task decides on it")
	case todo:
		if err = r.checkAssignee(agent); err == nil {
			err = r.move(f, who, inProgress, agent)
		}
	case inProgress:
		err = r.checkHolder(who, agent)
	}
	if err != nil {
		return err
	}
	r.Result = result
	return r.move(f, who, to, agent)
}

// release takes a claim away, and the task waits again.
func (t *task) release() {
	if t.Claim != nil && !slices.Contains(t.Former, t.Claim.Agent) {
		t.Former = append(t.Former[max(0, len(t.Former)-1):], t.Claim.Agent)
	}
	t.Status, t.Claim = todo, nil
}

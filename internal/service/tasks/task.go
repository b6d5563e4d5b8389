package tasks

import (
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type status string

const (
	todo       status = "TODO"
	inProgress status = "IN_PROGRESS"
	inReview   status = "IN_REVIEW"
	done       status = "DONE"
	cancelled  status = "CANCELLED"
)

func (s status) finished() bool { return s == done || s == cancelled }

// family is the set of words in which a tool speaks of the board.
type family int

const (
	queue   family = iota // task_post and its kin
	tracker               // create_task and its kin
)

func (f family) word(s status) string {
	switch {
	case f == tracker:
		return string(s)
	case s == todo:
		return "pending"
	case s == inProgress:
		return "claimed"
	case s == done:
		return "completed"
	}
	return strings.ToLower(string(s))
}

// parseStatus takes either family's word.
func parseStatus(word string) (status, bool) {
	word = names.Fold(strings.ReplaceAll(clean(word), " ", ""))
	for _, s := range []status{todo, inProgress, inReview, done, cancelled} {
		if word == names.Fold(queue.word(s)) || word == names.Fold(tracker.word(s)) {
			return s, true
		}
	}
	return cancelled, word == "canceled"
}

// task is the part of a record that a search of the board reads.
type task struct {
	ID          string          `json:"id"`
	Number      uint64          `json:"number"`
	Title       string          `json:"title"`
	Status      status          `json:"status"`
	Priority    string          `json:"priority"`
	Assignee    string          `json:"assignee,omitempty"`
	Group       string          `json:"group,omitempty"`
	Parent      string          `json:"parent,omitempty"`
	Due         string          `json:"due,omitempty"`
	Reviewer    string          `json:"reviewer,omitempty"`
	HumanReview bool            `json:"human_review,omitempty"`
	Review      string          `json:"review,omitempty"`
	Maker       tools.Principal `json:"maker"`
	Claim       *claim          `json:"claim,omitempty"`
	// Former has the last two agents that lost the task, and may still be at work on it.
	Former []string `json:"former,omitempty"`
	// Epoch is the store's, when the task last joined the queue.
	Epoch uint64 `json:"epoch,omitempty"`
	// Ended orders the finished tasks, whatever the clock does.
	Ended     uint64    `json:"ended,omitempty"`
	Created   time.Time `json:"created"`
	Updated   time.Time `json:"updated"`
	Completed time.Time `json:"completed,omitzero"`
}

func (t *task) needsReview() bool { return t.HumanReview || t.Reviewer != "" }

type claim struct {
	Agent string          `json:"agent,omitempty"`
	By    tools.Principal `json:"by"`
	At    time.Time       `json:"at"`
	// Renewed is set on the claims that can lapse, which are task_claim's.
	Renewed *clock.Stamp `json:"renewed,omitempty"`
}

// details is the bulky part of a record.
type details struct {
	Description   string    `json:"description,omitempty"`
	Result        string    `json:"result,omitempty"`
	ReviewComment string    `json:"review_comment,omitempty"`
	Comments      []comment `json:"comments,omitempty"`
	Events        []event   `json:"events,omitempty"`
}

type comment struct {
	Content string          `json:"content"`
	By      tools.Principal `json:"by"`
	At      time.Time       `json:"at"`
}

type event struct {
	What   string          `json:"event"`
	Status status          `json:"status"`
	Agent  string          `json:"agent_id,omitempty"`
	By     tools.Principal `json:"by,omitzero"`
	At     time.Time       `json:"at"`
}

type record struct {
	task
	details
}

// note adds to the history what has just happened.
func (r *record) note(what string, who tools.Principal) {
	r.Updated = now()
	entry := event{What: what, Status: r.Status, By: who, At: r.Updated}
	if r.Claim != nil {
		entry.Agent = r.Claim.Agent
	}
	r.Events = append(r.Events[max(0, len(r.Events)+1-keepEvents):], entry)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func clean(text string) string { return strings.TrimSpace(string(plaintext.Clean([]byte(text)))) }

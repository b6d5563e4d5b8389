package tasks

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// pageBytes ends a page early, so that the gate never has to clip one.
const pageBytes = 48 << 10

// nullable is text that is null when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

func moment(t time.Time) nullable {
	if t.IsZero() {
		return ""
	}
	return nullable(t.Format(time.RFC3339))
}

// view is a task as callers see it. The pointers are the keys of one family.
type view struct {
	ID            string       `json:"id"`
	Title         string       `json:"title"`
	Description   string       `json:"description"`
	Status        string       `json:"status"`
	Priority      string       `json:"priority"`
	AssignedTo    *nullable    `json:"assigned_to,omitempty"`
	AssigneeID    *nullable    `json:"assignee_id,omitempty"`
	ClaimedBy     nullable     `json:"claimed_by"`
	ClaimedFrom   tools.Origin `json:"claimed_from,omitempty"`
	Result        nullable     `json:"result"`
	Parent        string       `json:"parent_task_id,omitempty"`
	Group         string       `json:"group_id,omitempty"`
	Due           string       `json:"due_date,omitempty"`
	Reviewer      string       `json:"reviewer_id,omitempty"`
	HumanReview   bool         `json:"human_review,omitempty"`
	ReviewStatus  *nullable    `json:"review_status,omitempty"`
	ReviewComment *nullable    `json:"review_comment,omitempty"`
	From          tools.Origin `json:"from,omitempty"`
	Restored      bool         `json:"restored,omitempty"`
	Existed       bool         `json:"existed,omitempty"`
	Created       time.Time    `json:"created_at"`
	Updated       time.Time    `json:"updated_at"`
	Claimed       nullable     `json:"claimed_at"`
	Completed     nullable     `json:"completed_at"`
}

func (v *visit) show(f family, r *record) view {
	shown := view{
		ID: r.ID, Title: r.Title, Description: r.Description, Status: f.word(r.Status), Priority: r.Priority,
		Result: nullable(r.Result), Parent: r.Parent, Group: r.Group, Due: r.Due, Reviewer: r.Reviewer, HumanReview: r.HumanReview,
		From: remoteOrigin(r.Maker), Restored: v.restored(&r.task),
		Created: r.Created, Updated: r.Updated, Completed: moment(r.Completed),
	}
	if f == queue {
		shown.AssignedTo = new(nullable(r.Assignee))
	} else {
		shown.AssigneeID = new(nullable(r.Assignee))
	}
	if f == tracker || r.Review != "" {
		shown.ReviewStatus, shown.ReviewComment = new(nullable(r.Review)), new(nullable(r.ReviewComment))
	}
	if r.Claim != nil {
		shown.ClaimedBy, shown.ClaimedFrom, shown.Claimed = nullable(r.Claim.Agent), remoteOrigin(r.Claim.By), moment(r.Claim.At)
	}
	return shown
}

type finished struct {
	OK bool `json:"ok"`
	view
	NeedsReview bool `json:"needs_review"`
}

func (v *visit) finish(f family, id, agent, result string) (finished, error) {
	shown, err := v.change(f, id, func(r *record) error { return r.finish(f, v.who, plaintext.OneLine(agent), clean(result)) })
	return finished{OK: true, view: shown, NeedsReview: shown.Status == f.word(inReview)}, err
}

type paging struct {
	Limit  int `json:"limit,omitempty" default:"50" min:"1" max:"100"`
	Offset int `json:"offset,omitempty" min:"0" max:"1000000"`
}

type listing struct {
	Count int    `json:"count"`
	Total int    `json:"total"`
	Tasks []view `json:"tasks"`
	// NextOffset is set when there is more.
	NextOffset int    `json:"next_offset,omitempty"`
	Message    string `json:"message,omitempty"`
}

// list gives a page of the tasks that are wanted, newest first.
func (v *visit) list(f family, page paging, wanted func(*task) bool) (listing, error) {
	all, err := v.all()
	if err != nil {
		return listing{}, err
	}
	all = slices.DeleteFunc(all, func(t *task) bool { return !wanted(t) })
	slices.Reverse(all)
	result, size := listing{Total: len(all), Tasks: []view{}}, 0
	for _, t := range all[min(page.Offset, len(all)):] {
		if result.Count == page.Limit || size >= pageBytes {
			result.NextOffset = page.Offset + result.Count
			break
		}
		r, err := v.load(t.ID)
		if err != nil {
			return listing{}, err
		}
		shown := v.show(f, r)
		text, _ := json.Marshal(shown) // strings and times that were JSON before
		result.Tasks, result.Count, size = append(result.Tasks, shown), result.Count+1, size+len(text)
	}
	return result, nil
}

// adaptStatus puts a status from either family into this one's words.
func (f family) adaptStatus(args map[string]any) error {
	for name, value := range args {
		word, isText := value.(string)
		if names.Fold(name) != "status" || !isText {
			continue
		}
		if s, known := parseStatus(word); known {
			args[name] = f.word(s)
		} else if clean(word) == "" {
			delete(args, name)
		}
	}
	return nil
}

type commentView struct {
	ID         string       `json:"id"`
	TaskID     string       `json:"task_id"`
	Content    string       `json:"content"`
	AuthorType string       `json:"author_type"`
	From       tools.Origin `json:"from,omitempty"`
	Created    time.Time    `json:"created_at"`
}

func (r *record) showComments() []commentView {
	list := []commentView{}
	for i, c := range r.Comments {
		author := "EMPLOYEE"
		if isPerson(c.By) {
			author = "HUMAN"
		}
		list = append(list, commentView{fmt.Sprintf("%s.%d", r.ID, i+1), r.ID, c.Content, author, remoteOrigin(c.By), c.At})
	}
	return list
}

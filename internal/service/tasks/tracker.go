package tasks

import (
	"fmt"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

type draft struct {
	Title       string `json:"title" max:"200"`
	Description string `json:"description,omitempty" max:"4000"`
	Priority    string `json:"priority,omitempty" enum:"LOW,MEDIUM,HIGH" default:"MEDIUM"`
	Assignee    string `json:"assignee_id,omitempty" alias:"assigned_to" max:"64"`
	HumanReview bool   `json:"human_review,omitempty" jsonschema:"a person must approve the work"`
}

func (d draft) record() *record {
	return &record{task{Title: d.Title, Priority: d.Priority, Assignee: d.Assignee, HumanReview: d.HumanReview}, details{Description: d.Description}}
}

type createArgs struct {
	draft
	Group    string `json:"group_id,omitempty" max:"64"`
	Reviewer string `json:"reviewer_id,omitempty" max:"64"`
	Due      string `json:"due_date,omitempty" max:"64" jsonschema:"YYYY-MM-DD"`
}

type subtaskArgs struct {
	Parent string `json:"parent_task_id" alias:"parent_id" max:"64"`
	draft
}

type completeSubtaskArgs struct {
	ID    string `json:"subtask_id" alias:"id,task_id" max:"64"`
	Agent string `json:"agent_id,omitempty" max:"64"`
}

type trackerListArgs struct {
	Status status `json:"status,omitempty" enum:"TODO,IN_PROGRESS,IN_REVIEW,DONE,CANCELLED"`
	All    bool   `json:"all,omitempty" jsonschema:"others' too"`
	paging
}

type statusArgs struct {
	heldArgs
	Status status `json:"status" enum:"TODO,IN_PROGRESS,IN_REVIEW,DONE,CANCELLED"`
}

type reviewArgs struct {
	idArgs
	Action  string `json:"action" enum:"approve,changes,reject"`
	Comment string `json:"comment,omitempty" max:"2000"`
}

type commentArgs struct {
	idArgs
	Content string `json:"content" max:"2000"`
}

func (v *visit) create(args createArgs) (_ view, err error) {
	r := args.record()
	r.Group, r.Reviewer = args.Group, args.Reviewer
	if r.Due, err = parseDue(args.Due); err != nil {
		return view{}, err
	}
	return v.add(tracker, r)
}

// parseDue keeps a day a day, and gives a moment in RFC 3339.
func parseDue(text string) (string, error) {
	text = clean(text)
	if _, err := time.Parse(time.DateOnly, text); err == nil || text == "" {
		return text, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if due, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), time.Local); err == nil {
			return due.Format(time.RFC3339), nil
		}
	}
	return "", tools.Errorf(tools.InvalidArgs, "due_date %s is not a date", names.Quote(text)).WithHint("write it as 2027-03-01 or 2027-03-01T18:00:00Z")
}

func (v *visit) createSubtask(args subtaskArgs) (view, error) {
	parent, err := v.load(args.Parent)
	if err != nil {
		return view{}, err
	}
	if parent.Status.finished() {
		return view{}, tools.Errorf(conflict, "%s is %s, and takes no more subtasks", parent.ID, parent.Status).WithHint("make a new task")
	}
	if err := parent.mayWork(v.who); err != nil {
		return view{}, err
	}
	r := args.record()
	r.Parent, r.Group = parent.ID, parent.Group
	return v.add(tracker, r)
}

func (v *visit) completeSubtask(args completeSubtaskArgs) (finished, error) {
	r, err := v.load(args.ID)
	if err != nil {
		return finished{}, err
	}
	if r.Parent == "" {
		return finished{}, tools.Errorf(tools.InvalidArgs, "%s is not a subtask", r.ID).WithHint("finish it with task_complete or update_task_status")
	}
	return v.finish(tracker, r.ID, args.Agent, r.Result)
}

func (v *visit) setStatus(args statusArgs) (view, error) {
	agent := plaintext.OneLine(args.Agent)
	return v.change(tracker, args.ID, func(r *record) (err error) {
		switch {
		case r.Status == todo:
			if err = r.checkAssignee(agent); agent == "" {
				agent = r.Assignee
			}
		case r.Status == inProgress && (args.Status == inReview || args.Status == done):
			err = r.checkHolder(v.who, agent)
		}
		if err != nil {
			return err
		}
		return r.move(tracker, v.who, args.Status, agent)
	})
}

func (v *visit) review(args reviewArgs) (view, error) {
	return v.change(tracker, args.ID, func(r *record) error {
		if r.Status != inReview {
			return tools.Errorf(conflict, "%s is %s, and only a task that is %s can be reviewed", r.ID, r.Status, inReview)
		}
		err := r.move(tracker, v.who, map[string]status{"approve": done, "changes": inProgress, "reject": cancelled}[args.Action], "")
		r.ReviewComment = clean(args.Comment)
		return err
	})
}

func (v *visit) listTracker(args trackerListArgs) (listing, error) {
	sameSide := func(other tools.Principal) bool { return v.who.SpeaksFor(other) && other.SpeaksFor(v.who) }
	others := 0
	result, err := v.list(tracker, args.paging, func(t *task) bool {
		if args.Status != "" && args.Status != t.Status {
			return false
		}
		wanted := args.All || sameSide(t.Maker) || t.Claim != nil && sameSide(t.Claim.By)
		if !wanted {
			others++
		}
		return wanted
	})
	if others > 0 {
		result.Message = fmt.Sprintf("all=true adds other callers' tasks: %d", others)
	}
	return result, err
}

type subtaskView struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Status status `json:"status"`
}

type fullView struct {
	view
	Subtasks []subtaskView `json:"subtasks"`
	Comments []commentView `json:"comments"`
	Events   []event       `json:"events"`
}

func (v *visit) get(args idArgs) (fullView, error) {
	r, err := v.load(args.ID)
	if err != nil {
		return fullView{}, err
	}
	full := fullView{v.show(tracker, r), []subtaskView{}, r.showComments(), r.Events}
	all, err := v.all()
	for _, t := range all {
		if t.Parent == r.ID {
			full.Subtasks = append(full.Subtasks, subtaskView{t.ID, t.Title, t.Status})
		}
	}
	return full, err
}

func (v *visit) addComment(args commentArgs) (added commentView, err error) {
	content := clean(args.Content)
	if content == "" {
		return added, tools.Errorf(tools.InvalidArgs, "the comment is empty").WithHint("give its text as content")
	}
	_, err = v.change(tracker, args.ID, func(r *record) error {
		size := len(content)
		for _, c := range r.Comments {
			size += len(c.Content)
		}
		if len(r.Comments) >= maxComments || size > maxCommentBytes {
			return tools.Errorf(tools.TooLarge, "%s has no room for the comment: the limits are %d comments and %d KiB", r.ID, maxComments, maxCommentBytes>>10).
				WithHint("go on in a subtask")
		}
		r.Updated = now()
		r.Comments = append(r.Comments, comment{content, v.who, r.Updated})
		added = r.showComments()[len(r.Comments)-1]
		return nil
	})
	return added, err
}

type commentList struct {
	Count    int           `json:"count"`
	Comments []commentView `json:"comments"`
}

func (v *visit) readComments(args idArgs) (commentList, error) {
	r, err := v.load(args.ID)
	if err != nil {
		return commentList{}, err
	}
	return commentList{len(r.Comments), r.showComments()}, nil
}

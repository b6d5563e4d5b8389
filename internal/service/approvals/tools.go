package approvals

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// AnswerTool is how `edgeclaw approvals` reaches the desk.
const AnswerTool = "approval_answer"

const maxBy, maxReason = 64, 200

type listArgs struct {
	All   bool `json:"all,omitempty" jsonschema:"those that are over too"`
	Limit int  `json:"limit,omitempty" default:"50" min:"1" max:"80"`
}

// Listing is the result of approval_list.
type Listing struct {
	Approvals []Request `json:"approvals"`
}

type showArgs struct {
	ID string `json:"approval_id" alias:"id" max:"64"`
}

type answerArgs struct {
	showArgs
	Answer string `json:"answer" enum:"approve,deny"`
	By     string `json:"by,omitempty" max:"64" jsonschema:"your name, for the record"`
	Reason string `json:"reason,omitempty" max:"200"`
}

// Tools returns approval_list, approval_show and approval_answer.
func (d *Desk) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[listArgs]{
			Name: "approval_list", Description: "List the calls that wait for a person, newest first.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, d.list),
		tools.New(tools.Spec[showArgs]{
			Name: "approval_show", Description: "Show a call that waits for a person, with all its arguments.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, func(ctx context.Context, args showArgs) (Request, error) {
			return d.show(args.ID, func(r *record) bool { return maySee(tools.Caller(ctx), r) })
		}),
		tools.New(tools.Spec[answerArgs]{
			Name: AnswerTool, Description: "Approve or deny a call. Only for a person at this host's command line.",
			Risk: []tools.Class{tools.Write}, Screen: checkPerson, HideFromModel: true,
		}, func(_ context.Context, args answerArgs) (Request, error) {
			return d.answer(args.ID, Answer{Approved: args.Answer == "approve", Via: tools.CLI, By: args.By, Reason: args.Reason})
		}),
	}
}

// checkPerson is not policy's to decide: no config lets a requester approve.
func checkPerson(who tools.Principal, _ answerArgs) error {
	if who.Origin == tools.CLI && !who.Model && who.Also == "" {
		return nil
	}
	return tools.Errorf(tools.Denied, "only a person can answer a request for approval, whatever the policy allows").
		WithHint("they run `edgeclaw approvals` on the host, or use the approve topic if [approvals] has mqtt = true")
}

func maySee(who tools.Principal, r *record) bool {
	return who.Origin.Local() && !who.Model || who == r.Principal ||
		!who.Model && who.Also == "" && who.Origin == r.Principal.Origin && who.Key == r.Principal.Key
}

func (d *Desk) list(ctx context.Context, args listArgs) (Listing, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := d.refresh()
	list := []Request{}
	for _, r := range slices.Backward(d.records) {
		if len(list) < args.Limit && (args.All || r.open()) && maySee(tools.Caller(ctx), r) {
			list = append(list, r.view().brief())
		}
	}
	return Listing{list}, err
}

func (d *Desk) show(id string, visible func(*record) bool) (Request, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, err := d.find(id)
	if err != nil {
		return Request{}, err
	}
	if !visible(r) {
		return Request{}, noSuchRequest(id)
	}
	return r.view(), nil
}

func (d *Desk) find(id string) (*record, error) {
	if err := d.refresh(); err != nil {
		return nil, err
	}
	for _, r := range d.records {
		if strings.EqualFold(r.ID, strings.TrimSpace(id)) {
			return r, nil
		}
	}
	return nil, noSuchRequest(id)
}

func noSuchRequest(id string) error {
	return tools.Errorf(tools.NotFound, "there is no request for approval with the id %s", names.Quote(id)).
		WithHint("give the whole id, as `edgeclaw approvals list` and the event %s have it", Wanted)
}

// answer may also replace an approval that has not been used.
func (d *Desk) answer(id string, answer Answer) (Request, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r, err := d.find(id)
	switch {
	case err != nil:
		return Request{}, err
	case r.State == used && answer.Approved, r.State == denied && !answer.Approved:
		return r.view(), nil // an answer that is repeated, as on a bad network
	case r.State == expired:
		return Request{}, tools.Errorf(tools.Expired, "the request to run %s has expired", r.Tool).WithHint("the caller must ask again")
	case !r.open():
		return Request{}, tools.Errorf(tools.Failed, "it is too late: the request to run %s has been %s", r.Tool, r.State)
	}
	changed, event := *r, Decided
	answer.Time = wallTime()
	changed.Answer, changed.Answered, changed.State = &answer, d.options.Now(), approved
	if !answer.Approved {
		changed.close(denied, false)
	} else if r.State == approved {
		event = ""
	}
	if err := d.commit(r, changed, event); err != nil {
		return Request{}, fmt.Errorf("the answer could not be stored: %w", err)
	}
	return r.view(), nil
}

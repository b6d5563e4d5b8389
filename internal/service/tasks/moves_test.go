package tasks

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// The rules are written out again here, so that the code is not its own judge.
const legalMoves = "TODO>IN_PROGRESS IN_PROGRESS>IN_REVIEW IN_PROGRESS>DONE IN_PROGRESS>CANCELLED " +
	"IN_REVIEW>IN_PROGRESS IN_REVIEW>DONE IN_REVIEW>CANCELLED CANCELLED>TODO"

func TestRandomCallsKeepTheRules(t *testing.T) {
	r, seen := newRig(t), map[string]bool{}
	callers := []tools.Principal{person(), person(), model(), remote(), {Origin: tools.MCP}}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 6))
		pick := func(words string) string { list := strings.Fields(words); return list[random.IntN(len(list))] }
		before := decode[fullView](t, r.want(person(), "create_task title=a "+pick("priority=LOW human_review=true reviewer_id=cy")))
		id, needsReview := before.ID, before.HumanReview || before.Reviewer != ""
		before = decode[fullView](t, r.want(person(), "get_task task_id="+id))
		for range 20 {
			who, to := callers[random.IntN(len(callers))], pick("TODO IN_PROGRESS IN_REVIEW DONE CANCELLED")
			tool, agent := pick("update_task_status update_task_status task_claim task_complete task_release review_task"), pick("agent_id=ann agent_id=bob agent_id=")
			line := tool + " task_id=" + id + " " + map[string]string{
				"update_task_status": "status=" + to, "task_claim": agent, "task_release": agent,
				"task_complete": "result=a " + agent, "review_task": "action=" + pick("approve changes reject"),
			}[tool]
			reply := r.call(who, line)
			after := decode[fullView](t, r.want(person(), "get_task task_id="+id))
			move := before.Status + ">" + after.Status
			seen[move] = true
			legal := func(move string) bool { return slices.Contains(strings.Fields(legalMoves), move) }
			reviewed := before.Status == "IN_REVIEW" && after.Status != before.Status
			for rule, broken := range map[string]bool{
				"a refusal changes nothing": !reply.OK && !reflect.DeepEqual(before, after),
				"nothing crashes":           !reply.OK && reply.Error.Code != conflict && reply.Error.Code != tools.Denied,
				"only legal moves": before.Status != after.Status && !legal(move) &&
					(tool != "task_release" || move != "IN_PROGRESS>TODO") && (tool != "task_complete" || before.Status != "TODO"),
				"a person can make each legal move": who == person() && tool == "update_task_status" && !needsReview && after.ClaimedBy == "" &&
					reply.OK != legal(before.Status+">"+to),
				"done means reviewed":           needsReview && after.Status == "DONE" && before.Status != "DONE" && (!reviewed || after.ReviewStatus == nil || *after.ReviewStatus != "APPROVED"),
				"a person does a human review":  reviewed && before.HumanReview && who != person(),
				"no stranger reviews":           reviewed && !who.Origin.Local(),
				"a claim is never taken over":   move == "IN_PROGRESS>IN_PROGRESS" && before.ClaimedBy != after.ClaimedBy,
				"a waiting task has no holder":  after.Status == "TODO" && after.Claimed != "",
				"only a done task has its time": (after.Status == "DONE") == (after.Completed == ""),
				"the history ends in the state": string(after.Events[len(after.Events)-1].Status) != after.Status,
			} {
				if broken {
					t.Fatalf("seed %d: %s by %v made %s (%v), against the rule that %s", seed, line, who, move, reply.Error, rule)
				}
			}
			before = after
		}
	}
	for move := range strings.FieldsSeq(legalMoves) {
		if !seen[move] {
			t.Errorf("no seed made the move %s", move)
		}
	}
}

func TestTheHistoryKeepsItsNewestEvents(t *testing.T) {
	var r record
	for i := range 3 * keepEvents {
		r.note(fmt.Sprint(i), person())
	}
	if len(r.Events) != keepEvents || r.Events[0].What != fmt.Sprint(2*keepEvents) {
		t.Errorf("it has %d events, from %s", len(r.Events), r.Events[0].What)
	}
}

func FuzzParseDue(f *testing.F) {
	for _, seed := range []string{"2027-03-01", "2027-03-01 18:00", "\ufeff2027-03-01t18:00:00.5+02:00\r\n", "soon"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		due, err := parseDue(text)
		if again, againErr := parseDue(due); err == nil && (againErr != nil || again != due) || len(due) > len(time.RFC3339) {
			t.Errorf("%q became %q and then %q: %v", text, due, again, againErr)
		}
	})
}

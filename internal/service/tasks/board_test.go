package tasks

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestBothFamiliesShareOneBoard(t *testing.T) {
	r := newRig(t)
	r.want(person(), "rune__task-post title=old description=d", `"id":"t1b"`, `"status":"pending"`)
	r.want(person(), "task_post title=hers assigned_to=Ann task_id=Mine", `"assigned_to":"Ann"`)
	r.want(person(), "task_post title=other task_id=MINE", `"title":"hers"`, `"existed":true`)
	r.want(person(), "create_task title=urgent priority=high due_date=2027-03-01", `"id":"t3d"`, `"status":"TODO"`)
	r.want(person(), "task_claim agent_id=bob", `"title":"urgent"`, `"claimed_by":"bob"`)
	r.want(person(), "rune@task-claim", `"title":"old"`)
	r.want(person(), "task_claim agent_id=bob", `"claimed":false`, "another agent_id or caller: 1")
	r.want(person(), "task_claim agent_id=bob task_id=mine", conflict, `assigned to "Ann"`)
	r.want(person(), "task_claim agent_id=ann", `"id":"Mine"`)
	for _, word := range []string{"claimed", "in_progress", "In-Progress"} {
		r.want(person(), "rune@task-list status="+word, `"count":3`, `"status":"claimed"`)
		r.want(person(), "list_tasks Status="+word, `"count":3`, `"status":"IN_PROGRESS"`, `"assignee_id":"Ann"`)
	}
	r.want(person(), "task_list agent_id=BOB", `"count":1`)
	r.want(person(), "update_task_status task_id=T3D status=completed", `"status":"DONE"`, "completed_at")
	r.want(person(), "rune@task-complete task_id=t1b result=wet", `"ok":true`, `"result":"wet"`)
	r.want(person(), "task_complete task_id=t1b result=wet", `"status":"completed"`)
	r.want(person(), "task_complete task_id=t1b result=dry", conflict, "final")
	r.want(person(), "task_list status=DONE", `"count":2`)
	r.want(person(), "update_task_status task_id=mine status=todo", conflict, "IN_REVIEW or DONE or CANCELLED", "task_release")
}

func TestBadInputNamesItsCause(t *testing.T) {
	r := newRig(t)
	r.want(person(), "task_post title=a task_id=t2c")
	r.want(person(), "task_post title=b", `"id":"t3d"`)
	for line, cause := range map[string]string{
		"task_post title=\ufeff":                  "title is empty",
		"task_post title=a task_id=a/b":           "not a valid name",
		"task_list status=busy":                   "pending, claimed",
		"create_task title=a due_date=2027-02-30": "not a date",
		"complete_subtask subtask_id=t3d":         "not a subtask",
		"add_comment task_id=t3d content=":        "empty",
	} {
		r.want(person(), line, tools.InvalidArgs, cause)
	}
	r.want(person(), "get_task task_id=", tools.NotFound)
	r.want(person(), "review_task task_id=t3d action=approve", conflict, "IN_REVIEW")
	r.want(person(), "task_list", `"total":2`)
}

func TestThereIsNoWayRoundAReview(t *testing.T) {
	r := newRig(t)
	r.want(person(), "create_task title=a human_review=true")
	r.want(model(), "task_claim")
	r.want(model(), "update_task_status task_id=t1b status=DONE", conflict, "without a review", "IN_REVIEW or CANCELLED")
	r.want(model(), "task_complete task_id=t1b result=a", `"status":"in_review"`, `"needs_review":true`)
	r.want(model(), "task_complete task_id=t1b result=a", `"status":"in_review"`)
	r.want(person(), "task_complete task_id=t1b result=b", conflict, "review_task")
	r.want(model(), "task_release task_id=t1b", conflict)
	r.want(model(), "task_delete task_id=t1b", tools.Denied)
	for _, who := range []tools.Principal{model(), {Origin: tools.Config}, {Origin: tools.MCP}, remote(), person().And(remote())} {
		r.want(who, "review_task task_id=t1b action=approve", tools.Denied)
		r.want(who, "update_task_status task_id=t1b status=DONE", tools.Denied)
	}
	r.now.Uptime += 5 * time.Hour
	r.want(person(), "review_task task_id=t1b action=changes comment=again", "IN_PROGRESS", "CHANGES_REQUESTED", `"review_comment":"again"`)
	r.want(person(), "task_claim", `"claimed":false`)
	r.want(model(), "task_complete task_id=t1b result=b")
	r.want(person(), "review_task task_id=t1b action=reject", "CANCELLED", "REJECTED", "!again")
	r.want(person(), "update_task_status task_id=t1b status=pending", "!REJECTED", `"result":null`)
	r.want(model(), "task_complete task_id=t1b result=c", "in_review")
	r.want(person(), "review_task task_id=t1b action=approve", `"status":"DONE"`, "APPROVED")
	if r.reviews != 3 {
		t.Errorf("%d reviews were announced, want 3", r.reviews)
	}
}

func TestAnAssigneeThatStartsAgainNeedsNoName(t *testing.T) {
	r := newRig(t)
	r.want(person(), "create_task title=a assignee_id=ann")
	for _, status := range strings.Fields("IN_PROGRESS CANCELLED TODO IN_PROGRESS IN_REVIEW DONE") {
		r.want(person(), "update_task_status task_id=t1b status="+status, `"status":"`+status)
	}
}

func TestSubtasksAndComments(t *testing.T) {
	r := newRig(t)
	r.want(person(), "create_task title=a group_id=shed")
	r.want(model(), "create_subtask parent_task_id=T1B title=b", `"parent_task_id":"t1b"`, "shed")
	r.want(model(), "create_subtask parent_task_id=t2c title=c human_review=true")
	r.want(model(), "complete_subtask subtask_id=t2c", `"status":"DONE"`, `"needs_review":false`)
	r.want(model(), "complete_subtask subtask_id=t3d", `"status":"IN_REVIEW"`, `"needs_review":true`)
	r.want(model(), "create_subtask parent_task_id=t2c title=late", conflict)
	r.want(model(), "add_comment task_id=t1b content=one", `"id":"t1b.1"`, "EMPLOYEE")
	r.want(remote(), "add_comment task_id=t1b content=two", "HUMAN", `"from":"mqtt"`)
	r.want(person(), "read_comments task_id=t1b", `"count":2`)
	r.want(person(), "get_task task_id=t1b", `"subtasks":[{"id":"t2c","title":"b","status":"DONE"}]`, "two", `"event":"created"`)
	for range maxCommentBytes / 2000 {
		r.want(person(), "add_comment task_id=t1b content="+strings.Repeat("x", 2000))
	}
	r.want(person(), "add_comment task_id=t1b content="+strings.Repeat("x", 2000), tools.TooLarge)
	r.want(person(), "task_delete task_id=t1b", `["t1b","t2c","t3d"]`)
	r.want(person(), "task_post title=new", `"id":"t4e"`)
}

func TestWhoMayChangeWhoseTask(t *testing.T) {
	r := newRig(t)
	ann, bob := tools.Principal{Origin: tools.MQTT, Key: "ann"}, tools.Principal{Origin: tools.MQTT, Key: "bob"}
	r.want(person(), "create_task title=hosts reviewer_id=cy")
	r.want(ann, "create_subtask parent_task_id=t1b title=a", tools.Denied)
	r.want(ann, "task_claim agent_id=a", "hosts")
	r.want(bob, "task_claim agent_id=a task_id=t1b", conflict)
	r.want(bob, "task_complete task_id=t1b result=a agent_id=a", tools.Denied)
	r.want(bob, "task_release task_id=t1b", tools.Denied)
	r.want(ann, "update_task_status task_id=t1b status=CANCELLED", tools.Denied)
	r.want(ann, "task_delete task_id=t1b", tools.Denied)
	r.want(ann, "task_complete task_id=t1b result=a")
	r.want(ann, "review_task task_id=t1b action=approve", tools.Denied)
	r.want(model(), "review_task task_id=t1b action=approve", "DONE")

	r.want(bob, "task_post title=planted", `"from":"mqtt"`)
	r.want(bob, "list_tasks", `"count":1`, "all=true")
	r.want(bob, "list_tasks all=true", `"count":2`)
	r.want(model(), "task_claim", `"claimed":false`)
	r.want(model(), "task_claim task_id=t2c", tools.Denied)
	r.want(model(), "update_task_status task_id=t2c status=IN_PROGRESS", tools.Denied)
	bob.Model = true
	r.want(bob, "task_claim", "planted")
}

func TestAClaimantThatDies(t *testing.T) {
	r := newRig(t)
	r.want(person(), "task_post title=a")
	r.want(model(), "task_claim agent_id=ann", `"renew_within":"1h0m0s"`)
	r.now.Uptime += 50 * time.Minute
	r.want(model(), "task_claim agent_id=ann task_id=t1b", `"claimed":true`)
	r.now = clock.Stamp{Boot: "second", Uptime: 59 * time.Minute} // and the clock is not set
	r.want(model(), "task_claim agent_id=bob", `"claimed":false`)
	r.now.Uptime += time.Minute
	commits := r.db.Commits()
	r.want(model(), "get_task task_id=t1b", `"status":"TODO"`, `"event":"lapsed"`)
	r.want(model(), "task_list status=pending", `"count":1`)
	if r.db.Commits() != commits {
		t.Error("a read wrote")
	}
	r.want(model(), "task_claim agent_id=bob", `"claimed_by":"bob"`)
	r.want(model(), "task_complete task_id=t1b result=late agent_id=ann", conflict, `"bob"`)
	r.want(model(), "task_complete task_id=t1b result=late", conflict, "agent_id")
	r.want(model(), "update_task_status task_id=t1b status=DONE", conflict, "agent_id")
	r.want(model(), "task_release task_id=t1b agent_id=ann", conflict)

	r.board.Configure(Settings{})
	r.now.Uptime += 1000 * time.Hour
	r.want(model(), "task_claim", `"claimed":false`)
	r.want(person(), "task_release task_id=t1b", `"status":"pending"`, "!bob")
	r.want(model(), "task_claim agent_id=cy", "!renew")
	r.want(model(), "task_complete task_id=t1b result=a agent_id=CY", "completed")
}

func TestTwoClaimantsNeverGetOneTask(t *testing.T) {
	const count = 60
	r := newRig(t)
	r.fill(count, person(), "")
	var workers sync.WaitGroup
	got := make(chan string, 64*count)
	for i := range 64 {
		workers.Go(func() {
			if reply := r.call(model(), fmt.Sprintf("update_task_status task_id=f%d status=IN_PROGRESS", 1+i%8)); reply.OK {
				got <- decode[view](t, reply.Result).ID
			}
			for {
				id := decode[view](t, r.call(model(), fmt.Sprint("task_claim agent_id=a", i)).Result).ID
				if id == "" {
					return
				}
				got <- id
			}
		})
	}
	workers.Wait()
	close(got)
	seen := map[string]bool{}
	for id := range got {
		if seen[id] {
			t.Errorf("%s was claimed twice", id)
		}
		seen[id] = true
	}
	commits := r.db.Commits()
	if r.want(model(), "task_claim", `"claimed":false`); len(seen) != count || r.db.Commits() != commits {
		t.Errorf("%d of %d were claimed, and an empty claim made %d commits", len(seen), count, r.db.Commits()-commits)
	}
}

func TestOnlyFinishedTasksMakeWay(t *testing.T) {
	r := newRig(t)
	r.fill(maxRemote, remote(), "")
	r.want(remote(), "task_post title=a", tools.TooLarge, "remote")
	r.fill(maxTasks-maxRemote-1, person(), "")
	r.want(person(), "create_subtask parent_task_id=f1 title=open")
	r.want(person(), "task_post title=a", tools.TooLarge, "task_delete")
	for _, id := range []string{"f1", "f9", "f3"} {
		r.want(person(), "task_complete result=a task_id="+id)
	}
	r.want(person(), "task_post title=a")
	r.want(person(), "task_list status=completed", `"f1"`, `!"f9"`, `"f3"`)
	r.want(person(), "task_post title=a")
	r.want(person(), "task_post title=a", tools.TooLarge)
	r.want(person(), "task_list status=pending", fmt.Sprintf(`"total":%d`, maxTasks-1))
}

func TestRemoteCallersCannotFlushTheHostsResults(t *testing.T) {
	r := newRig(t)
	r.fill(maxTasks-maxRemote, person(), "")
	r.fill(maxRemote, remote(), "")
	r.want(person(), "task_complete result=precious task_id=f1")
	r.want(remote(), "task_complete result=a task_id=f500")
	r.want(remote(), "task_post title=a")
	r.want(person(), "task_list status=completed", "precious", `!"f500"`)
}

func TestARemoteClaimantsResultIsLabelled(t *testing.T) {
	r := newRig(t)
	r.want(person(), "task_post title=a task_id=a")
	r.want(remote(), "task_complete result=a task_id=a")
	r.want(model(), "task_list", `"claimed_from":"mqtt"`)
}

func TestAKeyWithNoValueIsNull(t *testing.T) {
	r := newRig(t)
	r.want(person(), "task_post title=a task_id=a", `"description":""`, `"assigned_to":null`, `"claimed_by":null`,
		`"result":null`, `"claimed_at":null`, `"completed_at":null`, "!review", "!assignee_id")
	r.want(person(), "update_task_status task_id=a status=claimed", `"assignee_id":null`, `"review_status":null`, `"review_comment":null`, "!assigned_to")
}

func TestPagesHoldEveryTaskOnce(t *testing.T) {
	r := newRig(t)
	r.fill(70, person(), strings.Repeat("é", 4000))
	seen := 0
	for offset, more := 0, true; more; more = offset != 0 {
		page := decode[listing](t, r.want(person(), fmt.Sprint("task_list offset=", offset), "!clipped"))
		for _, shown := range page.Tasks {
			if shown.ID != fmt.Sprint("f", 70-seen) {
				t.Fatalf("task %d is %s", seen, shown.ID)
			}
			seen++
		}
		offset = page.NextOffset
	}
	if seen != 70 {
		t.Errorf("the pages held %d tasks", seen)
	}
}

func TestARestoreRepeatsNeitherWorkNorIDs(t *testing.T) {
	r := newRig(t)
	r.want(person(), "task_post title=water")
	_, err := r.db.Backup(t.Context(), r.path+".copy", false)
	testenv.Must(t, err)
	r.want(person(), "task_claim", "water")
	r.want(person(), "task_post title=lost", `"id":"t2c"`)
	testenv.Must(t, r.db.Close())
	_, err = store.Restore(t.Context(), r.path, r.path+".copy")
	testenv.Must(t, err)
	r.open()

	r.want(person(), "add_comment task_id=t1b content=still?")
	r.want(person(), "task_claim", `"claimed":false`, "restored")
	r.want(person(), "task_list", `"restored":true`)
	r.want(person(), "task_post title=new", `"id":"t-`)
	r.want(person(), "task_release task_id=t1b", "!restored")
	r.want(person(), "task_claim", "water")
}

func BenchmarkClaimOnAFullBoard(b *testing.B) {
	r := newRig(b)
	r.fill(maxTasks, person(), strings.Repeat("x", 4000))
	for b.Loop() {
		r.want(person(), "task_claim", `"f1"`)
		r.want(person(), "task_release task_id=f1")
	}
}

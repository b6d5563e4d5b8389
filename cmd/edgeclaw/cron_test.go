package main

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestCronWorkerRunsJobsAndLeavesCommandsToTheDaemon(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, "device = 'shed'\n[mqtt]\nbroker = %q\n[policy.mqtt]\nallow = ['read', 'write']\n", broker.URL())
	daemon := h.daemon()
	person := newRemote(t, broker.Client)
	daemon.Stop(syscall.SIGTERM)
	broker.Publish("edgeclaw/shed/cmd", []byte(`{"id":"held","tool":"file_write","args":{"path":"held.txt","content":"x"}}`))
	h.run("cron", "add", "look", "@every 1s", "--tool", "glob_search", "pattern=*.txt", "--deliver", "mqtt")

	results := broker.Subscribe("edgeclaw/shed/out/look")
	worker := h.start("cron", "worker")
	for range 2 {
		if got := results.Next().Payload; !decode[tools.Reply](t, got).OK || strings.Contains(string(got), "held.txt") {
			t.Errorf("the worker delivered %s", got)
		}
	}
	if runs := h.run("cron", "runs", "look"); strings.Count(runs, " ok ") < 2 {
		t.Errorf("through the worker's socket, the runs are %s", runs)
	}
	if status := worker.Stop(syscall.SIGTERM); status != 0 {
		t.Errorf("the worker ended with status %d", status)
	}
	h.daemon()
	if reply := decode[tools.Reply](t, person.replies.NextOn("edgeclaw/shed/reply/held").Payload); !reply.OK {
		t.Errorf("the command that waited got %+v", reply.Error)
	}
}

func TestJobKeepsItsApprovalThroughAKill(t *testing.T) {
	t.Parallel()
	h := newHost(t, `[policy.config]
ask = ["file_write"]
[[cron]]
name = "note"
schedule = "in 1s"
tool = "file_write"
args = { path = "note.txt", content = "approved" }
deliver = { channel = "console" }
`)
	pending := func() (ids []string) {
		reply := decode[tools.Reply](t, []byte(h.run("call", "approval_list", "--json")))
		type approval struct {
			ID string `json:"approval_id"`
		}
		for _, approval := range result[struct{ Approvals []approval }](t, reply).Approvals {
			ids = append(ids, approval.ID)
		}
		return ids
	}
	daemon := h.daemon()
	testenv.Eventually(t, "the question", func() bool { return len(pending()) == 1 })
	id := pending()[0]
	daemon.Stop(syscall.SIGKILL)
	daemon = h.daemon()
	h.run("approvals", "approve", id)
	daemon.Await(`"ok":true`)
	if got := string(testenv.Read(t, filepath.Join(h.home, "workspace", "note.txt"))); got != "approved" || len(pending()) > 0 {
		t.Errorf("the job wrote %q, and %v are pending", got, pending())
	}
}

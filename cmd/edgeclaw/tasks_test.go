package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestRacingProcessesNeverClaimOneTask(t *testing.T) {
	t.Parallel()
	const posted, claimants = 5, 8
	for _, withDaemon := range []bool{false, true} {
		h := newHost(t, "")
		if withDaemon {
			h.daemon()
		}
		for i := range posted {
			h.run("call", "task_post", fmt.Sprint("title=job", i))
		}
		var racing []*testenv.Process
		for i := range claimants {
			racing = append(racing, h.start("call", "task_claim", fmt.Sprint("agent_id=a", i)))
		}
		var output string
		for _, process := range racing {
			if status := process.Wait(); status != 0 {
				t.Errorf("a claimant ended with status %d: %s", status, process.Output())
			}
			output += process.Output()
		}
		for i := range posted {
			if claims := strings.Count(output, fmt.Sprint("job", i)); claims != 1 {
				t.Errorf("with a daemon %v, task %d was claimed %d times", withDaemon, i, claims)
			}
		}
	}
}

func TestTheTaskToolsFollowAReloadAndAClaimOutlivesAKill(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	daemon := h.daemon()
	wantOff := func() {
		refused := h.start("call", "list_tasks")
		refused.Wait()
		wantParts(t, refused.Output(), "switched off", "enabled = true under [tasks]")
	}
	wantOff()
	h.run("call", "task_post", "title=water")
	h.run("call", "task_claim", "agent_id=ann")
	h.reload(daemon, "config_reloaded", "tasks.enabled = true")
	wantParts(t, h.run("call", "list_tasks"), "IN_PROGRESS")
	h.reload(daemon, "config_reloaded", "")
	wantOff()
	daemon.Stop(syscall.SIGKILL)
	wantParts(t, h.run("call", "task_claim", "agent_id=bob"), `"claimed": false`)
	wantParts(t, h.run("call", "task_list", "agent_id=ann"), "water")
}

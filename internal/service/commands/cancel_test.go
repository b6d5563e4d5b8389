package commands

import (
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestACommandIsCancelledByIDEvenOnAFullDisk(t *testing.T) {
	for _, full := range []bool{false, true} {
		inBubble(t, func(t *testing.T, r *rig) {
			leaveUnfinished(r)
			r.send("read", "look", work{Until: "never"})
			r.gate.SetPolicy(tools.Policy{})
			r.disk.full.Store(full)
			for _, step := range [][2]string{{"on", "queued"}, {"off", "queued"}, {"asking", "awaiting_approval"}, {"read", "running"}, {"running", "running"}} {
				r.sendCancel("c", step[0])
				reply := r.expect("c", "ok")[0].text
				if expectText(t, reply, `"was":"`+step[1]); strings.Contains(reply, "warning") != (full && step[1] != "running") {
					t.Errorf("with the disk full: %v, the reply is %s", full, reply)
				}
				if end := r.expect(step[0], tools.Cancelled)[0]; step[1] != "running" {
					expectText(t, end.text, "nothing was run")
				} else if step[0] == "running" {
					expectText(t, end.text, "cancelled while burn ran")
				}
			}
			r.sendCancel("on", "on")
			expectText(t, r.expect("", "ok")[0].text, `"was":"answered"`)
			r.expectAcked(11)
			r.expectEffects("flash")
			r.disk.full.Store(false)
			time.Sleep(storeRetry + time.Second)
			r.afterPowerCut(0).start().expectEffects("")
		})
	}
}

func TestACancelIsAnsweredOnlyOnceNoRestartCanUndoIt(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		leaveUnfinished(r)
		resume := r.disk.stall()
		r.sendCancel("c", "on")
		r.expect("c")
		r.expectAcked(4)
		resume()
		r.expect("c", "ok")
		r.afterPowerCut(0).start().expectEffects("off")
	})
}

func TestTheHostListsAndCancelsCommandsWithOrWithoutTheDaemon(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("done", "pump", work{Fail: "wrong_chip"})
		leaveUnfinished(r)
		idle := r.afterPowerCut(0)
		expectText(t, r.local("command_list", `{}`), `"unanswered":4`, `"valve","state":"awaiting_approval"`, `"burn","state":"running"`, `"failure":"wrong_chip"`)
		expectText(t, idle.local("command_list", `{}`), `"burn","state":"interrupted"`)
		for _, r := range []*rig{r, idle} {
			expectText(t, r.local("command_cancel", `{"id":"on"}`), `"was":"queued"`)
			expectText(t, r.local("command_cancel", `{"id":"on"}`), `"was":"answered"`)
			expectText(t, r.local("command_cancel", `{"id":"none"}`), "not_found")
			r.expect("on", tools.Cancelled)
			r.afterPowerCut(0).start().expectEffects("off")
		}
	})
}

func expiring(c Command, after time.Duration) Command {
	c.Expires = time.Now().Add(after)
	return c
}

func TestACommandThatExpiresWhileItWaitsIsNotRun(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.send("flash", "burn", work{Board: "uno", Until: "flashed"})
		r.take(expiring(r.command("queued", "pump", work{Board: "uno", Say: "late"}), time.Second),
			expiring(r.command("asking", "valve", work{Say: "late"}), time.Second),
			expiring(r.command("fresh", "pump", work{Board: "uno", Say: "fresh"}), time.Minute))
		time.Sleep(time.Second)
		r.open("flashed")
		r.open("approve asking")
		r.expect("queued", tools.Expired)
		r.expect("asking", tools.Expired)
		r.expectEffects("fresh")
	})
}

func TestAnExpiryIsNeverJudgedByAnUnsettledClock(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.unsettled.Store(true)
		r.take(expiring(r.command("on", "pump", work{Say: "on"}), time.Hour), r.command("off", "pump", work{Say: "off"}),
			expiring(r.command("stale", "look", work{Say: "stale"}), time.Second), r.command("plain", "save", work{Say: "plain"}))
		time.Sleep(time.Minute)
		r.expectEffects("plain")
		r.unsettled.Store(false)
		time.Sleep(2 * time.Second)
		r.expectEffects("plain on off")
		r.expect("stale", tools.Expired)

		// A clock that never settles does not block the board for good.
		r.unsettled.Store(true)
		r.take(expiring(r.command("a", "pump", work{Say: "guess"}), time.Hour), r.command("b", "pump", work{Say: "next"}))
		time.Sleep(clockPatience)
		expectText(t, r.expect("a", tools.Busy)[0].text, "clock is not set")
		r.expectEffects("plain on off next")
	})
}

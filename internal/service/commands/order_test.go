package commands

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestABacklogIsTakenInAndKeepsItsOrder(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		var backlog []Command
		var want []string
		for i := range 1000 {
			want = append(want, fmt.Sprint(i))
			backlog = append(backlog, r.command(want[i], "pump", work{Board: "uno", Say: want[i]}))
		}
		r.take(backlog...)
		r.expectEffects(strings.Join(want, " "))
	})
}

func TestBoardsRunSideBySideAndAFlashFollowsTheWriteOfItsFile(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.send("1", "save", work{Path: "fw/a.hex", Say: "write", Until: "written"})
		r.send("2", "burn", work{Board: "uno", Path: "./fw/A.hex", Say: "flash", Until: "uno"})
		r.send("3", "burn", work{Board: "nano", Path: "fw/a.hex", Say: "flash", Until: "nano"})
		r.send("4", "save", work{Path: "fw/a.hex", Say: "overwrite"})
		r.send("5", "pump", work{Board: "uno", Say: "on"})
		r.send("6", "pump", work{Board: "mega", Say: "mega"})
		r.send("7", "save", work{Path: "notes", Say: "notes"})
		r.send("8", "shell", work{Say: "script"})
		r.expectEffects("write mega notes")
		r.open("written")
		r.expectEffects("write mega notes flash flash")
		r.open("uno")
		r.expectEffects("write mega notes flash flash on")
		r.open("nano")
		r.expectEffects("write mega notes flash flash on overwrite script")
	})
}

func TestASlowProgramOrAnApprovalHoldsUpNothingElse(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.send("slow", "shell", work{Say: "slow", Until: "never"})
		r.send("ask", "valve", work{Board: "uno", Say: "open"})
		r.send("1", "save", work{Say: "write"})
		r.send("2", "pump", work{Board: "uno", Say: "on", Until: "pumped"})
		r.send("3", "pump", work{Board: "uno", Say: "off", Until: "never"})
		r.take(r.command("4", "shell", work{Say: "a"}), r.command("5", "shell", work{Say: "b"}))
		time.Sleep(headStart)
		r.expectEffects("slow write on a b")

		// Once approved, it has its old place, but does not break in.
		r.open("approve ask")
		r.expectEffects("slow write on a b")
		r.open("pumped")
		r.expectEffects("slow write on a b open off")
	})
}

func TestCommandsApprovedTogetherKeepTheirOrder(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.send("a", "valve", work{Board: "uno", Say: "open"})
		r.send("b", "valve", work{Board: "uno", Say: "close"})
		r.open("approve b")
		time.Sleep(headStart / 2)
		r.open("approve a")
		time.Sleep(headStart)
		r.expectEffects("open close")
	})
}

func TestOnlySoManySlowProgramsRunAtOnce(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		for i := range slowAtOnce + 1 {
			r.send(fmt.Sprint(i), "shell", work{Say: "x", Until: "never"})
		}
		time.Sleep(30 * headStart)
		r.expectEffects("x" + strings.Repeat(" x", slowAtOnce-1))
	})
}

func TestReadsStuckBehindOneBoardStarveNoOthers(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		for i := range maxReads - 1 {
			r.Take(r.command(fmt.Sprint(i), "look", work{Board: "uno", Until: "flashed"}))
		}
		r.send("quick", "glance", work{Board: "uno"})
		r.send("last", "look", work{Board: "uno", Until: "flashed"})
		r.send("quick", "look", work{Board: "uno"})
		r.send("quick", "look", work{Board: "nano"})
		r.send("quick", "look", work{})
		r.expect("quick", "ok", tools.Busy, "ok", "ok")
		r.open("flashed")
		r.expect("last", "ok")
	})
}

func TestAFullQueueSaysBusyAtOnceAndStillTakesACancel(t *testing.T) {
	for name, size := range map[string]int{"by count": 0, "by bytes": 3 << 20} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				filler := func(id string) Command {
					c := r.command(id, "pump", work{Until: "never"})
					c.Args = append(c.Args, strings.Repeat(" ", size)...) // which is quick to parse
					return c
				}
				r.take(filler("running"))
				for i := range min(maxUnanswered-1, maxQueuedBytes/(size+100)) {
					r.Take(filler(fmt.Sprint(i)))
				}
				r.take(filler("late"), r.command("read", "look", work{}))
				r.expect("late", tools.Busy)
				r.expect("read", "ok")
				r.sendCancel("c", "3")
				r.expect("c", "ok")
				r.take(filler("late"))
				r.expect("late")
				expectText(t, r.local("command_list", `{"id":"late"}`), `"state":"queued"`)
			})
		})
	}
}

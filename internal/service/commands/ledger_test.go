package commands

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAChangeIsAcknowledgedOnlyOnceStoredAndHoldsUpNoRead(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		resume := r.disk.stall()
		r.send("first", "pump", work{Until: "never"})
		r.send("first", "pump", work{Until: "never"}) // as on a new connection
		for i := range 50 {
			r.send(fmt.Sprint(i), "pump", work{})
		}
		r.expectAcked(0)
		r.send("read", "look", work{})
		r.expect("read", "ok")
		resume()
		r.expectAcked(53)
		if count, _ := r.stored(recordBucket); count != 51 || r.disk.Commits() != 2 {
			t.Errorf("%d are stored in %d commits; want 51 in two", count, r.disk.Commits())
		}
	})
}

func TestAChangeTakesTwoCommitsWithItsAuditRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("a", "pump", work{Until: "go"})
		expectText(t, r.afterPowerCut(0).local("audit_list", ""), `"request_id":"a"`, `"interrupted"`)
		if r.open("go"); !r.expect("a", "ok")[0].durable || r.disk.Commits() != 2 {
			t.Errorf("it took %d commits", r.disk.Commits())
		}
		r.send("b", "pump", work{Until: "end"})
		r.send("behind", "pump", work{Until: "never"})
		before := r.disk.Commits()
		r.open("end")
		if r.expect("b", "ok"); r.disk.Commits() > before+2 {
			t.Errorf("one's answer and the next one's start took %d commits", r.disk.Commits()-before)
		}
		if log := r.local("audit_list", ""); strings.Count(log, `"tool":"pump"`) != 3 {
			t.Errorf("the audit log has %s", log)
		}
	})
}

func TestAChangeWithLongArgumentsHasOneAuditRecord(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.send("a", "save", work{Until: "never", Data: strings.Repeat("x", 300<<10)})
		if log := r.afterPowerCut(0).local("audit_list", ""); strings.Count(log, `"request_id":"a"`) != 1 {
			t.Errorf("the audit log has %s", log)
		}
	})
}

func TestACommandStoredAsStartedThatDoesNotBeginLeavesNoTrace(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*rig)
		afterward string
	}{
		"a stop":   {func(r *rig) { go r.stop() }, "on"},
		"a cancel": {func(r *rig) { r.sendCancel("c", "a") }, ""},
		"policy begins to ask": {func(r *rig) {
			r.gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Ask: []string{"pump"}}}})
		}, "on"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				resume := r.disk.stall()
				r.send("a", "pump", work{Say: "on"})
				test.meanwhile(r)
				synctest.Wait()
				resume()
				r.expectEffects("")
				r = r.afterPowerCut(0)
				expectText(t, r.local("audit_list", ""), `"records":[]`)
				r.start().expectEffects(test.afterward)
			})
		})
	}
}

func TestAnAnsweredCommandLeavesFewBytesInMemory(t *testing.T) {
	if size := unsafe.Sizeof(memo{}) + unsafe.Sizeof(history{}.ids[0]); size*keptIDs > 512<<10 {
		t.Errorf("%d commands keep %d bytes each", keptIDs, size)
	}
}

func TestReadsRefusalsAndIdlenessNeverTouchTheDisk(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		late := r.command("a", "pump", work{})
		late.Expires = time.Now()
		r.take(late, r.command("a", "erase", work{}), r.command("a", "nothing", work{}), r.command("a", "look", work{Say: "1"}))
		r.send("a", "look", work{Say: "2"})
		r.sendCancel("a", "b")
		r.expect("a", tools.Expired, tools.Denied, tools.UnknownTool, "ok", "ok", tools.NotFound)
		r.expectAcked(6)
		time.Sleep(24 * time.Hour)
		if r.stop(); r.disk.updates.Load() != 0 {
			t.Errorf("there were %d commits", r.disk.updates.Load())
		}
	})
}

func TestARepeatedIDGetsTheStoredReplyAndIsNotRunAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		first := r.command("a", "pump", work{Say: "<on>", Until: "done"})
		respelt, other := first, r.command("a", "look", work{Say: "off"})
		respelt.Args, respelt.Expires = []byte("{ \"until\": \"done\",\r\n\"say\": \"<on>\" }"), time.Unix(1, 0)
		r.take(first)
		r.take(respelt, other)
		r.expect("a", IDConflict)
		r.open("done")
		answer := r.expect("a", "ok")[0]

		for _, r := range []*rig{r, r.afterPowerCut(0).start()} {
			r.gate.SetPolicy(tools.Policy{})
			r.take(other, respelt)
			if again := r.expect("a", IDConflict, "ok")[1]; again.text != answer.text || !answer.durable || again.durable {
				t.Errorf("the reply was %s, and then %s", answer, again)
			}
		}
		r.expectEffects("<on>")
	})
}

func TestACommandWithNoIDIsNotRunAgainWhenRedelivered(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		message := func(packet uint16, again bool, say string) Command {
			c := r.command("", "pump", work{Say: say})
			c.Packet, c.Redelivered = packet, again
			return c
		}
		r.take(message(7, false, "on"), message(7, true, "on"), message(0, false, "on"), message(0, false, "on"))
		r.expectEffects("on on on")
		r = r.afterPowerCut(0).start()
		r.take(message(7, true, "on"))
		r.expectEffects("")
		r.take(message(8, true, "on"), message(7, true, "off"), message(7, false, "on"))
		r.expectEffects("on off on")
	})
}

func leaveUnfinished(r *rig) {
	r.send("asking", "valve", work{Board: "uno", Say: "open"})
	r.send("running", "burn", work{Board: "uno", Say: "flash", Until: "never", Data: strings.Repeat("x", 10_000)})
	r.send("on", "pump", work{Board: "uno", Say: "on"})
	r.send("off", "pump", work{Board: "uno", Say: "off"})
}

func TestAfterAPowerCutQueuedCommandsRunAndAStartedOneIsInterrupted(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		leaveUnfinished(r)
		if _, bytes := r.stored(bodyBucket); bytes > 1000 {
			t.Errorf("%d bytes of requests are kept, though the large one has started", bytes)
		}
		r = r.afterPowerCut(0).start()
		r.expectEffects("on off")
		expectText(t, r.expect("running", tools.Interrupted)[0].text, "journal", "workflow resumes")
		leaveUnfinished(r)
		r.expect("running", tools.Interrupted)
		r.open("approve asking")
		r.expect("asking", "ok")
		r.expectEffects("on off open")
	})
}

func TestCommandsFromAnOlderCopyOfTheStateAreNotRun(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		leaveUnfinished(r)
		r = r.afterPowerCut(1).start()
		for _, id := range []string{"asking", "running", "on", "off"} {
			expectText(t, r.expect(id, tools.Interrupted)[0].text, "put back")
		}
		r.expectEffects("")
	})
}

func TestAStoredCommandIsJudgedAgainWhenItRuns(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		leaveUnfinished(r)
		r = r.afterPowerCut(0)
		r.gate.SetPolicy(tools.Policy{})
		r.start().expect("on", tools.Denied)
		r.expectEffects("")
	})
}

func TestAStopKeepsQueuedCommandsForTheNextStart(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		leaveUnfinished(r)
		r.send("read", "look", work{Until: "never"})
		r.stop()
		r.expect("read", tools.Cancelled)
		r.expect("running", tools.Interrupted, tools.Interrupted) // one for the outbox, one for now
		r.expect("asking")
		r.expect("on")
		r.send("late", "pump", work{})
		r.expectAcked(5)

		r = r.afterPowerCut(0).start()
		r.expectEffects("on off")
		r.open("approve asking")
		r.expectEffects("on off open")
	})
}

func TestAStopWhileAStartIsBeingStoredLeavesTheCommandQueued(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.send("a", "valve", work{Say: "open"})
		resume := r.disk.stall()
		r.open("approve a")
		synctest.Wait()
		go r.stop()
		synctest.Wait()
		r.send("b", "save", work{Say: "write", Path: "x"})
		r.send("read", "look", work{})
		r.expect("read", tools.Unavailable)
		resume()
		r.expectEffects("")
		r = r.afterPowerCut(0).start()
		r.expectEffects("write")
		r.open("approve a")
		r.expectEffects("write open")
	})
}

func TestAFullDiskRefusesNewWorkStillAnswersAndRecovers(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		running := r.command("running", "pump", work{Say: "on", Until: "done"})
		r.take(running, r.command("queued", "pump", work{Say: "off"}))
		r.disk.full.Store(true)
		r.send("new", "save", work{Say: "write"})
		expectText(t, r.expect("new", tools.Unavailable)[0].text, "no space left", "not run")
		r.open("done")
		time.Sleep(time.Hour)
		r.take(running)
		r.expect("running", "ok", "ok")
		r.expectEffects("on")
		r.expectAcked(4)
		r.afterPowerCut(0).start().expect("running", tools.Interrupted)

		r.disk.full.Store(false)
		time.Sleep(storeRetry)
		if !r.expect("running", "ok")[0].durable {
			t.Error("the answer did not reach the outbox")
		}
		r.send("new", "save", work{Say: "write"})
		r.expectEffects("on off write")
	})
}

func TestACommandThatWaitsForTheDiskIsJudgedAgain(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.take(r.command("running", "pump", work{Until: "done"}), r.command("queued", "pump", work{Say: "off"}))
		r.disk.tight.Store(true)
		r.open("done")
		r.expect("running", "ok")
		r.gate.SetPolicy(tools.Policy{})
		r.disk.tight.Store(false)
		time.Sleep(storeRetry)
		r.expect("queued", tools.Denied)
		r.expectEffects("")
	})
}

func TestADiskThatHasUsedItsReserveStartsNothing(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.take(r.command("running", "pump", work{Say: "on", Until: "done"}), r.command("queued", "pump", work{Say: "off"}))
		r.disk.tight.Store(true)
		r.open("done")
		r.send("new", "save", work{Say: "write"})
		r.expect("new", tools.Unavailable)
		r.expectEffects("on")
		r.disk.tight.Store(false)
		time.Sleep(storeRetry)
		r.expectEffects("on off")
	})
}

func TestBusyIsNeverStored(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		for range 2 {
			r.send("leased", "pump", work{Say: "try", Fail: "busy"})
			r.send("partly", "shell", work{Say: "part", Fail: "busy"})
		}
		r.expect("leased", tools.Busy, tools.Busy)
		r.expect("partly", tools.Failed, tools.Failed)
		r.expectEffects("try part try")
	})
}

func TestTheLedgerIsBoundedAndLargeRepliesCostNoIDs(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		old := func(i int) Command { return r.command(fmt.Sprint("old", i), "pump", work{Say: "old"}) }
		testenv.Must(t, r.disk.Update(func(tx *bolt.Tx) (err error) {
			for i := 1; i <= keptIDs && err == nil; i++ {
				e := &entry{number: uint64(i)}
				err = e.write(tx, record{ID: old(i).ID, Digest: digest(old(i)), State: answered}, tools.Reply{ID: old(i).ID, OK: true})
			}
			return err
		}))
		r = r.afterPowerCut(0).start()
		for i := range 60 {
			r.send(fmt.Sprint(i), "pump", work{Pad: 200 << 10})
		}
		records, _ := r.stored(recordBucket)
		if _, bytes := r.stored(bodyBucket); records > keptIDs+1 || bytes > keptReplyBytes+201<<10 {
			t.Errorf("%d records and %d bytes of replies are kept", records, bytes)
		}
		r.take(old(61))
		expectText(t, r.expect("old61", "ok")[0].text, "no longer kept")
		r.expectEffects("")
		r.take(old(1))
		r.expectEffects("old")
	})
}

func TestADamagedRecordCostsOnlyItself(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		leaveUnfinished(r)
		testenv.Must(t, r.disk.Update(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(recordBucket)).Put((&entry{number: 3}).key(), []byte("{"))
		}))
		r.afterPowerCut(0).start().expectEffects("off")
	})
}

// The power goes before each commit in turn, with everything resent afterwards.
func TestAPowerCutAtAnyCommitRepeatsNoEffect(t *testing.T) {
	for seed := range uint64(40) {
		inBubble(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			var all []Command
			for i := range 8 {
				all = append(all, r.command(fmt.Sprint(i), "pump", work{Say: fmt.Sprint(i), Board: fmt.Sprint(random.IntN(2))}))
			}
			commits := make(chan struct{})
			r.disk.stalled.Store(&commits)
			r.take(all...)
			for range seed % 16 { // there are 15 at least
				commits <- struct{}{}
				synctest.Wait()
			}
			before, next := strings.Join(r.effects, ""), r.afterPowerCut(0).start()
			close(commits)
			next.take(all...)
			for _, c := range all {
				replies := next.replies[c.ID]
				if len(replies) == 0 {
					t.Fatalf("seed %d: %s has no answer", seed, c.ID)
				}
				if runs := strings.Count(before+strings.Join(next.effects, ""), c.ID); runs > 1 || runs == 0 && replies[0].OK {
					t.Errorf("seed %d: %s ran %d times, and got %s", seed, c.ID, runs, replies)
				}
			}
		})
	}
}

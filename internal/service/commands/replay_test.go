package commands

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const ann, bob = "ann:AAAAAAAA", "bob:BBBBBBBB"

// trust gives these keys every right, as a reload of the config would.
func (r *rig) trust(required bool, keys ...string) *rig {
	rules := tools.Rules{Allow: []string{"*"}, Ask: []string{"valve"}}
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: rules}, Keys: map[string]tools.Rules{}}
	trust := signature.Trust{Required: required, Keys: map[signature.Public]string{}}
	for _, key := range keys {
		policy.Keys[key], trust.Keys[signature.Public(key)] = rules, key
	}
	r.gate.SetPolicy(policy)
	r.SetTrust(trust)
	return r
}

func withKeys(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newRig(t, filepath.Join(t.TempDir(), "db"), 0).trust(false, ann, bob).start())
	})
}

func (r *rig) restarted(epoch uint64) *rig {
	time.Sleep(time.Second)
	return r.afterPowerCut(epoch).trust(false, ann, bob).start()
}

func signed(key string, c Command) Command {
	time.Sleep(time.Millisecond)
	c.Key, c.Signed, c.Expires = key, time.Now(), time.Now().Add(time.Hour)
	return c
}

func cancelOfA() Command {
	return Command{Request: tools.Request{ID: "c"}, Cancel: "a", Safe: func() {}}
}

func TestASignedChangeRunsOnceHoweverItComesAgain(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		first := signed(ann, r.command("a", "pump", work{Say: "secret", Until: "go"}))
		r.take(first, signed(ann, first), first)
		r.open("go")
		expectText(t, r.expect("a", "ok")[0].text, `"key":"`+ann+`"`)
		r.expectEffects("secret")
		r = r.restarted(0)
		r.take(first)
		expectText(t, r.expect("a", "ok")[0].text, "secret")
		time.Sleep(2 * time.Hour)
		r.take(first)
		if late := r.expect("a", "ok")[0].text; strings.Contains(late, "secret") {
			t.Errorf("an expired signature fetched %s", late)
		}
		r.expectEffects("")
	})
}

func TestASignedReadRunsOnceForEachSignatureAndWritesNothing(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		synctest.Wait()
		updates, read := r.disk.updates.Load(), signed(ann, r.command("a", "look", work{}))
		for _, c := range []Command{read, read, signed(ann, read)} {
			r.take(c)
		}
		r.expect("a", "ok", tools.Busy, "ok")
		for i := range maxSpent + 1 {
			r.take(signed(ann, r.command(fmt.Sprint(i), "look", work{})))
		}
		r.take(read)
		r.expect("a", tools.Busy)
		if held, written := len(r.signers[ann].spent), r.disk.updates.Load()-updates; held > maxSpent || written > 0 {
			t.Errorf("%d signatures are held, after %d commits", held, written)
		}
	})
}

func TestARestartDoesNotReviveASignedRead(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		read := signed(ann, r.command("a", "look", work{Say: "read"}))
		r.take(read)
		r.expectEffects("read")

		r = r.restarted(0)
		r.unsettled.Store(true)
		r.take(read)
		r.unsettled.Store(false)
		time.Sleep(1500 * time.Millisecond)
		expectText(t, r.expect("a", tools.Expired)[0].text, "sign it again", `"now":"2000-01-01T00:00:02.001Z"`)
		r.expectEffects("")
		r.take(signed(ann, read))
		r.expectEffects("read")
	})
}

func TestOnlyANewSignatureRunsWhatWasNotRun(t *testing.T) {
	for name, refuse := range map[string]func(*rig, Command){
		"denied": func(r *rig, c Command) { r.trust(false).take(c); r.expect("a", tools.Denied); r.trust(false, ann) },
		"busy":   func(r *rig, c Command) { r.take(c); r.expect("a", tools.Busy) },
		"not stored": func(r *rig, c Command) {
			r.disk.full.Store(true)
			r.take(c)
			r.expect("a", tools.Unavailable)
			r.disk.full.Store(false)
			r.send("other", "save", work{})
		},
		"overtaken by its cancel": func(r *rig, _ Command) { r.take(signed(ann, cancelOfA())); r.expect("c", tools.NotFound) },
	} {
		t.Run(name, func(t *testing.T) {
			withKeys(t, func(_ *testing.T, r *rig) {
				c := signed(ann, r.command("a", "pump", work{}))
				if name == "busy" {
					c.Args = []byte(`{"fail":"busy"}`)
				}
				refuse(r, c)
				c.Args = []byte(`{"say":"ran"}`)
				for _, r = range []*rig{r, r.restarted(0)} {
					r.take(c)
					r.expect("a", tools.Busy)
					r.expectEffects("")
				}
				r.take(signed(ann, c))
				r.expectEffects("ran")
			})
		})
	}
}

func TestAReplayedCancelEndsNothing(t *testing.T) {
	withKeys(t, func(_ *testing.T, r *rig) {
		cancel := signed(ann, cancelOfA())
		r.take(cancel)
		r = r.restarted(0)
		r.take(signed(ann, r.command("a", "pump", work{Until: "go"})), cancel)
		r.expect("c", tools.Busy)
		r.open("go")
		r.expect("a", "ok")
	})
}

func TestNobodyElseCanTouchASignedCommand(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		r.send("a", "save", work{Say: "squatter"})
		r.expect("a", "ok")
		own := r.command("a", "pump", work{Say: "ann", Until: "go"})
		r.take(signed(ann, own))
		r.take(own, signed(bob, r.command("a", "look", work{})))
		r.expect("", IDConflict)
		expectText(t, r.expect("a", "ok")[0].text, bob)
		r.take(cancelOfA(), signed(bob, cancelOfA()))
		for _, who := range []tools.Principal{{Origin: tools.MQTT}, {Origin: tools.MQTT, Key: bob}, {Origin: tools.MQTT, Key: ann, Also: "mqtt"}} {
			for _, id := range []string{"a", ann + "/a"} {
				r.gate.Call(t.Context(), who, tools.Request{Tool: "command_cancel", Args: []byte(`{"id":"` + id + `"}`)})
			}
			if listed := r.gate.Call(t.Context(), who, tools.Request{Tool: "command_list"}); !listed.OK || strings.Contains(string(listed.Result), ann) {
				t.Errorf("%+v saw %s", who, listed.Result)
			}
		}
		r.expect("a")
		r.expectEffects("squatter ann")
		expectText(t, r.local("command_cancel", `{"id":"a"}`), `"was":"running"`)
		r.expect("a", tools.Cancelled)
	})
}

func TestAReloadReachesTheCommandsThatWait(t *testing.T) {
	withKeys(t, func(_ *testing.T, r *rig) {
		r.take(signed(bob, r.command("first", "pump", work{Board: "uno", Until: "go"})))
		r.take(signed(ann, r.command("queued", "pump", work{Board: "uno", Say: "ann"})), r.command("unsigned", "pump", work{Board: "uno", Say: "nobody"}),
			signed(bob, r.command("kept", "pump", work{Board: "uno", Say: "bob"})))
		r.take(signed(ann, r.command("asks", "valve", work{Board: "mega", Say: "asks"})))
		r.take(signed(bob, r.command("ahead", "pump", work{Board: "mega", Until: "go"})))
		r.open("approve asks") // so it has passed the gate, and waits for its board
		synctest.Wait()
		r.trust(true, bob).open("go")
		for _, id := range []string{"queued", "unsigned", "asks"} {
			r.expect(id, tools.Denied)
		}
		r.expectEffects("bob")
	})
}

func TestAStateThatWasRestoredOrLostRunsNoEarlierSignature(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		synctest.Wait()
		copied := testenv.Read(t, r.disk.path)
		c := signed(ann, r.command("a", "pump", work{Say: "ran"}))
		ahead := signed(ann, r.command("b", "pump", work{Say: "ran"}))
		ahead.Signed = ahead.Signed.Add(clockLead)
		time.Sleep(time.Second)

		lost := newRig(t, filepath.Join(t.TempDir(), "db"), 0).trust(false, ann).start()
		lost.take(c)
		lost.expect("a", tools.Interrupted)

		restored := newRig(t, testenv.Write(t, t.TempDir(), "db", copied), 7).trust(false, ann).start()
		restored.take(c, ahead)
		restored.expect("a", tools.Interrupted)
		restored.expect("b", tools.Interrupted)
		time.Sleep(clockLead)
		whileOff := signed(ann, r.command("new", "pump", work{Say: "new"}))
		restored = restored.restarted(7)
		restored.take(whileOff)
		restored.expectEffects("new")
	})
}

func TestASignatureAgainstAWrongClock(t *testing.T) {
	withKeys(t, func(t *testing.T, r *rig) {
		early := signed(ann, r.command("early", "pump", work{Say: "early"}))
		early.Signed, early.Expires = early.Signed.AddDate(1, 0, 0), early.Expires.AddDate(1, 0, 0)
		r.take(early)
		expectText(t, r.expect("early", signature.Bad)[0].text, `"now":"2000-`)

		r.unsettled.Store(true)
		r.take(early, signed(ann, r.command("a", "pump", work{Say: "a"})))
		r.expectEffects("")
		r.unsettled.Store(false)
		time.Sleep(time.Second)
		r.expect("early", signature.Bad)
		r.expectEffects("a")
	})
}

// Each bubble's clock starts at the same moment, so the second is stepped back.
func TestAClockThatIsSteppedBackRevivesNothing(t *testing.T) {
	var withheld Command
	var state []byte
	withKeys(t, func(t *testing.T, r *rig) {
		withheld = signed(ann, r.command("old", "pump", work{Say: "old"}))
		time.Sleep(48 * time.Hour)
		r.take(signed(ann, r.command("new", "pump", work{})))
		state = testenv.Read(t, r.disk.path)
	})
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, testenv.Write(t, t.TempDir(), "db", state), 0).trust(false, ann).start()
		r.take(withheld)
		r.expect("old", tools.Expired)
	})
}

func TestAFirstStartWithTheClockAheadBarsCommandsOnlyBriefly(t *testing.T) {
	withKeys(t, func(_ *testing.T, r *rig) {
		r.locked(func() { r.fence.Since = time.Now().AddDate(10, 0, 0) })
		r.take(signed(ann, r.command("a", "pump", work{Say: "a"})))
		time.Sleep(clockLead)
		r.take(signed(ann, r.command("b", "pump", work{Say: "b"})))
		r.expectEffects("b")
	})
}

func TestAnIDThatIsForgottenCannotBeReplayed(t *testing.T) {
	withKeys(t, func(_ *testing.T, r *rig) {
		first := signed(ann, r.command("a", "pump", work{Say: "ran"}))
		r.take(first)
		withheld := signed(ann, first)
		flood := func(key string) {
			r.locked(func() {
				for i := range keptIDs + 1 {
					r.add(&entry{number: r.last + 1, record: record{ID: fmt.Sprint(i), Key: key, Signed: withheld.Signed.Add(time.Duration(i)), State: answered}})
				}
			})
			r.send("next"+key[:min(len(key), 3)], "save", work{})
		}
		flood("")
		flood(bob)
		r.take(first)
		r.expect("a", "ok", "ok")
		flood(ann)
		r = r.restarted(0)
		r.take(first, withheld, signed(ann, r.command("b", "pump", work{Say: "b"})))
		r.expect("a", tools.Busy, tools.Busy)
		r.expectEffects("b")
	})
}

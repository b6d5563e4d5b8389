package approvals

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestOneApprovalIsUsedOnce(t *testing.T) {
	scenario(t, func(r *rig) {
		var note string
		first := r.pump(tools.WithProgress(r.ctx, func(p tools.Progress) { note = p.Note }), remote(), "a1", "")
		if !strings.Contains(note, r.newest().ID) {
			r.t.Errorf("the caller was told %q", note)
		}
		second := r.ask("a1")
		r.want(r.answer("approve"), "")
		r.want(<-second, "")
		r.want(r.answer("approve"), "")
		r.want(r.answer("deny"), tools.Failed)
		r.wantHistory(1, "pending pending approved")
		r.restart(0)
		r.want(<-first, tools.Cancelled)
		if kept := r.newest(); kept.State != used || kept.Answer.By != "ann" || kept.Answer.Via != tools.CLI {
			r.t.Errorf("the record is %+v", kept)
		}
		r.ask("a1")
		r.wantHistory(1, "pending pending approved")
	})
}

func TestTheSameCallFindsItsAnswerAfterARestart(t *testing.T) {
	for answer, code := range map[string]tools.Code{"approve": "", "deny": tools.Denied} {
		scenario(t, func(r *rig) {
			r.ask("a1")
			r.restart(time.Minute)
			r.ask("a1")
			r.restart(time.Minute)
			r.wantHistory(0, "pending")
			r.want(r.answer(answer), "")
			r.reboot(time.Minute, new(time.Duration))
			for _, other := range []chan tools.Reply{r.ask("a2"), r.pump(r.ctx, remote(), "a1", "more"), r.pump(r.ctx, tools.Principal{Origin: tools.MQTT, Model: true}, "a1", "")} {
				if len(other) > 0 {
					r.t.Fatalf("another call took the answer: %+v", <-other)
				}
			}
			r.want(<-r.ask("a1"), code)
			if again := r.ask("a1"); len(again) > 0 {
				r.t.Error("the answer was used twice")
			}
		})
	}
}

func TestExpiryHoldsAcrossRestartsAndClockSteps(t *testing.T) {
	const day = 24 * time.Hour
	for name, meanwhile := range map[string]func(*rig){
		"restart":      func(r *rig) { r.restart(20 * time.Minute) },
		"step back":    func(r *rig) { r.setClock(new(-day)); r.restart(20 * time.Minute) },
		"step forward": func(r *rig) { r.setClock(new(day)); r.restart(20 * time.Minute) },
		"no clock":     func(r *rig) { r.setClock(nil); r.restart(20 * time.Minute) },
		"reboot":       func(r *rig) { r.reboot(20*time.Minute, new(time.Duration)) },
		"reboot, then a step back": func(r *rig) {
			r.reboot(20*time.Minute, new(time.Duration))
			r.newest()
			r.setClock(new(-15 * time.Minute))
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				began := time.Now()
				r.ask("a1")
				meanwhile(r)
				if r.want(<-r.ask("a1"), tools.Expired); time.Since(began) != time.Hour {
					r.t.Errorf("it expired after %v", time.Since(began))
				}
				r.want(r.answer("approve"), tools.Expired)
				r.wantHistory(0, "pending expired")
			})
		})
	}
}

func TestARequestThatExpiredMeanwhileGetsNoNewTime(t *testing.T) {
	scenario(t, func(r *rig) {
		r.ask("a1")
		r.restart(0)
		time.Sleep(time.Hour)
		r.wantHistory(0, "pending expired")
		r.restart(0)
		r.want(<-r.ask("a1"), tools.Expired)
		r.wantHistory(0, "pending expired")
	})
}

func TestAnApprovalOfUnknownAgeIsNotUsed(t *testing.T) {
	for name, test := range map[string]struct {
		off  time.Duration
		then func(*rig)
		want tools.Code
	}{
		"NTP shows a minute": {time.Minute, func(r *rig) { r.setClock(new(time.Duration)) }, ""},
		"NTP shows days":     {72 * time.Hour, func(r *rig) { r.setClock(new(time.Duration)) }, tools.Expired},
		"NTP never answers":  {time.Minute, func(*rig) {}, tools.Expired},
		"approved again":     {time.Minute, func(r *rig) { r.answer("approve") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) {
				r.ask("a1")
				r.restart(0)
				r.answer("approve")
				r.reboot(test.off, nil)
				reply := r.ask("a1")
				time.Sleep(10 * time.Minute)
				r.wantHistory(0, "pending approved")
				test.then(r)
				r.want(<-reply, test.want)
			})
		})
	}
}

func TestAnApprovalFromAnotherEpochIsNotUsed(t *testing.T) {
	scenario(t, func(r *rig) {
		r.ask("a1")
		r.restart(0)
		r.answer("approve")
		testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error { return store.Put(tx, "meta", []byte("epoch"), r.db.Epoch()+1) }))
		r.restart(0)
		r.ask("a1")
		r.wantHistory(0, "pending approved withdrawn pending")
	})
}

func TestACancelWithdrawsTheRequestEvenOnAFullDisk(t *testing.T) {
	scenario(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		reply := r.pump(ctx, remote(), "a1", "")
		r.diskFull.Store(true)
		r.want(<-r.ask("a2"), tools.Failed)
		r.want(r.answer("approve"), tools.Failed)
		cancel()
		r.want(<-reply, tools.Cancelled)
		r.diskFull.Store(false)
		r.want(r.answer("approve"), tools.Failed)
		r.restart(0)
		r.ask("a1")
		r.wantHistory(0, "pending withdrawn pending")
	})
}

func TestOnlyAPersonCanApprove(t *testing.T) {
	scenario(t, func(r *rig) {
		r.ask("a1")
		id := r.newest().ID
		others := []tools.Principal{
			remote(), {Origin: tools.MCP}, {Origin: tools.Config}, {Origin: tools.CLI, Model: true}, {Origin: tools.MQTT, Key: "signed"},
			person().And(remote()), person().And(tools.Principal{Origin: tools.Config}), {},
		}
		for _, rules := range []tools.Rules{{Allow: []string{"*", AnswerTool}}, {Ask: []string{"write"}}} {
			r.registry.SetPolicy(tools.Policy{Model: rules, Origins: map[tools.Origin]tools.Rules{tools.CLI: rules, tools.Config: rules, tools.MQTT: rules, tools.MCP: rules}})
			for _, who := range others {
				r.want(r.call(who, AnswerTool, `{"id": %q, "answer": "approve", "approved": true}`, id), tools.Denied)
			}
		}
		r.wantHistory(0, "pending")
		r.want(r.answer("deny"), "") // which a policy that asks does not hold up
	})
}

func TestACallerSeesOnlyItsOwnRequests(t *testing.T) {
	scenario(t, func(r *rig) {
		r.ask("a1")
		r.pump(r.ctx, person(), "", "private")
		r.want(r.call(remote(), "approval_show", `{"id": %q}`, r.newest().ID), tools.NotFound)
		if own, all := r.list(remote(), false), r.list(person(), false); len(own) != 1 || own[0].RequestID != "a1" || len(all) != 2 {
			r.t.Errorf("the lists are %+v and %+v", own, all)
		}
	})
}

func TestRequestsAreBounded(t *testing.T) {
	scenario(t, func(r *rig) {
		r.want(<-r.pump(r.ctx, remote(), "big", strings.Repeat("x", maxArgs)), tools.TooLarge)
		for round := range keepClosed/maxOpenPerOrigin + 2 {
			time.Sleep(2 * time.Hour)
			for i := range maxOpenPerOrigin {
				r.ask(fmt.Sprint(round, ".", i))
			}
		}
		r.want(<-r.ask("one-more"), tools.Busy)
		if reply := r.pump(r.ctx, person(), "", ""); len(reply) > 0 {
			r.t.Error("one origin's flood shut out another")
		}
		commits := r.db.Commits()
		if time.Sleep(time.Minute); r.db.Commits() != commits {
			r.t.Error("waiting wrote to the disk")
		}
		testenv.Must(r.t, r.db.View(func(tx *bolt.Tx) error {
			if kept := tx.Bucket([]byte(bucket)).Stats().KeyN; kept > keepClosed+maxOpenPerOrigin {
				return fmt.Errorf("%d records are kept", kept)
			}
			return nil
		}))
	})
}

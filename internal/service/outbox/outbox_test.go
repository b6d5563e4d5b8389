package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const day = 24 * time.Hour

func TestMessagesOutlastDaysOfflineAndARestartAndGoAtOnceInOrder(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.start().queue("mqtt:a 1", "mqtt:b x", "mqtt:a 2")
		r.PutLazy(message("mqtt:a 3"))
		r.queue("mqtt:a 4")
		r.reopen()
		r.start().queue("mqtt:a 5")
		commits := r.db.Commits()
		time.Sleep(5 * day)
		same(t, "commits while offline", r.db.Commits(), commits)
		same(t, "log", r.logged(), "")
		r.setOnline(true)
		same(t, "a", r.texts("a"), "1 2 3 4 5")
		same(t, "b", r.texts("b"), "x")
		if state := r.State("mqtt", "a"); state.Waiting != 0 || !state.Last.OK {
			t.Errorf("got %+v", state)
		}
		same(t, "commits for deliveries", r.db.Commits(), commits)
		time.Sleep(day)
		same(t, "stored", r.stored(), 0)
		same(t, "commits by the next day", r.db.Commits(), commits+1)
	})
}

func TestAMessageOfATransactionThatFailedIsNeverSent(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.start().setOnline(true)
		_ = r.db.Update(func(tx *bolt.Tx) error { return cmp.Or(r.Put(tx, message("mqtt:a no")), errors.New("undone")) })
		r.queue("mqtt:a yes")
		same(t, "got", r.texts("a"), "yes")
	})
}

func TestAStuckRecipientHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		setClock()
		var r *rig
		r = newRig(t, Quota{}, map[string]Channel{"slow": {parallel: 8, Send: func(ctx context.Context, m Message) error {
			if m.Recipient == "well" {
				return r.publish(ctx, m.Recipient, m.Payload)
			}
			select {
			case <-time.After(httpTimeout):
			case <-ctx.Done():
			}
			return errors.New("timed out")
		}}})
		for i := range 100 {
			r.queue(fmt.Sprint("slow:stuck", i, " x"))
		}
		r.start()
		time.Sleep(time.Hour)
		r.queue("slow:well 1", "slow:well 2")
		same(t, "got", r.texts("well"), "1 2")
	})
}

func TestThousandsOfRepliesGoSideBySideForAFewCommits(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.answer = func(context.Context, string, []byte) error { time.Sleep(time.Second); return nil }
		var replies []string
		for i := range 3200 {
			replies = append(replies, fmt.Sprint("reply:id", i, " ok"))
		}
		r.start().queue(replies...)
		commits := r.db.Commits()
		r.setOnline(true)
		time.Sleep(200 * time.Second)
		synctest.Wait()
		same(t, "delivered", len(locked(r, &r.got)), 3200)
		if used := r.db.Commits() - commits; used > 7 || r.stored() > maxUnsaved {
			t.Errorf("%d commits left %d stored", used, r.stored())
		}
		r.stop()
		same(t, "queues and ledgers", len(r.lanes[ReplyChannel].queues)+len(r.ledgers), 1)
	})
}

func TestLazyMessagesReachTheDiskOnlyIfUndelivered(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.start().setOnline(true)
		commits := r.db.Commits()
		everySecond := func(seconds int) {
			for range seconds {
				r.PutLazy(message("mqtt:soil 7"))
				time.Sleep(time.Second)
			}
			synctest.Wait()
		}
		everySecond(1800)
		same(t, "commits while online", r.db.Commits(), commits)
		r.setOnline(false)
		everySecond(600)
		if used := r.db.Commits() - commits; used > 10 || r.stored() < 540 || len(r.unsaved.changes) > 61 {
			t.Errorf("%d commits stored %d", used, r.stored())
		}
		r.stop()
		same(t, "stored at the stop", r.stored(), 600)
		r.PutLazy(message("mqtt:soil 8"))
		time.Sleep(time.Hour)
		same(t, "stored with no daemon", r.stored(), 601)
	})
}

func TestAChattyRecipientPushesOutOnlyItsOwnOldest(t *testing.T) {
	for name, quota := range map[string]Quota{"count": {Messages: 6}, "bytes": {Bytes: 1200}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, quota, func(t *testing.T, r *rig) {
				r.start().queue("mqtt:alarm fire", "mqtt:alarm flood")
				const sent = 1000
				for i := range sent {
					r.PutLazy(message(fmt.Sprint("mqtt:chatty ", i)))
					time.Sleep(5 * time.Minute)
				}
				r.reopen()
				state := r.State("mqtt", "chatty")
				same(t, "accounted for", state.Waiting+state.Dropped, sent)
				same(t, "stored", r.stored(), state.Waiting+2)
				r.start().setOnline(true)
				same(t, "alarms", r.texts("alarm"), "fire flood")
				if got := r.texts("chatty"); !strings.HasSuffix(got, "998 999") || len(got) > 40 {
					t.Errorf("chatty got %s", got)
				}
				reported := 0
				for _, event := range r.events {
					var count, own int
					_, err := fmt.Sscanf(event, `outbox_overflow {"count":%d,"recipients":{"mqtt:chatty":%d}}`, &count, &own)
					testenv.Must(t, err)
					reported += count
				}
				same(t, "reported", reported, state.Dropped)
				if len(r.events) > 32 {
					t.Errorf("%d events in three days", len(r.events))
				}
			})
		})
	}
}

func TestAFloodOfRepliesPushesOutNoAlarm(t *testing.T) {
	bubble(t, Quota{Messages: 10}, func(t *testing.T, r *rig) {
		r.queue("mqtt:alarm fire", "mqtt:alarm flood")
		for i := range 50 {
			r.reopen() // each by a command of its own
			r.queue(fmt.Sprint("reply:id", i, " ok"))
		}
		same(t, "stored", r.stored(), 11)
		r.reopen()
		r.start()
		synctest.Wait() // a reply that can go before the backlog is read is not dropped
		r.setOnline(true)
		same(t, "got", r.texts("alarm")+","+r.texts("id41")+","+r.texts("id42"), "fire flood,,ok")
		has(t, strings.Join(r.events, "\n"), `outbox_overflow {"count":42,"recipients":{"reply:*":42}}`)
	})
}

// hangUp breaks the connection, which comes back a little later.
func (r *rig) hangUp() error {
	r.setOnline(false)
	time.AfterFunc(2*time.Second, func() { r.setOnline(true) })
	return errors.New("connection lost")
}

func TestAMessageThatMakesTheBrokerHangUpBecomesADeadLetter(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		r.answer = func(_ context.Context, _ string, payload []byte) error {
			if strings.Contains(string(payload), "poison") {
				return r.hangUp()
			}
			if time.Sleep(time.Second); !locked(r, &r.online) {
				return errors.New("connection lost")
			}
			return nil
		}
		r.queue("mqtt:b 1", "mqtt:a poison", "mqtt:a after", "mqtt:b 2", "mqtt:c x")
		r.start().setOnline(true)
		time.Sleep(time.Hour)
		same(t, "got", r.texts("a")+","+r.texts("b")+","+r.texts("c"), "after,1 2,x")
		has(t, r.call("dead_letter_list", "{}"), `"count":1`, "poison", "hung up")
		has(t, strings.Join(locked(r, &r.events), "\n"), `outbox_dead_letter {"count":1,"recipients":{"mqtt:a":1}`)
	})
}

func TestANetworkThatKeepsDroppingMakesNoDeadLetter(t *testing.T) {
	bubble(t, Quota{}, func(t *testing.T, r *rig) {
		var mended atomic.Bool
		r.answer = func(context.Context, string, []byte) error {
			if mended.Load() {
				return nil
			}
			return errors.New("connection lost")
		}
		r.start().queue("mqtt:a 1", "mqtt:b 2")
		for range 2000 {
			r.setOnline(true)
			time.Sleep(5 * time.Second)
			r.setOnline(false)
			time.Sleep(time.Minute)
		}
		mended.Store(true)
		r.setOnline(true)
		time.Sleep(slowestRetry)
		same(t, "got", r.texts("a")+r.texts("b"), "12")
		same(t, "lines in the log", strings.Count(r.logged(), "\n"), 2)
	})
}

func TestATimeReadBeforeTheClockWasSetIsMended(t *testing.T) {
	testenv.File(t, "/proc/uptime", "linux-image")
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Quota{}, nil)
		r.start().setOnline(true)
		r.queue("mqtt:early x")
		synctest.Wait()
		r.setOnline(false)
		r.queue("mqtt:late x")
		r.PutLazy(Message{Channel: "mqtt", Recipient: "late", Payload: jsontext.Of(map[string]any{"time": time.Now()})})
		r.reopen()
		time.Sleep(time.Until(time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)))
		r.start().setOnline(true)
		synctest.Wait()
		has(t, r.got[0].payload, `"time":"2000-`, `"clock_unset":true`)
		has(t, r.got[1].payload, `"time":"2030-06-15`, "!clock_unset")
		has(t, r.got[2].payload, `"time":"2030-06-15`, "!2000")
	})
}

func TestNothingIsLostOrReorderedByRandomFailuresAndRestarts(t *testing.T) {
	for seed := range uint64(10) {
		bubble(t, Quota{}, func(t *testing.T, r *rig) {
			random, sends := rand.New(rand.NewPCG(seed, 1)), atomic.Int64{}
			r.answer = func(context.Context, string, []byte) error {
				n := sends.Add(1)
				if time.Sleep(time.Duration(n%5) * 300 * time.Millisecond); n%11 == 0 || !locked(r, &r.online) {
					return errors.New("connection lost")
				}
				return nil
			}
			want := map[string][]string{}
			r.start()
			for i := range 300 {
				to := fmt.Sprint("r", random.IntN(4))
				switch roll := random.IntN(20); {
				case roll == 0:
					r.reopen()
					r.start()
				case roll < 4:
					r.setOnline(roll > 1)
				case roll < 10:
					time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
				case roll < 15:
					r.PutLazy(message(fmt.Sprint("mqtt:", to, " ", i)))
					want[to] = append(want[to], fmt.Sprint(i))
				default:
					r.queue(fmt.Sprint("mqtt:", to, " ", i))
					want[to] = append(want[to], fmt.Sprint(i))
				}
			}
			r.setOnline(true)
			time.Sleep(time.Hour)
			for to, texts := range want {
				same(t, fmt.Sprint("seed ", seed, ", ", to), r.texts(to), strings.Join(texts, " "))
			}
			same(t, "stored", r.stored(), 0)
		})
	}
}

func FuzzWithFields(f *testing.F) {
	for _, seed := range []string{`{}`, ` { } `, `{"id":null}`, `{"a":"}"}` + "\r\n", `[]`, `null`} {
		f.Add(seed, "x\"\n")
	}
	f.Fuzz(func(t *testing.T, object, id string) {
		var before, after map[string]json.RawMessage
		if json.Unmarshal([]byte(object), &before) != nil || before == nil {
			return
		}
		testenv.Must(t, json.Unmarshal(withFields([]byte(object), field{"id", id}), &after))
		if before["id"] == nil {
			before["id"] = jsontext.Of(id)
		}
		same(t, "fields", string(jsontext.Of(after)), string(jsontext.Of(before)))
	})
}

func BenchmarkPutAndDeliver(b *testing.B) {
	r := newRig(b, Quota{}, nil).start()
	r.setOnline(true)
	for i := 0; b.Loop(); i++ {
		r.queue(fmt.Sprint("reply:id", i, " ok"))
	}
}

package events

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func openStore(t *testing.T) *store.Store {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testenv.Must(t, err)
	db.NoSync = true
	t.Cleanup(func() { db.Close() })
	return db
}

func TestEventsWaitForTheBrokerAndGoOutOnceInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, out := openStore(t), make(chan string, 10)
		var online atomic.Bool
		publish := func(_ context.Context, name string, payload []byte) error {
			if !online.Load() {
				return errors.New("offline")
			}
			out <- name + " " + string(payload)
			return nil
		}
		live := func(during func(*Log)) {
			ctx, stop := context.WithCancel(t.Context())
			log := New(db, nil)
			go log.Publish(ctx, publish)
			during(log)
			time.Sleep(time.Hour)
			stop()
			synctest.Wait()
		}
		live(func(log *Log) { log.Add("first", map[string]int{"n": 1}) })
		live(func(log *Log) {
			log.Add("second", struct{}{})
			time.Sleep(time.Hour)
			online.Store(true)
		})
		live(func(*Log) {})
		for _, want := range []string{
			`first {"id":1,"event":"first","time":"2000-01-01T00:00:00Z","details":{"n":1}}`,
			`second {"id":2,"event":"second","time":"2000-01-01T01:00:00Z","details":{}}`,
		} {
			if got := <-out; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		if len(out) > 0 {
			t.Errorf("sent again: %s", <-out)
		}
	})
}

func TestTheLogIsBoundedAndCanBeFiltered(t *testing.T) {
	log, gate := New(openStore(t), nil), tools.NewRegistry(tools.Options{})
	testenv.Must(t, gate.Add(log.Tools()...))
	log.Add("rare", struct{}{})
	for range maxOwn - 1 {
		log.Add("common", struct{}{})
	}
	log.Add("rare", map[string]string{"text": strings.Repeat("x", 1<<20)})
	listed := string(gate.Call(t.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: "event_list", Args: []byte(`{"event": "rare"}`)}).Result)
	if strings.Count(listed, `"rare"`) != 1 || !strings.Contains(listed, `"id":1001`) || len(listed) > 2*maxDetails {
		t.Errorf("got %d bytes: %.200s", len(listed), listed)
	}
}

func newGate(t *testing.T, log *Log) func(who tools.Origin, tool, args string) tools.Reply {
	gate := tools.NewRegistry(tools.Options{})
	testenv.Must(t, gate.Add(log.Tools()...))
	return func(who tools.Origin, tool, args string) tools.Reply {
		return gate.Call(t.Context(), tools.Principal{Origin: who}, tools.Request{Tool: tool, Args: []byte(args)})
	}
}

// collect publishes all that waits, and returns it.
func collect(t *testing.T, log *Log) (got []Event) {
	ctx, stop := context.WithCancel(t.Context())
	go log.Publish(ctx, func(_ context.Context, name string, payload []byte) error {
		var e Event
		if err := json.Unmarshal(payload, &e); err != nil || e.Name != name {
			t.Errorf("%s went out as %s", name, payload)
		}
		got = append(got, e)
		return nil
	})
	time.Sleep(time.Hour)
	stop()
	synctest.Wait()
	return got
}

func TestAPublishedEventCannotPassForEdgeclawsOwn(t *testing.T) {
	log := New(openStore(t), nil)
	call := newGate(t, log)
	var heard []Event
	stop := log.Subscribe(func(e Event) { heard = append(heard, e) })
	for args, want := range map[string]tools.Code{
		`{"event_type": "flash"}`:           tools.InvalidArgs,
		`{"event_type": "Board_Unplugged"}`: tools.InvalidArgs,
		`{"event_type": "approval_wanted"}`: tools.InvalidArgs,
		`{"event_type": "a/flash"}`:         tools.InvalidArgs,
		`{"event_type": "big", "payload": {"a": "` + strings.Repeat("x", maxPayload) + `"}}`: tools.TooLarge,
	} {
		if reply := call(tools.CLI, "event_publish", args); reply.OK || reply.Error.Code != want {
			t.Errorf("%.40s: got %+v, want %s", args, reply.Error, want)
		}
	}
	reply := call(tools.CLI, "rune@event-publish", `{"event_type": "door", "payload": {"by": null, "n": 9007199254740993}}`)
	stop()
	log.Add("unheard", struct{}{})
	if string(reply.Result) != `{"ok":true,"event_id":1}` || len(heard) != 1 || heard[0].By.Origin != tools.CLI ||
		!strings.Contains(string(heard[0].Details), `"n":9007199254740993`) {
		t.Errorf("got %s %v, and heard %+v", reply.Result, reply.Error, heard)
	}
}

func TestAFloodOfPublishedEventsPushesOutOnlyItsOwnAndIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := New(openStore(t), nil)
		call := newGate(t, log)
		log.Add("flash", struct{}{})
		for range maxOthers + 7 {
			call(tools.CLI, "event_publish", `{"event_type": "noise"}`)
		}
		log.Add("board_unplugged", struct{}{})
		got := collect(t, log)
		if len(got) != maxOthers+3 || got[0].Name != "flash" || got[maxOthers+1].Name != "board_unplugged" ||
			!slices.IsSortedFunc(got, func(a, b Event) int { return cmp.Compare(a.ID, b.ID) }) {
			t.Fatalf("got %d events, from %+v", len(got), got[0])
		}
		if last := got[len(got)-1]; last.Name != "events_lost" || string(last.Details) != `{"own":0,"published":7}` {
			t.Errorf("the last is %s %s", last.Name, last.Details)
		}
		for range maxOwn + 2 {
			log.Add("flash", struct{}{})
		}
		if got = collect(t, log); len(got) != maxOwn+1 || string(got[maxOwn].Details) != `{"own":2,"published":0}` {
			t.Errorf("then %d events, to %s", len(got), got[len(got)-1].Details)
		}
	})
}

func TestAnEventOfATransactionThatFailedNeverHappened(t *testing.T) {
	db := openStore(t)
	log := New(db, nil)
	defer log.Subscribe(func(e Event) { t.Errorf("heard %+v", e) })()
	_ = db.Update(func(tx *bolt.Tx) error { return cmp.Or(log.AddTx(tx, "flash", struct{}{}), errors.New("no")) })
	if listed := newGate(t, log)(tools.CLI, "event_list", "{}").Result; string(listed) != `{"events":[]}` {
		t.Errorf("got %s", listed)
	}
}

func TestIDsAreNotUsedAgainAfterARestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, backup := filepath.Join(t.TempDir(), "db"), filepath.Join(t.TempDir(), "backup")
		var ids []uint64
		live := func() {
			db, err := store.Open(path)
			testenv.Must(t, err)
			defer db.Close()
			log := New(db, nil)
			log.Add("flash", struct{}{})
			newGate(t, log)(tools.CLI, "event_publish", `{"event_type": "door"}`)
			for _, e := range collect(t, log) {
				if ids = append(ids, e.ID); e.Name == "events_lost" {
					t.Errorf("the jump in ids was reported as a loss: %s", e.Details)
				}
			}
			if len(ids) == 2 {
				_, err = db.Backup(t.Context(), backup, false)
				testenv.Must(t, err)
			}
		}
		live()
		live()
		_, err := store.Restore(t.Context(), path, backup)
		testenv.Must(t, err)
		live()
		if len(ids) != 6 || !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) != 6 {
			t.Errorf("got %v", ids)
		}
	})
}

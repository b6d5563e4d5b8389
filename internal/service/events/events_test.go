package events

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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
	for range maxEvents - 1 {
		log.Add("common", struct{}{})
	}
	log.Add("rare", map[string]string{"text": strings.Repeat("x", 1<<20)})
	listed := string(gate.Call(t.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: "event_list", Args: []byte(`{"event": "rare"}`)}).Result)
	if strings.Count(listed, `"rare"`) != 1 || !strings.Contains(listed, `"id":1001`) || len(listed) > 2*maxDetails {
		t.Errorf("got %d bytes: %.200s", len(listed), listed)
	}
}

package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type daemon struct {
	*Keeper
	t      *testing.T
	ended  chan error
	cancel func()
}

func start(t *testing.T, path string) daemon {
	db, err := store.OpenWith(path, store.Options{Recover: true})
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	d := daemon{New(Options{Store: db, Events: events.New(db, nil)}), t, make(chan error, 1), cancel}
	go func() { d.ended <- d.Run(ctx); close(d.ended) }()
	t.Cleanup(d.stop)
	synctest.Wait()
	return d
}

func (d daemon) stop() {
	d.cancel()
	testenv.Must(d.t, <-d.ended)
	testenv.Must(d.t, d.Store.Close())
}

func (d daemon) change() {
	testenv.Must(d.t, d.Store.Update(func(tx *bolt.Tx) error { _, err := store.Append(tx, "log", 1, 9); return err }))
}

// after waits, and then wants the snapshots with these numbers.
func (d daemon) after(wait time.Duration, want string) {
	d.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	var got []string
	for _, snapshot := range d.Store.Snapshots() {
		got = append(got, snapshot.Path[strings.LastIndex(snapshot.Path, "-")+1:])
	}
	if fmt.Sprint(got) != want {
		d.t.Errorf("after %v there are %v, want %s", wait, got, want)
	}
}

func (d daemon) call(who tools.Principal, tool, args string) tools.Reply {
	all := tools.Rules{Allow: []string{"*"}}
	registry := tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: all, tools.MCP: all}, Model: all}})
	testenv.Must(d.t, registry.Add(slices.Concat(d.Tools(), d.Events.Tools())...))
	return registry.Call(d.t.Context(), who, tools.Request{Tool: tool, Args: []byte(args)})
}

func inBubble(t *testing.T, test func(t *testing.T, path string)) {
	synctest.Test(t, func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "edgeclaw.db")) })
}

const day = 24 * time.Hour

func TestSnapshotsFollowChangesAndNothingElse(t *testing.T) {
	inBubble(t, func(t *testing.T, path string) {
		d := start(t, path)
		d.after(30*day, "[]")
		d.change()
		d.after(time.Minute, "[1]")
		d.change()
		d.after(6*time.Hour-time.Second, "[1]")
		d.after(time.Second, "[2 1]")
		d.after(30*day, "[2 1]")
		d.change()
		d.after(time.Minute, "[3 2]")
		d.stop()
		d = start(t, path)
		if d.after(30*day, "[3 2]"); d.Store.Commits() > 0 {
			t.Errorf("an idle run made %d commits", d.Store.Commits())
		}
	})
}

// Each bubble starts at the same instant, as a Pi with no clock does.
func TestHostThatRestartsOftenWithNoClockGetsSnapshots(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edgeclaw.db")
	for _, want := range []string{"[1]", "[2 1]", "[3 2]"} {
		synctest.Test(t, func(t *testing.T) {
			d := start(t, path)
			d.change()
			d.after(2*time.Minute, want)
		})
	}
}

func TestDamagedStateReplacesNoSnapshotAndIsAnnouncedOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, path string) {
		d := start(t, path)
		d.change()
		d.after(time.Minute, "[1]")
		testenv.Must(t, d.Store.Update(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("log")).Put([]byte("rotten"), []byte(`{"text":"`+strings.Repeat("\x00", 50)+`"}`))
		}))
		d.after(day, "[1]")
		if err := <-d.ended; !errors.Is(err, store.ErrDamaged) {
			t.Errorf("it ended with %v", err)
		}
		for range 2 {
			d.stop()
			d = start(t, path)
		}
		cli := tools.Principal{Origin: tools.CLI}
		if got := string(d.call(cli, "event_list", "").Result); strings.Count(got, `"state_lost"`) != 1 || !strings.Contains(got, "rotten") {
			t.Errorf("the events are %s", got)
		}
		for _, trouble := range []int{1, 0} {
			var status Status
			testenv.Must(t, json.Unmarshal(d.call(tools.Principal{Origin: tools.MQTT}, "state_status", "").Result, &status))
			if len(status.Trouble) != trouble || len(status.SetAside) != 1 || !slices.ContainsFunc(status.Buckets, func(b Bucket) bool { return b.Name == "log" && b.Records == 1 }) {
				t.Errorf("the status is %+v", status)
			}
			d.call(cli, "state_dismiss", "")
		}
	})
}

func TestNoPolicyOpensTheStateToOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, path string) {
		d, cli := start(t, path), tools.Principal{Origin: tools.CLI}
		file := fmt.Sprintf(`{"path":%q}`, path+".copy")
		for tool, args := range map[string]string{"state_backup": file, "state_export": file, "state_check": "", "state_compact": "", "state_dismiss": ""} {
			for _, who := range []tools.Principal{
				{Origin: tools.MQTT}, {Origin: tools.MCP}, {Origin: tools.Config}, {Origin: tools.CLI, Model: true}, cli.And(tools.Principal{Origin: tools.MQTT}),
			} {
				if reply := d.call(who, tool, args); reply.OK || reply.Error.Code != tools.Denied {
					t.Errorf("%s by %+v gave %+v", tool, who, reply)
				}
			}
		}
		if _, err := os.Stat(path + ".copy"); err == nil || !d.call(cli, "state_backup", file).OK {
			t.Error("a copy was made for another, or not for the CLI")
		}
	})
}

func TestOthersAreRefusedBeforeAnyQuestionOrRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := tools.NewRegistry(tools.Options{})
		testenv.Must(t, registry.Add(start(t, filepath.Join(t.TempDir(), "db")).Tools()...))
		if err := registry.Check(tools.Principal{Origin: tools.Config}, tools.Request{Tool: "state_compact"}); err == nil || tools.AsError(err).Code != tools.Denied {
			t.Errorf("got %v", err)
		}
	})
}

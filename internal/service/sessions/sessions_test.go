package sessions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type rig struct {
	*Store
	t *testing.T
}

func newRig(t *testing.T) rig {
	db, err := store.Open(filepath.Join(t.TempDir(), "state.db"))
	testenv.Must(t, err)
	db.NoSync = true
	t.Cleanup(func() { db.Close() })
	return rig{New(db), t}
}

func from(origin tools.Origin) tools.Principal { return tools.Principal{Origin: origin} }

func (r rig) save(owner tools.Principal, name, text string) {
	r.t.Helper()
	testenv.Must(r.t, r.Save(owner, name, []byte(text)))
}

func (r rig) want(owner tools.Principal, name, text string) {
	r.t.Helper()
	if got, err := r.Load(owner, name); err != nil || string(got) != text || text == "" && got != nil {
		r.t.Errorf("%+v has %.40q, %v as %s, want %.40q", owner, got, err, name, text)
	}
}

func (r rig) call(who tools.Principal, tool, args string) tools.Reply {
	all := tools.Rules{Allow: []string{"*"}}
	registry := tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: all}}})
	testenv.Must(r.t, registry.Add(r.Tools()...))
	return registry.Call(r.t.Context(), who, tools.Request{Tool: tool, Args: json.RawMessage(args)})
}

func (r rig) names(who tools.Principal) string {
	var list listing
	testenv.Must(r.t, json.Unmarshal(r.call(who, "session_list", "{}").Result, &list))
	var names []string
	for _, session := range list.Sessions {
		names = append(names, session.Name)
	}
	return strings.Join(names, " ")
}

func TestEachPrincipalHasItsOwnSessionOfAName(t *testing.T) {
	r := newRig(t)
	owners := []tools.Principal{
		from(tools.CLI), from(tools.Config), from(tools.MQTT), {Origin: tools.MQTT, Key: "ann"}, {Origin: tools.CLI, Model: true},
		from(tools.CLI).And(from(tools.MQTT)), {Origin: tools.CLI, Only: "file_*"},
	}
	for i, owner := range owners {
		r.want(owner, "shed", "")
		r.save(owner, "shed", fmt.Sprint(i))
	}
	for i, owner := range owners {
		r.want(owner, "Shed", fmt.Sprint(i))
	}
	r.want(tools.Principal{Origin: tools.CLI, Key: "a-lease"}, "shed", "0")
	testenv.Must(t, r.Save(owners[0], "shed", nil))
	r.want(owners[0], "shed", "")
	r.want(owners[1], "shed", "1")
}

func TestAFullRoomDropsOnlyItsOwnLeastRecentlyUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where the clock stands still
		r, host, remote := newRig(t), from(tools.CLI), from(tools.MQTT)
		r.save(host, "mine", "kept")
		r.save(remote, "busy", "kept")
		for i := range roomSessions + 2 {
			r.save(tools.Principal{Origin: tools.MQTT, Key: fmt.Sprint(i)}, "flood", "x")
			r.save(host, fmt.Sprint("agent:", i), "x")
			r.save(tools.Principal{Origin: tools.CLI, Model: true}, fmt.Sprint(i), "x")
			r.save(remote, "busy", "kept")
		}
		r.want(host, "mine", "kept")
		r.want(remote, "busy", "kept")
		r.want(tools.Principal{Origin: tools.MQTT, Key: "2"}, "flood", "")
		r.want(tools.Principal{Origin: tools.MQTT, Key: "3"}, "flood", "x")
		testenv.Must(t, r.db.View(func(tx *bolt.Tx) error {
			for _, bucket := range []string{recordBucket, bodyBucket} {
				if held := tx.Bucket([]byte(bucket)).Stats().KeyN; held != 1+2*roomSessions {
					t.Errorf("%s holds %d", bucket, held)
				}
			}
			return nil
		}))
	})
}

func TestARoomIsBoundedInBytes(t *testing.T) {
	r, remote, large := newRig(t), from(tools.MQTT), strings.Repeat("x", maxBytes)
	for _, name := range strings.Fields("a b c d e") {
		r.save(remote, name, large)
	}
	if err := r.Save(remote, "e", bytes.Repeat([]byte("y"), maxBytes+1)); err == nil || tools.AsError(err).Code != tools.TooLarge {
		t.Errorf("a session past the limit gave %v", err)
	}
	r.want(remote, "e", large)
	if got := r.names(remote); got != "e d c b" {
		t.Errorf("the room holds %s", got)
	}
}

func TestTheKeysOfStoredSessionsStayAsTheyAre(t *testing.T) {
	owner := tools.Principal{Origin: tools.MQTT, Key: "ann", Model: true, Also: "cli", Only: "a"}
	if key := string(identify(owner, "Shed").key()); key != `[{"origin":"mqtt","key":"ann","model":true,"also":"cli","only":"a"},"shed"]` {
		t.Errorf("the key is %s", key)
	}
}

func TestReadingWritesNothing(t *testing.T) {
	r := newRig(t)
	r.save(from(tools.CLI), "a", "x")
	before := r.db.Commits()
	r.want(from(tools.CLI), "a", "x")
	if r.names(from(tools.CLI)) != "a" || r.db.Commits() != before {
		t.Errorf("%d commits", r.db.Commits()-before)
	}
}

func TestACallerListsAndForgetsItsOwnAndTheHostAll(t *testing.T) {
	r, host, remote, ann := newRig(t), from(tools.CLI), from(tools.MQTT), tools.Principal{Origin: tools.MQTT, Key: "ann"}
	r.save(host, "host", "x")
	r.save(remote, "remote", "x")
	r.save(ann, "ann", "x")
	for who, want := range map[tools.Principal]string{
		host: "ann remote host", remote: "remote", ann: "ann", {Origin: tools.CLI, Model: true}: "", host.And(remote): "",
	} {
		if got := r.names(who); got != want {
			t.Errorf("%+v sees %q, want %q", who, got, want)
		}
	}
	for _, step := range []struct {
		who  tools.Principal
		args string
		code tools.Code
		left string
	}{
		{host, `{}`, tools.InvalidArgs, "ann remote host"},
		{host, `{"name": "host", "all": true}`, tools.InvalidArgs, "ann remote host"},
		{remote, `{"name": "host", "origin": "cli"}`, tools.NotFound, "ann remote host"},
		{remote, `{"name": "ann"}`, tools.NotFound, "ann remote host"},
		{host, `{"name": "ann"}`, tools.NotFound, "ann remote host"},
		{tools.Principal{Origin: tools.CLI, Model: true}, `{"all": true}`, "", "ann remote host"},
		{remote, `{"all": true}`, "", "ann host"},
		{host, `{"name": "ANN", "origin": "mqtt"}`, "", "host"},
		{host, `{"session": "host"}`, "", ""},
	} {
		reply := r.call(step.who, "session_forget", step.args)
		if left := r.names(host); reply.OK != (step.code == "") || !reply.OK && reply.Error.Code != step.code || left != step.left {
			t.Errorf("%+v got %+v and left %q", step, reply.Error, left)
		}
	}
	r.want(host, "host", "")
}

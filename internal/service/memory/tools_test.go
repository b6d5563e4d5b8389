package memory

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (r *rig) value(who tools.Principal, key string) string {
	return string(result[recalled](r, who, "memory_recall", object{"key": key}).Value)
}

func TestAValueComesBackAsItWent(t *testing.T) {
	r := newRig(t, Embedding{})
	for _, value := range []string{`"<a> & b\r\n"`, `"42"`, `42`, `12345678901234567890`, `false`, `null`, `""`, `[1,"two"]`, `{"pin":"A0"}`, `"{\"a\":1}"`} {
		result[stored](r, user, "rune@memory-store", object{"key": "Thing", "value": json.RawMessage(value)})
		if got := result[recalled](r, user, "rune__memory-recall", object{"key": " thing"}); string(got.Value) != value || !got.Found {
			t.Errorf("%s came back as %s", value, jsontext.Of(got))
		}
	}
	result[stored](r, user, "memory_store", object{"key": "wiring", "content": object{"probe": "line\nA0"}, "category": "Daily"})
	if got := r.finds("a0", "lexical", "wiring"); got.Memories[0].Category != "daily" || !strings.Contains(got.Note, "[memory.embedding]") {
		t.Errorf("got %s", jsontext.Of(got))
	}
	if got := result[recalled](r, user, "memory_recall", object{"key": "probe_wiring"}); got.Found || string(got.Value) != "null" || !slices.Equal(got.Similar, []string{"wiring"}) {
		t.Errorf("a missing key gave %s", jsontext.Of(got))
	}
	if got := result[recalled](r, user, "memory_recall", object{"key": "guess", "query": "probe"}); got.Count != 1 {
		t.Errorf("a missing key with a query gave %s", jsontext.Of(got))
	}
}

func TestBadArgumentsAreRefusedAndLoseNothing(t *testing.T) {
	r, long := newRig(t, Embedding{}), strings.Repeat("x", maxValue+1)
	r.remember("k", "kept")
	r.refuses(user, "memory_store", object{"key": "k", "value": long}, tools.TooLarge, "the limit is 16384")
	r.refuses(user, "memory_store", object{"key": "k", "value": " "}, tools.InvalidArgs, "empty")
	r.refuses(user, "memory_store", object{"key": "k"}, tools.InvalidArgs, "missing")
	r.refuses(user, "memory_store", object{"key": long, "value": "v"}, tools.TooLarge, "the key")
	r.refuses(user, "memory_store", object{"key": "a\nb", "value": "v"}, tools.InvalidArgs, "one line")
	r.refuses(user, "memory_store", object{"key": " ", "value": "v"}, tools.InvalidArgs, "one line")
	r.refuses(user, "memory_recall", object{}, tools.InvalidArgs, `"query" or "key"`)
	r.refuses(user, "memory_recall", object{"query": long}, tools.TooLarge, "the query")
	r.refuses(user, "memory_recall", object{"query": "k", "limit": 51}, tools.InvalidArgs, "limit")
	r.refuses(user, "memory_forget", object{"contains": " "}, tools.InvalidArgs, "either")
	r.refuses(user, "memory_forget", object{"key": "k", "contains": "kept"}, tools.InvalidArgs, "either")
	r.refuses(user, "memory_reindex", object{}, tools.Unavailable, "no embedding model")
	if got := r.value(user, "k"); got != `"kept"` {
		t.Errorf("got %s", got)
	}
}

func TestAPhraseMustNameOneMemory(t *testing.T) {
	r := newRig(t, Embedding{})
	r.remember("pump", "The relay is on\r\nGPIO17")
	r.remember("fan", "The relay is on GPIO18")
	r.refuses(user, "memory_forget", object{"contains": "relay"}, tools.InvalidArgs, `"fan", "pump"`)
	r.refuses(user, "memory_store", object{"key": "new", "value": "v", "replaces": "relay"}, tools.InvalidArgs, "several")
	if got := result[stored](r, user, "memory_store", object{"key": "water", "value": "relay moved to GPIO4", "replaces": "ON gpio17"}); len(got.Replaced) != 1 || got.Replaced[0].Key != "pump" {
		t.Errorf("got %s", jsontext.Of(got))
	}
	if got := result[stored](r, user, "memory_store", object{"key": "lamp", "value": "off", "replaces": "candle"}); !strings.Contains(got.Note, "no memory contains") {
		t.Errorf("got %s", jsontext.Of(got))
	}
	for _, want := range []bool{true, false} {
		if got := result[forgotten](r, user, "memory_forget", object{"contains": "gpio18"}); got.Forgotten != want {
			t.Errorf("got %+v, want %v", got, want)
		}
	}
	if got := result[listed](r, user, "rune@memory-list", nil); !slices.Equal(got.Keys, []string{"lamp", "water"}) || got.Count != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestListPagesThroughACategory(t *testing.T) {
	r := newRig(t, Embedding{})
	for i, key := range strings.Fields("A b C d E f G h I") {
		result[stored](r, user, "memory_store", object{"key": key, "value": "v", "category": []string{"daily", ""}[i%2]})
	}
	var pages []string
	for page := (listed{Next: " "}); page.Next != ""; pages = append(pages, strings.Join(page.Keys, "")) {
		page = result[listed](r, user, "memory_list", object{"category": "DAILY", "limit": 2, "after": page.Next})
	}
	if !slices.Equal(pages, []string{"AC", "EG", "I"}) {
		t.Errorf("got %q", pages)
	}
}

func TestWhoMayChangeWhoseMemory(t *testing.T) {
	callers := []struct {
		who       tools.Principal
		from, may string // may has an x for each caller whose memories it may change
	}{
		{user, "user", "xxxxxxxx"},
		{tools.Principal{Origin: tools.Config}, "user", "xxxxxxxx"},
		{tools.Principal{Origin: tools.CLI, Key: "a-lease", Model: true}, "model", "..x.x..."},
		{remote, "mqtt", "...xxx.."},
		{remote.And(model), "model for mqtt", "....x..."},
		{user.And(remote), "mqtt", "...xxx.."},
		{tools.Principal{Origin: tools.MQTT, Key: "ann"}, "mqtt:ann", "......x."},
		{tools.Principal{Origin: tools.MCP}, "mcp", ".......x"},
	}
	r := newRig(t, Embedding{})
	for i, maker := range callers {
		for j, caller := range callers {
			for way := range 4 {
				key := fmt.Sprintf("<%d %d %d>", i, j, way)
				result[stored](r, maker.who, "memory_store", object{"key": key, "value": key})
				reply := r.call(caller.who, []string{"memory_store", "memory_forget"}[way/2],
					[]object{{"key": key, "value": "new"}, {"key": key + "'", "value": "new", "replaces": key}, {"key": key}, {"contains": key}}[way])
				after := result[recalled](r, user, "memory_recall", object{"key": key})
				kept := string(after.Value) == string(jsontext.Of(key)) && after.From == maker.from
				if may := caller.may[i] == 'x'; reply.OK != may || kept == may || !may && reply.Error.Code != tools.Denied {
					t.Errorf("%+v on a memory from %+v, way %d: %s, leaving %s", caller.who, maker.who, way, jsontext.Of(reply), jsontext.Of(after))
				}
				for _, key := range []string{key, key + "'"} {
					result[forgotten](r, user, "memory_forget", object{"key": key})
				}
			}
		}
	}
}

func TestAPrivateMemoryIsKeptFromRemoteCallers(t *testing.T) {
	r := newRig(t, (&thesaurus{dimensions: 256}).as("m"))
	result[stored](r, user, "memory_store", object{"key": "gate", "value": "the code is 1234", "category": "Private"})
	r.remember("gate", "the code is 4711")
	for _, who := range []tools.Principal{user, model, remote, remote.And(model), user.And(remote)} {
		for tool, calls := range map[string][]object{"memory_list": {nil}, "memory_recall": {{"key": "GATE"}, {"key": "code"}, {"query": "code"}}} {
			for _, args := range calls {
				if got := r.call(who, tool, args); !got.OK || strings.Contains(string(got.Result), `"gate"`) != who.Origin.Local() {
					t.Errorf("%+v: %s %v gave %s", who, tool, args, jsontext.Of(got))
				}
			}
		}
	}
	if got := result[forgotten](r, remote, "memory_forget", object{"contains": "4711"}); got != (forgotten{}) {
		t.Errorf("a guess at its text gave %+v", got)
	}
	r.refuses(remote, "memory_reindex", nil, tools.Denied, "host's user")
}

func TestWhatReplacesAPrivateMemoryIsPrivate(t *testing.T) {
	r := newRig(t, Embedding{})
	r.remember("gate", "it is green")
	result[stored](r, user, "memory_store", object{"key": "old", "value": "the code is 1234", "category": "private"})
	result[stored](r, user, "memory_store", object{"key": "gate", "value": "the code is 4711", "replaces": "1234"})
	if got := result[recalled](r, remote, "memory_recall", object{"key": "gate"}); got.Found {
		t.Errorf("a remote caller read %s", got.Value)
	}
}

func TestAFullMemoryRefusesAndKeepsRoomForTheUser(t *testing.T) {
	quota := Quota{Memories: 400, Bytes: 1 << 20}
	for _, step := range []totals{{Memories: quota.Memories / 4, Terms: quota.Memories}, {Bytes: quota.Bytes / 4}} {
		r := newRig(t, Embedding{})
		r.SetQuota(quota)
		fill := func(quarters int) {
			testenv.Must(t, r.store.Update(func(tx *bolt.Tx) error { return addToTotals(tx, quarters, step) }))
		}
		result[stored](r, model, "memory_store", object{"key": "mine", "value": "longer"})
		fill(3)
		r.refuses(model, "memory_store", object{"key": "more", "value": "v"}, tools.TooLarge, "full")
		r.remember("more", "v")
		fill(1)
		r.refuses(user, "memory_store", object{"key": "still more", "value": "v"}, tools.TooLarge, "full")
		result[stored](r, model, "memory_store", object{"key": "mine", "value": "short"})
		r.refuses(model, "memory_store", object{"key": "extra", "value": "v"}, tools.TooLarge, "full")
		r.finds("short", "lexical", "mine")
		r.finds("extra", "lexical")
	}
}

func TestTheLimitCountsTheIndex(t *testing.T) {
	r, text := newRig(t, Embedding{}), ""
	for i := range 2000 {
		text += fmt.Sprint(i, " ")
	}
	testenv.Must(t, r.store.Update(func(tx *bolt.Tx) error { return addToTotals(tx, 1, totals{Bytes: r.quota.Load().Bytes - 2*len(text)}) }))
	r.refuses(user, "memory_store", object{"key": "k", "value": text}, tools.TooLarge, "full")
	r.remember("k", strings.Repeat("v ", len(text)/2))
}

func TestARecordThatWasSetAsideLeavesNoGhost(t *testing.T) {
	r := newRig(t, (&thesaurus{dimensions: 256}).as("m"))
	r.remember("pet", "dog")
	result[progress](r, user, "memory_reindex", nil)
	testenv.Must(t, r.store.Update(func(tx *bolt.Tx) error { return store.Delete(tx, recordBucket, []byte("pet")) }))
	r.remember("pet", "cat")
	r.finds("dog", "hybrid")
	r.finds("cat", "hybrid", "pet")
}

func TestTheCoreSchemasAreSmall(t *testing.T) {
	size := 0
	for _, info := range newRig(t, Embedding{}).registry.List() {
		if info.Name == "memory_store" || info.Name == "memory_recall" {
			size += len(info.Parameters) + len(info.Description)
		}
	}
	if size == 0 || size > 450 {
		t.Errorf("they take %d bytes", size)
	}
}

package knowledge

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// rig calls the tools as who, through a gate whose policy allows everything.
type rig struct {
	t        testing.TB
	db       *store.Store
	registry *tools.Registry
	who      tools.Principal
}

func newRig(t testing.TB) rig {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"))
	testenv.Must(t, err)
	db.NoSync = true
	t.Cleanup(func() { db.Close() })
	registry := tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"*"}}}}})
	testenv.Must(t, registry.Add(Tools(db)...))
	return rig{t, db, registry, tools.Principal{Origin: tools.CLI}}
}

func (r rig) remote() rig { r.who.Origin = tools.MQTT; return r }
func (r rig) model() rig  { r.who.Model = true; return r }

// want makes a call, written as a tool's name and key=value words with + for a space.
// The reply must have each part, or lack it if it starts with "!", and be a success
// unless a part is an error's code.
func (r rig) want(line string, parts ...any) json.RawMessage {
	r.t.Helper()
	words, args := strings.Split(line, " "), map[string]string{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		args[name] = strings.ReplaceAll(value, "+", " ")
	}
	raw, _ := json.Marshal(args)
	reply := r.registry.Call(r.t.Context(), r.who, tools.Request{Tool: words[0], Args: raw})
	text, fails := string(reply.Result), false
	if !reply.OK {
		text = fmt.Sprint(reply.Error.Code, " ", reply.Error.Message, " ", reply.Error.Hint)
	}
	for _, part := range parts {
		_, isCode := part.(tools.Code)
		fails = fails || isCode
		if wanted, lacks := strings.CutPrefix(fmt.Sprint(part), "!"); strings.Contains(text, wanted) == lacks {
			r.t.Fatalf("%.100s: got %.1000s, want %s", line, text, part)
		}
	}
	if reply.OK == fails {
		r.t.Fatalf("%.100s: got %.1000s", line, text)
	}
	return reply.Result
}

// fill adds records in one transaction, which is quicker than a call for each.
func (r rig) fill(things, links int, note string) {
	testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error {
		for i := range max(things, links) {
			n, err := store.NextID(tx, entities().bucket)
			testenv.Must(r.t, err)
			f := facts{header: header{ID: fmt.Sprint("f", n), Number: n, Maker: r.who}, Properties: fmt.Appendf(nil, `{"note":%q}`, note)}
			if i < things {
				testenv.Must(r.t, entities().put(tx, &entity{f, fmt.Sprint("valve ", n), "part"}))
			}
			if i < links {
				testenv.Must(r.t, relations().put(tx, &relation{f, end{Ref: f.ID}, "feeds", end{Ref: "bed"}, 1}))
			}
		}
		return nil
	}))
}

func TestEndsAreIDsOrNames(t *testing.T) {
	r := newRig(t)
	r.want(`knowledge_add_entity name=Pump entity_type=device id=P1 properties={"serial":12345678901234567891,"at":{"room":"Süd+<1>"}}`, "12345678901234567891")
	r.want("knowledge_add_entity name=other entity_type=x id=p1", `"name":"Pump"`, `"existed":true`)
	r.want("rune@knowledge-add-entity name=\ufeffuno\r\n entity_type=board", `"id":"e2c","name":"uno"`, `"properties":{}`)
	r.want("knowledge_add_relation source=UNO relation=drives target=p1 id=a", `"source_entity":{"id":"e2c"`, `"confidence":1`)
	r.want("knowledge_add_relation source=x relation=y target=z id=A", `"relation":"drives"`, `"existed":true`)
	r.want("rune__knowledge-add-relation source=pump relation=fills target=tank confidence=0", `"confidence":0`, "!target_entity")
	r.want("knowledge_add_entity name=Tank entity_type=vessel id=later")
	for args, count := range map[string]int{
		"query=": 5, "query=PUM": 3, "query=süd+<": 3, "query=67891": 3, "query=vessel": 2, "query=driv": 1, `query="`: 0,
		"source=e2c": 1, "target=PUMP": 1, "target=pum": 0, "target=later": 1, "relation=Fills source=p1": 1, "relation=fills source=uno": 0,
		"query=pump relation=fills": 2,
	} {
		r.want("rune@knowledge-query "+args, fmt.Sprintf(`"count":%d,"total":%[1]d`, count))
	}
	r.want("knowledge_add_entity name=pump entity_type=job")
	r.want("knowledge_add_relation source=pump relation=a target=b", tools.InvalidArgs, "2 entities", "P1 (device)")
	r.want("knowledge_add_relation source=+ relation=a target=b", tools.InvalidArgs, `"source" is empty`)
	r.want("knowledge_add_entity name=a entity_type=b id=a/b", tools.InvalidArgs, "not a valid name")
	r.want("knowledge_query relation=fills", `"source_entity":{"id":"P1"`)
}

func TestSayingItAgainAmendsIt(t *testing.T) {
	r := newRig(t)
	r.want(`knowledge_add_entity name=pump entity_type=device properties={"volts":12,"pin":"D7"}`)
	r.want("knowledge_add_relation source=pump relation=in target=shed confidence=0.5")
	commits := r.db.Commits()
	r.remote().want(`knowledge_add_entity name=PUMP entity_type=Device properties={"volts":12}`, `"id":"e1b"`, `"existed":true`)
	r.remote().want("knowledge_add_relation source=e1b relation=IN target=Shed", `"id":"r1b"`, `"confidence":0.5`)
	r.remote().want(`knowledge_add_entity name=pump entity_type=device properties={"volts":230}`, tools.Denied)
	r.remote().want("knowledge_add_relation source=pump relation=in target=shed confidence=0", tools.Denied)
	if r.want("knowledge_query", `"total":2`); r.db.Commits() != commits {
		t.Error("a call that changed nothing made a commit")
	}
	r.model().want(`knowledge_add_entity name=pump entity_type=device properties={"pin":null,"amps":2}`)
	r.want("knowledge_add_relation source=pump relation=in target=shed confidence=0.9")
	r.want(`knowledge_add_entity name=pump entity_type=device properties={"a":"`+strings.Repeat("x", maxProperties)+`"}`, tools.TooLarge)
	r.want("knowledge_query query=pump", `"properties":{"amps":2,"volts":12}`, `"confidence":0.9`, `"total":2`)
}

func TestRemoval(t *testing.T) {
	r := newRig(t)
	r.remote().want("knowledge_add_entity name=pump entity_type=device id=1", `"from":"mqtt"`)
	r.want("knowledge_add_relation source=pump relation=in target=shed id=1")
	r.want("knowledge_add_relation source=uno relation=in target=shed")
	r.want("knowledge_remove id=1", tools.InvalidArgs, "kind=entity")
	r.want("knowledge_remove id=shed", tools.NotFound)
	r.model().want("knowledge_remove name=pump", tools.Denied)
	r.remote().want("knowledge_remove name=pump", tools.Denied) // the host's relation would go with it
	r.want("knowledge_remove id=1 kind=entity", `["1","1"]`)
	r.want("knowledge_query", `"total":1`, "uno")
	r.want("knowledge_remove id=R2C", `["r2c"]`)
	r.want("knowledge_add_relation source=a relation=b target=c", `"id":"r3d"`)
}

func TestAFullStoreRefusesAndLosesNothing(t *testing.T) {
	r, limit := newRig(t), entities().limit
	r.remote().fill(limit/2, 0, "")
	r.remote().want("knowledge_add_entity name=a entity_type=b", tools.TooLarge, "remote")
	r.fill(limit/2, 0, "")
	r.want("knowledge_add_entity name=a entity_type=b", tools.TooLarge, "knowledge_remove")
	r.want("knowledge_remove id=f7")
	r.want("knowledge_add_entity name=valve entity_type=b")
	r.want("knowledge_query query=valve+1 limit=1", `"name":"valve 1"`, `"next_offset":1`)
}

func TestPagesHoldEveryRecordOnce(t *testing.T) {
	r := newRig(t)
	r.fill(40, 90, strings.Repeat("x", 2000))
	seen, shown := map[string]bool{}, 0
	for offset, more := 0, true; more; more = offset != 0 {
		var page struct {
			Entities, Relations []struct{ ID, Name string }
			Next                int `json:"next_offset"`
		}
		testenv.Must(t, json.Unmarshal(r.want(fmt.Sprint("knowledge_query offset=", offset), "!clipped"), &page))
		for _, record := range append(page.Entities, page.Relations...) {
			seen[record.ID+record.Name] = true
			shown++
		}
		offset = page.Next
	}
	if len(seen) != 130 || shown != 130 {
		t.Errorf("the pages held %d records, %d of them different", shown, len(seen))
	}
}

func TestSuperseding(t *testing.T) {
	r := newRig(t)
	r.want("decision_log node_type=Goal title=first confidence=0", `"id":"d1b"`, `"confidence":0`)
	r.remote().want("decision_log node_type=goal title=a parent_id=d1b edge_type=supersedes", tools.Denied)
	r.model().want("decision_log node_type=goal title=second parent_id=D1B edge_type=supersedes")
	r.want("decision_log node_type=goal title=a parent_id=d1b edge_type=supersedes", tools.InvalidArgs, "d2c")
	r.want("decision_log node_type=goal title=third parent_id=d2c edge_type=supersedes")
	r.want("decision_query query_type=active_goals", `"total":1`, "third")
	r.want("decision_query query_type=search search_term=FIRS", `"status":"superseded"`, `"superseded_by":"d2c"`)
	r.model().want("decision_remove id=d2c", tools.Denied)
	r.want("decision_remove id=d2c")
	r.want("decision_query query_type=active_goals", `"total":1`, "third")
	r.want("decision_remove id=d3d")
	r.want("decision_query query_type=active_goals", `"total":1`, "first")

	r.want("decision_log node_type=goal title=a parent_id=d2c", tools.NotFound)
	r.want("decision_log node_type=goal title=a edge_type=chosen", tools.InvalidArgs, "parent_id")
	r.want("decision_log node_type=goal title=+", tools.InvalidArgs, "empty")
	r.want("decision_log node_type=goal title=a edge_type=leads_to", `"id":"d4e"`)
}

func (r rig) backdate(ids string, to time.Time) {
	testenv.Must(r.t, r.db.Update(func(tx *bolt.Tx) error {
		log, err := loadLog(tx)
		for _, n := range log {
			if strings.Contains(ids, n.ID) {
				n.Created = clock.Reading{Time: to}
				testenv.Must(r.t, decisions().put(tx, n))
			}
		}
		return err
	}))
}

func TestPulse(t *testing.T) {
	r := newRig(t)
	r.want("decision_query query_type=pulse", `"active_goals":0`, `"nodes":[]`)
	r.want("decision_log node_type=goal title=unset+clock")
	r.backdate("d1b", time.Unix(60, 0))
	for _, entry := range []string{
		"goal title=water", "goal title=frost", "decision title=drip parent_id=d2c edge_type=chosen confidence=49",
		"option title=bucket parent_id=d2c edge_type=rejected confidence=10", "observation title=cold parent_id=d3d edge_type=blocks confidence=50",
	} {
		r.want("decision_log node_type=" + entry)
	}
	r.want("decision_query query_type=pulse", `"active_goals":3,"recent_decisions":2,"coverage_gaps":3,"low_confidence":1,"stale":0`, "!bucket")
	r.backdate("d2c d3d d4e d5f d6g", time.Now().Add(-staleAfter-time.Minute))
	r.want("decision_log node_type=action title=lay+pipe parent_id=d4e edge_type=requires")
	r.want("decision_query query_type=pulse", `"recent_decisions":0,"coverage_gaps":2,"low_confidence":1,"stale":1`, `["coverage_gap","stale"]`, "!water")
	r.want("decision_log node_type=outcome title=wet parent_id=d2c edge_type=supersedes")
	r.want("decision_log node_type=revisit title=heater parent_id=d3d edge_type=enables")
	r.want("decision_query query_type=pulse", `"active_goals":2`, `"stale":0`)
	r.want("decision_query query_type=recent_decisions limit=1", "bucket", `"status":"rejected"`, `"next_offset":1`)
	r.want("decision_query query_type=recent_decisions offset=1", "drip", "!next_offset")
	r.want("decision_query query_type=search search_term=d3d", `"total":3`, "frost", "cold", "heater")
}

func FuzzAPropertyIsFoundByItsText(f *testing.F) {
	for _, seed := range []string{`say "hi"`, "C:\\pump", "two\r\nlines", "a  <b>", "ΟΔΟΣ", "\u2028x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		stored, err := merge(nil, properties{"notes": []any{text}})
		if err != nil {
			t.Skip(err)
		}
		if again, _ := merge(stored, nil); string(again) != string(stored) || !describes(fold(plaintext.OneLine(text)), stored) {
			t.Errorf("%q was stored as %s, and is not found or comes back as %s", text, stored, again)
		}
	})
}

func BenchmarkQueryOnAFullGraph(b *testing.B) {
	r := newRig(b)
	r.fill(entities().limit, relations().limit, strings.Repeat("x", 100))
	for b.Loop() {
		r.want("knowledge_query query=valve+1999", `"total":2`)
	}
}

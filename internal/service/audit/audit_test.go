package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func openStore(t *testing.T) *store.Store {
	db, err := store.Open(filepath.Join(t.TempDir(), "edgeclaw.db"))
	if err != nil {
		t.Fatal(err)
	}
	db.NoSync = true
	t.Cleanup(func() { db.Close() })
	return db
}

func gate(t *testing.T, log *Log, more ...*tools.Tool) *tools.Registry {
	registry := tools.NewRegistry(tools.Options{Auditor: log})
	if err := registry.Add(append(log.Tools(), more...)...); err != nil {
		t.Fatal(err)
	}
	return registry
}

func list(t *testing.T, log *Log, origin tools.Origin, args string) string {
	t.Helper()
	reply := gate(t, log).Call(t.Context(), tools.Principal{Origin: origin}, tools.Request{Tool: "audit_list", Args: []byte(args)})
	if !reply.OK {
		t.Fatal(reply.Error)
	}
	return string(reply.Result)
}

func records(t *testing.T, log *Log, origin tools.Origin, args string) []record {
	t.Helper()
	var result listing
	if err := json.Unmarshal([]byte(list(t, log, origin, args)), &result); err != nil {
		t.Fatal(err)
	}
	return result.Records
}

func begin(t *testing.T, log *Log, id string, origin tools.Origin, tool string) func(*tools.Error) {
	t.Helper()
	end, err := log.Begin(tools.Action{RequestID: id, Principal: tools.Principal{Origin: origin}, Tool: tool, Args: []byte("{}")})
	if err != nil {
		t.Fatal(err)
	}
	return end
}

func TestRecordIsStoredBeforeTheCallAndCompletedAfter(t *testing.T) {
	const start = `{"records":[{"time":"2000-01-01T00:00:00Z","request_id":"a1","principal":{"origin":"cli","model":true},` +
		`"tool":"note","args":{"text":"a > b"},"needs":["write"],"outcome":`
	for want, failure := range map[string]error{
		`"ok","duration_ms":1500}]}`: nil,
		`"failed","error":{"code":"busy","message":"in use"},"duration_ms":1500}]}`: tools.Errorf(tools.Busy, "in use").WithDetails("output"),
	} {
		synctest.Test(t, func(t *testing.T) {
			type args struct {
				Text string `json:"text"`
			}
			log := New(openStore(t))
			note := tools.New(tools.Spec[args]{Name: "note", Risk: []tools.Class{tools.Write}}, func(context.Context, args) (args, error) {
				time.Sleep(1500 * time.Millisecond)
				return args{}, failure
			})
			go gate(t, log, note).Call(t.Context(), tools.Principal{Origin: tools.CLI, Model: true},
				tools.Request{ID: "a1", Tool: "note", Args: []byte(`{"text":"a > b"}`)})
			for _, outcome := range []string{`"running"}]}`, want} {
				time.Sleep(time.Second)
				if got := list(t, log, tools.CLI, ""); got != start+outcome {
					t.Errorf("got  %s\nwant %s", got, start+outcome)
				}
			}
		})
	}
}

func TestUnfinishedCallIsInterruptedAfterARestart(t *testing.T) {
	db := openStore(t)
	begin(t, New(db), "old", tools.CLI, "flash")
	restarted := New(db)
	begin(t, restarted, "new", tools.CLI, "flash")
	if got := records(t, restarted, tools.CLI, ""); len(got) != 2 || got[0].Outcome != running || got[1].Outcome != interrupted {
		t.Errorf("got %+v", got)
	}
}

func TestListing(t *testing.T) {
	log := New(openStore(t))
	if got := list(t, log, tools.CLI, ""); got != `{"records":[]}` {
		t.Errorf("an empty log gives %s", got)
	}
	begin(t, log, "1", tools.MQTT, "flash")
	begin(t, log, "2", tools.MQTT, "shell")
	begin(t, log, "3", tools.CLI, "flash")
	begin(t, log, "4", tools.Config, "shell")
	for _, test := range []struct {
		name       string
		origin     tools.Origin
		args, want string
	}{
		{"newest first", tools.CLI, ``, "4321"},
		{"limit", tools.Config, `{"limit":2}`, "43"},
		{"one tool", tools.CLI, `{"tool":"Flash"}`, "31"},
		{"a remote origin sees its own", tools.MQTT, ``, "21"},
		{"the limit counts what is shown", tools.MQTT, `{"limit":1,"tool":"flash"}`, "1"},
		{"and not another's", tools.MCP, ``, ""},
	} {
		got := ""
		for _, entry := range records(t, log, test.origin, test.args) {
			got += entry.RequestID
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
	if shown := gate(t, log).ForModel(tools.Principal{Origin: tools.CLI}); len(shown) > 0 {
		t.Errorf("the model is shown %+v", shown)
	}
}

func TestRecordIsSmallWhateverTheCall(t *testing.T) {
	log, long := New(openStore(t)), strings.Repeat("é", 50000)
	end, err := log.Begin(tools.Action{RequestID: long, Tool: "file_write", Args: []byte(`{"content":"` + long + `","path":"a.txt"}`)})
	if err != nil {
		t.Fatal(err)
	}
	end(tools.Errorf(tools.Failed, "x%s", long))
	if got := list(t, log, tools.CLI, ""); len(got) > 2000 || !strings.Contains(got, `"path":"a.txt"`) || !strings.Contains(got, `"clipped":true`) {
		t.Errorf("got %d bytes: %.2000s", len(got), got)
	}
}

func TestOldestRecordMakesWayAndStaysGone(t *testing.T) {
	log := New(openStore(t))
	endFirst := begin(t, log, "first", tools.CLI, "slow")
	for range maxRecords - 1 {
		begin(t, log, "", tools.CLI, "quick")
	}
	if len(records(t, log, tools.CLI, `{"tool":"slow"}`)) != 1 {
		t.Error("it went too early")
	}
	begin(t, log, "", tools.CLI, "quick")
	endFirst(nil)
	if got := records(t, log, tools.CLI, `{"tool":"slow"}`); len(got) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestOutcomeSharesACommitAndIsSeenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openStore(t)
		log := New(db)
		for range 10 {
			begin(t, log, "", tools.CLI, "quick")(nil)
		}
		if got := records(t, log, tools.CLI, "")[0]; got.Outcome != succeeded || db.Commits() != 10 {
			t.Errorf("got %+v after %d commits", got, db.Commits())
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if got := records(t, New(db), tools.CLI, "")[0]; got.Outcome != succeeded || len(log.ended) > 0 {
			t.Errorf("a second later the disk has %+v, and memory %v", got, log.ended)
		}
	})
}

func TestStoreThatFails(t *testing.T) {
	db := openStore(t)
	log := New(db)
	end := begin(t, log, "1", tools.CLI, "flash")
	db.Close()
	end(nil)
	if _, err := log.Begin(tools.Action{}); err == nil {
		t.Error("a call began with no record")
	}
}

func TestWorkflowsPushOutOnlyEachOtherAndKeepTheirPlace(t *testing.T) {
	log := New(openStore(t))
	begin(t, log, "flash", tools.CLI, "flash")
	for range maxRecords {
		begin(t, log, "", tools.MQTT, workflowTool)
	}
	begin(t, log, "step", tools.MQTT, "pump")
	begin(t, log, "next", tools.MQTT, workflowTool)(nil)
	got := records(t, log, tools.CLI, `{"limit":2000}`)
	if len(got) != maxWorkflows+2 || got[0].Outcome != succeeded || got[1].RequestID != "step" || got[maxWorkflows+1].RequestID != "flash" {
		t.Errorf("got %d records, from %+v to %+v", len(got), got[:2], got[len(got)-1])
	}
}

func TestAnExpectedCallSharesACommitAndNoOtherTakesItsRecord(t *testing.T) {
	db := openStore(t)
	log := New(db)
	expect := func(id string) (withdraw func()) {
		write, withdraw := log.Expect(tools.Action{RequestID: id, Principal: tools.Principal{Origin: tools.MQTT}, Tool: "pump", Args: []byte("{}")})
		if err := db.Update(write); err != nil {
			t.Fatal(err)
		}
		return withdraw
	}
	withdraw := expect("runs")
	begin(t, log, "runs", tools.MQTT, "pump")(nil)
	if withdraw(); db.Commits() != 1 {
		t.Errorf("it took %d commits", db.Commits())
	}
	withdraw = expect("cancelled")
	begin(t, log, "cancelled", tools.MQTT, "flash")
	withdraw()
	begin(t, log, "", tools.MQTT, "last")
	got := ""
	for _, r := range records(t, log, tools.CLI, "") {
		got += cmp.Or(r.RequestID, "-") + " " + r.Tool + " " + string(r.Outcome) + ", "
	}
	if got != "- last running, cancelled flash running, runs pump ok, " {
		t.Errorf("the log has %s", got)
	}
}

package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestTheHandshakeSettlesAVersion(t *testing.T) {
	for asked, agreed := range map[string]string{
		"2024-11-05": "2024-11-05", "2025-03-26": "2025-03-26", "2025-06-18": "2025-06-18", "2025-11-25": "2025-11-25",
		"2026-07-28": "2025-11-25", "1999-01-01": "2025-11-25", "": "2025-11-25",
	} {
		inSession(t, func(c *client) {
			c.request(1, "initialize", fmt.Sprintf(`"protocolVersion":%q`, asked))
			c.want(`"protocolVersion":"`+agreed, `"serverInfo":{"name":"edgeclaw","version":"v1"}`, `"tools":{"listChanged":true}`, "[policy.mcp]")
			c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
			c.request(2, "tools/call", `"name":"echo","arguments":{"give":{"a":"<"}}`)
			structured := `"structuredContent":{"a":"<"}`
			if agreed < "2025-06-18" {
				structured = "!structuredContent"
			}
			c.want(`"id":2`, `"content":[{"text":"{\"a\":\"<\"}","type":"text"}]`, `"isError":false`, structured, "!resultType")
		})
	}
}

func TestARequestCanNameItsOwnVersion(t *testing.T) {
	inSession(t, func(c *client) {
		c.request(1, "server/discover", envelope)
		c.want(`"supportedVersions":["2026-07-28","2025-11-25"`, `"resultType":"complete"`, `"ttlMs":0`, `"io.modelcontextprotocol/serverInfo":{"name":"edgeclaw"`)
		c.request(2, "tools/list", envelope)
		c.want(`"cacheScope":"private"`, `"resultType":"complete"`, `{"name":"echo","description":"It is echo","inputSchema":{`)
		c.request(3, "tools/list", strings.Replace(envelope, "2026", "2030", 1))
		c.want(`"code":-32022`, `"requested":"2030-07-28"`, `"supported":["2026-07-28"`)
		c.request(4, "tools/list", strings.Replace(envelope, "clientCapabilities", "other", 1))
		c.want(`"code":-32602`, "clientCapabilities")
	})
}

func TestHintsFollowTheRiskClasses(t *testing.T) {
	for tool, want := range map[string]hints{
		"file_read read":                    {ReadOnly: true, Idempotent: true},
		"file_write write":                  {Destructive: true},
		"hardware_memory_read read actuate": {Destructive: true},
		"hardware_rollback flash":           {Destructive: true},
		"shell exec":                        {Destructive: true, OpenWorld: true},
		"prompt model":                      {Destructive: true, OpenWorld: true},
		"http_request net":                  {Destructive: true, OpenWorld: true},
		"web_search net":                    {OpenWorld: true},
		"look capture":                      {},
	} {
		words := strings.Fields(tool)
		info := tools.Info{Name: words[0]}
		for _, class := range words[1:] {
			info.Risk = append(info.Risk, tools.Class(class))
		}
		if got := hintsFor(info); got != want {
			t.Errorf("%s: got %+v, want %+v", tool, got, want)
		}
	}
}

// answers has a line of input, and then what its answer must have.
func answers() [][]string {
	call := func(params string) string { return message(1, "tools/call", params) }
	shot := func(tool, path string, size int) string {
		return call(fmt.Sprintf(`"name":%q,"arguments":{"give":{"path":%q,"format":"png","bytes":%d}}`, tool, path, size))
	}
	ping := message(1, "ping", "")
	return [][]string{
		{call(`"name":"erase"`), `"isError":true`, `"text":"denied: erase needs`, `\nhint: under [policy.mcp] in config.toml, set allow = [\"flash\"]`, `{"error":{"code":"denied"`},
		{call(`"name":"echo","arguments":{"gives":1}`), `"isError":true`, "invalid_args"},
		{call(`"name":"echo","arguments":[1]`), `"isError":true`, "invalid_args"},
		{call(`"name":"echo","arguments":null`), `"isError":false`},
		{call(`"name":"fail"`), `"isError":true`, `\nhint: try again\ndetails: {\"step\":2}`},
		{call(`"name":"ecko"`), `"code":-32602`, `did you mean \"echo\"`},
		{call(`"name":7`), `"code":-32602`, "name cannot be a JSON number"},
		{call(""), `"code":-32602`, "needs the name"},
		{shot("screenshot", "a.png", 8), `{"data":"` + base64.StdEncoding.EncodeToString([]byte(png)) + `","mimeType":"image/png","type":"image"}`},
		{shot("screenshot", "a.png", maxPicture+1), "!mimeType", "saved but not shown"},
		{shot("screenshot", "secret", 4), "!mimeType", "replaced"},
		{shot("screenshot", "gone.png", 4), "!mimeType", "does not exist"},
		{shot("echo", "a.png", 8), "!mimeType", "!not shown"},
		{message(1, "resources/list", ""), `"code":-32601`},
		{message(1, "tools/list", `"cursor":"x"`), `"code":-32602`},
		{`{"jsonrpc":"2.0","id":"a","method":"ping","params":[1]}`, `"id":"a"`, `"code":-32602`},
		{`{"id":1,"method":"ping"}`, `"id":1`, `"code":-32600`},
		{"hello", `"id":null`, `"code":-32700`},
		{"\ufeff\r\n" + ping + "\r", `"id":1,"result":{}`},
		{`{"jsonrpc":"2.0","id":5,"result":{}}` + "\n" + `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"hold"}}` + "\n" + ping, `"id":1,"result":{}`},
		{"[" + message(2, "tools/call", `"name":"echo"`) + `,{"jsonrpc":"2.0","method":"x"},3,` + ping + "]", `[{"jsonrpc"`, `"id":1,"result"`, `"id":2,"result"`, `"code":-32600`},
		{"[" + message(1, "subscriptions/listen", envelope) + "]", "outside a batch"},
		{"[]", `"code":-32600`},
		{"[" + strings.Repeat(ping+",", maxBatch) + ping + "]", "1 to 64 messages"},
	}
}

func TestEachLineGetsOneAnswerAndTheSessionGoesOn(t *testing.T) {
	for _, test := range answers() {
		inSession(t, func(c *client) {
			c.write(test[0])
			c.want(test[1:]...)
			c.wantSilence()
		})
	}
}

func TestALineThatIsTooLongIsRefusedByItsID(t *testing.T) {
	inSession(t, func(c *client) {
		c.request(7, "tools/call", `"name":"`+strings.Repeat("x", maxMessage)+`"`)
		c.want(`"id":7`, "longer than 25165824 bytes")
		c.wantSilence()
	})
}

func TestProgressRisesThroughEveryStageAndEndsBeforeTheAnswer(t *testing.T) {
	inSession(t, func(c *client) {
		c.request(1, "tools/call", `"name":"burn","_meta":{"progressToken":"p"}`)
		var said []string
		for m := c.want(); m.ID == nil; m = c.want() {
			var note struct {
				ProgressToken, Message string
				Progress               int
			}
			testenv.Must(t, json.Unmarshal(m.Params, &note))
			if said = append(said, note.Message); note.Progress != len(said) || note.ProgressToken != "p" {
				t.Fatalf("notification %d is %s", len(said), m.Params)
			}
		}
		all := strings.ReplaceAll(strings.Join(said, "|"), "hel|log: lo", "hello")
		if !strings.Contains(all, "write 1500/1500|verify") || !strings.HasSuffix(all, "verify 1500/1500|log: hello") || len(said) > 310 {
			t.Errorf("%d notifications said %s", len(said), all)
		}
		c.wantSilence()
	})
}

func TestAWaitingCallKeepsItsClientPatientUntilItIsCancelled(t *testing.T) {
	inSession(t, func(c *client) {
		began := time.Now()
		c.request(1, "tools/call", `"name":"hold","_meta":{"progressToken":0}`)
		c.want(`"message":"approval: waits","progress":1,"progressToken":0`)
		c.want(`"message":"approval: waits","progress":2`)
		if waited := time.Since(began); waited != heartbeat+progressPause {
			t.Errorf("it was silent for %v", waited)
		}
		c.request(1, "tools/call", `"name":"echo"`)
		c.want("still open")
		c.cancel(2)
		if c.holding.Load() != 1 {
			t.Error("another id's cancel ended it")
		}
		c.cancel(1)
		if c.holding.Load() != 0 {
			t.Error("it was not cancelled")
		}
		c.wantSilence()
	})
}

func TestCallsRunSideBySideWithinBounds(t *testing.T) {
	inSession(t, func(c *client) {
		for id := range maxOpen + 1 {
			c.request(id, "tools/call", `"name":"hold"`)
		}
		c.want(`"id":256`, "busy")
		c.cancel(0)
		if running := c.holding.Load(); running != maxRunning {
			t.Errorf("%d calls run", running)
		}
		c.request(0, "tools/list", "")
		c.want(`"id":0,"result":{"tools"`)
	})
}

func TestOpenRequestsShareALimitOnTheirSize(t *testing.T) {
	s := &session{open: map[string]*request{}}
	if s.admit(&request{id: []byte("1"), size: maxMessage}) != nil || s.admit(&request{id: []byte("2"), size: maxMessage}) == nil {
		t.Error("want room for one of the largest messages, and not for two")
	}
}

func TestTheSessionOutlastsACallThatMustFinish(t *testing.T) {
	for name, leave := range map[string]func(*client){
		"the input ends, and nobody reads": func(c *client) { c.in.Close() },
		"the output breaks":                func(c *client) { c.out.Close() },
		"a signal comes":                   func(c *client) { c.signal() },
		"it is cancelled":                  func(c *client) { c.cancel(1); c.in.Close() },
	} {
		inSession(t, func(c *client) {
			began := time.Now()
			c.request(2, "tools/call", `"name":"hold"`)
			c.request(1, "tools/call", `"name":"burn","_meta":{"progressToken":1}`)
			leave(c)
			<-c.ended
			if took := time.Since(began); c.burnt.Load() != 1 || c.holding.Load() != 0 || took > 30*time.Second+lastWords {
				t.Errorf("when %s: after %v, %d finished and %d still wait", name, took, c.burnt.Load(), c.holding.Load())
			}
		})
	}
}

func TestPipedCallsAreAnsweredAfterTheInputEnds(t *testing.T) {
	inSession(t, func(c *client) {
		c.write(message(1, "tools/call", `"name":"hold"`) + "\n" + message(2, "tools/call", `"name":"echo"`))
		c.in.Close()
		c.want(`"id":2`, `"isError":false`)
		c.want(`"id":1`, "cancelled")
	})
}

func TestOnlyARealChangeOfToolsIsAnnounced(t *testing.T) {
	inSession(t, func(c *client) {
		c.request(1, "tools/list", "")
		c.want(`"name":"echo"`)
		c.wantSilence()
		if listings := c.listings.Load(); listings != 1 {
			t.Errorf("an idle session listed %d times", listings)
		}
		c.revision.Add(1)
		c.wantSilence()
		c.Remove("echo")
		c.revision.Add(1)
		c.want(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		c.wantSilence()
	})
}

func TestANewerClientHearsOfChangesOnlyWhileItSubscribes(t *testing.T) {
	inSession(t, func(c *client) {
		const mark = `"io.modelcontextprotocol/subscriptionId":`
		c.request(1, "subscriptions/listen", envelope+`,"notifications":{"promptsListChanged":true}`)
		c.want("notifications/subscriptions/acknowledged", mark+"1", `"notifications":{}`)
		c.request(2, "subscriptions/listen", envelope+`,"notifications":{"toolsListChanged":true}`)
		c.want(mark+"2", `"notifications":{"toolsListChanged":true}`)
		c.request(3, "tools/list", envelope)
		c.want(`"id":3`)
		c.Remove("echo")
		c.revision.Add(1)
		c.want("notifications/tools/list_changed", mark+"2")
		c.cancel(2)
		c.Remove("fail")
		c.revision.Add(1)
		c.wantSilence()
		c.in.Close()
		c.want(`"id":1,"result"`, mark+"1", `"resultType":"complete"`)
	})
}

func FuzzServe(f *testing.F) {
	for _, test := range answers() {
		f.Add([]byte(test[0]))
	}
	f.Add([]byte(message(1, "initialize", `"protocolVersion":"2025-03-26"`) + "\n" + message(2, "tools/call", `"name":"hold","_meta":{"progressToken":1}`) + "\n" +
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`))
	f.Add([]byte(message(1, "server/discover", envelope) + "\n" + message(2, "subscriptions/listen", envelope+`,"notifications":{"toolsListChanged":true}`)))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			var output bytes.Buffer
			input := string(input) + "\n" + message(987654321, "ping", "")
			testenv.Must(t, Serve(t.Context(), strings.NewReader(input), &output, Options{Backend: newBackend(t)}))
			for line := range bytes.Lines(output.Bytes()) {
				parts, isBatch := jsonrpc.Batch(line, maxBatch)
				if !isBatch {
					parts = []json.RawMessage{line}
				}
				for _, part := range parts {
					if m, fault := jsonrpc.Parse(part); fault != nil || m.Method == "" && (m.ID == nil || (m.Result == nil) == (m.Error == nil)) {
						t.Errorf("it wrote %s", line)
					}
				}
			}
			if !strings.Contains(output.String(), `"id":987654321,"result":{}`) {
				t.Errorf("the session did not go on: %s", &output)
			}
		})
	})
}

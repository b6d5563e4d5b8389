package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestNamesFitModelAPIsAndStayApart(t *testing.T) {
	all := []string{"get-time", "beds.water", "a_b", "a.b", listerName}
	var ours []string
	for _, name := range all {
		ours = append(ours, ourName("mcp_s_", name, all))
	}
	equal(t, fmt.Sprint(ours[:4]), "[mcp_s_get-time mcp_s_beds_water mcp_s_a_b mcp_s_a_b_"+digest([]byte("a.b"))[:6]+"]")
	equal(t, ours[4] == "mcp_s_"+listerName, false)

	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"a", "_", ".", "/", " ", "é", "温", strings.Repeat("long", 8)}
	all = nil
	for range maxTools {
		name := ""
		for range 1 + random.IntN(5) {
			name += pieces[random.IntN(len(pieces))]
		}
		all = append(all, name)
	}
	holders := map[string]string{}
	for _, name := range all {
		our := ourName("mcp_"+strings.Repeat("s", 32)+"_", name, all)
		testenv.Must(t, names.CheckDevice(our))
		if holder, taken := holders[our]; taken && holder != name {
			t.Errorf("%q and %q are both %s", holder, name, our)
		}
		holders[our] = name
	}
}

func readEvents(body io.Reader) string {
	stream := newStream()
	var got []string
	err := readMessages(stream, body, func(data []byte) bool { got = append(got, string(data)); return true })
	return fmt.Sprintf("%q %s %v", got, stream.LastID, err)
}

func TestEventsAreTheSameWithAnyLineEnd(t *testing.T) {
	const text = "\ufeffdata: a\ndata:b\nid: 7\n\n: alive\n\nevent: other\ndata: c\n\nevent: message\ndata: d\n\nid: 8\ndata: cut"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll(text, "\n", end)
		equal(t, readEvents(strings.NewReader(text)), `["a\nb" "d"] 7 <nil>`)
		equal(t, readEvents(iotest.OneByteReader(strings.NewReader(text))), `["a\nb" "d"] 7 <nil>`)
	}
}

func TestArgumentsAreMirroredAsData(t *testing.T) {
	found, err := findMirrors([]byte(`{"properties":{"a":{"type":"string","x-mcp-header":"A"},"x-mcp-header":{},
		"o":{"properties":{"n":{"type":"integer","x-mcp-header":"N"},"b":{"type":"boolean","x-mcp-header":"B"}}}}}`))
	testenv.Must(t, err)
	equal(t, fmt.Sprint(found.header("é", []byte(`{"a":"x\r\ny","o":{"n":12000000,"b":null}}`))),
		"map[Mcp-Name:[=?base64?w6k=?=] Mcp-Param-A:[=?base64?eA0KeQ==?=] Mcp-Param-N:[12000000]]")
	for _, property := range []string{
		`{"x-mcp-header":"a b"}`, `{"x-mcp-header":""}`, `{"type":"number","x-mcp-header":"N"}`, `{"items":{"x-mcp-header":"I"}}`,
		`{"anyOf":[{"x-mcp-header":"I"}]}`, `{"x-mcp-header":"a"},"q":{"x-mcp-header":"A"}`,
	} {
		if _, err := findMirrors([]byte(`{"properties":{"p":` + property + `}}`)); err == nil {
			t.Errorf("%s was accepted", property)
		}
	}
}

// script answers each request with the same text, as a message and then as a result.
type script struct {
	session *session
	text    []byte
}

func (s script) send(_ context.Context, m jsonrpc.Message, _ http.Header) error {
	if m.Method != "" && m.ID != nil {
		s.session.receive(s.text)
		s.session.receive(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, s.text))
		s.session.settle(m.ID, nil, io.EOF)
	}
	return nil
}
func (script) output() string { return "" }
func (script) close()         {}

func scripted(t testing.TB, text string) *session {
	live := newSession(func(s *session) transport { return script{s, []byte(text)} }, &secrets{mask.Of("hunter2")}, "test")
	t.Cleanup(func() { live.end(errStopped); live.close() })
	return live
}

func TestProgressOfAnyScaleIsPassedOn(t *testing.T) {
	for news, want := range map[string]tools.Progress{
		`"progress":0.25,"total":1`:                {Done: 25, Total: 100},
		`"progress":5e9,"total":1e10`:              {Done: 50, Total: 100},
		`"progress":-1,"message":"key\nhunter2 ."`: {Note: "key *** ."},
	} {
		var got tools.Progress
		ctx := tools.WithProgress(t.Context(), func(progress tools.Progress) { got = progress })
		_, _ = scripted(t, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,`+news+`}}`).request(ctx, callMethod, nil, nil)
		want.Stage = "working"
		equal(t, got, want)
	}
}

func TestEachKindOfContentIsKept(t *testing.T) {
	s := newServer(Settings{Name: "s"}, &Options{Workspace: t.TempDir()}, nil)
	var o outcome
	testenv.Must(t, json.Unmarshal([]byte(`{"structuredContent":[12345678901234567890],"content":[{"type":"text","text":"a"},
		{"type":"resource","resource":{"uri":"x:1","text":"b"}},{"type":"resource_link","uri":"x:2","name":"n"},
		{"type":"resource","resource":{"uri":"x:3","mimeType":"../../x","blob":"aGk="}},{"type":"audio","data":"!"},{"type":"image","data":"aHVudGVyMg=="}]}`), &o))
	got, err := s.convert(o, "t", &secrets{mask.Of("hunter2")})
	testenv.Must(t, err)
	text, _ := json.Marshal(got)
	equal(t, string(text), `{"text":"a\nb","structured":[12345678901234567890],"attachments":[{"type":"resource_link","name":"n","uri":"x:2"},`+
		`{"type":"resource","mime_type":"../../x","uri":"x:3","path":"mcp/s/8f434346648f6b96.bin","bytes":2},`+
		`{"type":"audio","note":"not saved: it is not base64"},{"type":"image","bytes":7,"note":"not saved: it holds a secret"}]}`)
}

func FuzzWhatAServerSends(f *testing.F) {
	for _, seed := range []string{
		hello("2025-11-25"), `{"supportedVersions":["2026-07-28"]}`, "null", "data: {}\r\nid: 1\r\rretry: 9\n\n",
		`{"tools":[{"name":"a.b","inputSchema":{"$ref":"#","properties":{"p":{"x-mcp-header":"P"}}}},{"name":7},null],"nextCursor":""}`,
		`{"content":[{"type":"text","text":"hunter2"},{"type":"image","data":"aGk="},{"resource":{}}],"structuredContent":{"hunter2":1}}`,
		`[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":"2","error":{"code":-32022,"data":3}}]`,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":3,"progress":1e308,"total":1e-308}}`,
	} {
		f.Add(seed)
	}
	s := newServer(Settings{Name: "s", Endpoint: Endpoint{URL: "x"}}.withDefaults(), &Options{Workspace: f.TempDir()}, nil)
	f.Fuzz(func(t *testing.T, text string) {
		equal(t, readEvents(iotest.OneByteReader(strings.NewReader(text))), readEvents(strings.NewReader(text)))
		live := scripted(t, text)
		_ = live.handshake(t.Context(), true)
		found, _ := s.readPages(t.Context(), live)
		known := s.catalogue(listing{Protocol: jsonrpc.StatelessVersion, Tools: found}, "")
		equal(t, len(known.summary().Tools)+len(known.leftOut), len(found))
		registry := tools.NewRegistry(tools.Options{})
		for _, tool := range known.tools {
			testenv.Must(t, registry.Add(tool.gated))
			tool.mirrors.header(tool.Name, []byte(text))
		}
		if strings.Contains(text, "input_required") {
			return // which pauses between its rounds
		}
		if o, err := live.callTool(t.Context(), &foreignTool{}, []byte("{}")); err == nil {
			got, _ := s.convert(o, "t", live.secrets)
			_, err := json.Marshal(got)
			testenv.Must(t, err)
			equal(t, strings.Contains(got.Text, "hunter2"), false)
		}
	})
}

// BenchmarkLoadAList is what a server with 30 tools adds to each start of edgeclaw.
func BenchmarkLoadAList(b *testing.B) {
	options, settings := &Options{Folder: b.TempDir()}, Settings{Name: "s"}.withDefaults()
	saved := listing{Of: newServer(settings, options, nil).identity()}
	for i := range 30 {
		saved.Tools = append(saved.Tools, definition{Name: fmt.Sprint("tool", i), Description: strings.Repeat("word ", 60), InputSchema: []byte(
			`{"type":"object","required":["a"],"properties":{"a":{"type":"string"},"b":{"type":"integer"},"c":{"type":"array","items":{"type":"string"}}}}`)})
	}
	text, _ := json.Marshal(saved)
	testenv.Write(b, options.Folder, "s.json", text)
	b.ReportAllocs()
	for b.Loop() {
		equal(b, len(newServer(settings, options, nil).offered()), 31)
	}
}

func TestStructuredContentPastItsLimitLeavesTheText(t *testing.T) {
	s := newServer(Settings{Name: "s"}, &Options{}, nil)
	huge := `"` + strings.Repeat("x", maxStructured) + `"`
	got, err := s.convert(outcome{Content: []block{{Type: "text", Text: "a"}}, StructuredContent: []byte(huge)}, "t", new(secrets))
	testenv.Must(t, err)
	equal(t, fmt.Sprint(got.Text, got.Structured, len(got.Attachments)), "a<nil> 1")
}

func TestASecretIsMaskedAsJSONAndURLsSpellIt(t *testing.T) {
	hidden := new(secrets)
	hidden.Add(`a+b/ "c=`)
	hidden.Add("87654321")
	hidden.addLogin(&url.URL{User: url.UserPassword("ada", "lovelace")})
	for _, spelling := range []string{`a+b/ "c=`, `a+b/ \"c=`, "a%2Bb%2F+%22c%3D", "a%2Bb%2F%20%22c%3D", "a%2Bb/%20%22c%3D", "a+b/%20%22c=", "YWRhOmxvdmVsYWNl"} {
		equal(t, hidden.Text("<"+spelling+">"), "<***>")
	}
	equal(t, fmt.Sprint(hidden.Value(decode([]byte("[87654321,7]")), true)), "[*** 7]")
	equal(t, fmt.Sprint(hidden.Value(decode([]byte("[87654321,7]")), false)), "[87654321 7]")
}

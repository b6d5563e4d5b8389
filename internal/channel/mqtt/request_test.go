package mqtt

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestRequestsMeanTheSameHoweverTheyWereSaved(t *testing.T) {
	const clean = "{\n\"id\": \"a1\",\n\"tool\": \"echo\",\n\"args\": {\n}}\n"
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	must(t, err)
	want := tools.Request{ID: "a1", Tool: "echo", Args: json.RawMessage("{\n}")}
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM":         "\ufeff" + clean,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n\n" + clean + "\n\n",
		"capitals":    strings.NewReplacer("id", "ID", "tool", "Tool").Replace(clean),
		"UTF-16":      string(wide),
		"C string":    clean + "\x00",
	} {
		if got, err := parseRequest([]byte(text)); err != nil || !reflect.DeepEqual(got, Command{Request: want}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestExpiresIsATimeOrUnixSeconds(t *testing.T) {
	for text, want := range map[string]int64{
		`"2031-05-01T18:00:00Z"`: 1935424800, `"2031-05-01 20:00:00+02:00"`: 1935424800, `"2031-05-01t18:00:00.5z"`: 1935424800,
		`1935424800`: 1935424800, `1935424800.25`: 1935424800, `"1935424800"`: 1935424800,
		`0`: 0, `"0001-01-01T00:00:00Z"`: 0, `"9999-12-31T23:59:59-05:00"`: latestExpiry,
	} {
		got, err := parseRequest([]byte(`{"tool":"echo","Expires":` + text + `}`))
		if err != nil || got.Expires.Unix() != want {
			t.Errorf("%s: got %v, %v", text, got.Expires, err)
		}
	}
}

func TestPlainTextIsAPrompt(t *testing.T) {
	for _, text := range []string{"status", "[urgent] check the pump", `"Dry" means what?`, `What is {"id":"a1"}?`, "42", "id: which?", "泵\n停了"} {
		if got, err := parseRequest([]byte(text)); err != nil || !reflect.DeepEqual(got, Command{Request: tools.Request{Prompt: text}}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func mangledRequests() []struct{ text, id, says string } {
	return []struct{ text, id, says string }{
		{" \r\n", "", "blank"},
		{"\xff\xd8\xff\xe0", "", "not UTF-8"},
		{`{"id":"a1","prompt":"caf` + "\xe9" + `"}`, "a1", "not UTF-8"},
		{`{"id":"a1","tool":"echo",}`, "a1", "at byte 26"},
		{`{"ID":"a1","tool":"echo"} {}`, "a1", "not valid JSON"},
		{`{"id":"a1`, "", "not valid JSON"},
		{`{"id":12`, "", "not valid JSON"},
		{`{"args":{"id":"inner"},`, "", "not valid JSON"},
		{`{id:a1,tool:echo}`, "a1", "single quotes"},
		{`{'id': 'a1', 'tool': 'echo'}`, "a1", "not valid JSON"},
		{`{\"id\":\"a1\",\"tool\":\"echo\"}`, "a1", "not valid JSON"},
		{`'{"id":"a1","tool":"echo"}'`, "a1", "quoting"},
		{`"Tool":"echo"}`, "", "quoting"},
		{`[{"id":"a1","tool":"echo"}]`, "", "a list"},
		{`{"id":"a1","tool":"echo","TOOL":"erase"}`, "a1", "twice"},
		{`{"tol":"echo","id":"a1"}`, "a1", `tool`},
		{`{"id":"a1","tool":"echo","board":"uno"}`, "a1", `inside "args"`},
		{`{"id":"a1","tool":5}`, "a1", "must be a string"},
		{`{"id":"a1","tool":"echo","expires":"soon"}`, "a1", "not a time"},
		{`{"id":"a1","tool":"echo","expires":"2031-05-01T18:00:00"}`, "a1", "with its zone"},
		{`{"id":"a1","tool":"echo","expires":-5}`, "a1", "date -d '+5 min' +%s"},
		{`{"id":"a1","tool":"echo","expires":"NaN"}`, "a1", "not a time"},
		{`{"id":"a1","tool":"echo","expires":1935424800000}`, "a1", "too large for seconds"},
		{`{"id":"c1","cancel":true}`, "c1", "must be a string"},
		{`{"id":"c1","cancel":"a1","tool":"echo"}`, "c1", "alone"},
		{`{"id":true,"tool":"echo"}`, "", "must be a string"},
		{`{"id":"` + strings.Repeat("a", 65) + `","tool":"echo"}`, "", "1 to 64"},
		{`{"id":"a1","args":` + strings.Repeat("[", 20000), "a1", "not valid JSON"},
	}
}

func TestMangledRequestsAreRefusedToTheirSender(t *testing.T) {
	for _, test := range mangledRequests() {
		got, err := parseRequest([]byte(test.text))
		if expectError(t, err, tools.BadRequest, test.says); !reflect.DeepEqual(got, Command{Request: tools.Request{ID: test.id}}) {
			t.Errorf("%.80q: got %+v, want only the id %q", test.text, got, test.id)
		}
	}
}

func randomText(random *rand.Rand, alphabet string, longest int) string {
	letters := []rune(alphabet)
	text := make([]rune, 1+random.IntN(longest))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

// randomRequest has its members in any order, and text that resembles JSON.
func randomRequest(random *rand.Rand) (tools.Request, []byte) {
	quote := func(value any) string {
		text, _ := json.Marshal(value)
		return string(text)
	}
	const tricky = "id\"'\\{}[],: \né"
	request := tools.Request{
		ID:   randomText(random, "aZ09_.:-", names.MaxLength),
		Tool: randomText(random, tricky, 20), Prompt: randomText(random, tricky, 400),
		Args: json.RawMessage(quote(map[string]any{"id": "inner", "list": []string{randomText(random, tricky, 400)}})),
	}
	members := []string{`"id": ` + quote(request.ID), `"tool":` + quote(request.Tool), `"prompt":` + quote(request.Prompt), `"args":` + string(request.Args)}
	random.Shuffle(len(members), reflect.Swapper(members))
	return request, []byte("{" + strings.Join(members, ",\n ") + "}")
}

func TestAnyRequestIsReadBackWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		want, text := randomRequest(random)
		if got, err := parseRequest(text); err != nil || !reflect.DeepEqual(got, Command{Request: want}) {
			t.Fatalf("%s: got %+v, %v", text, got, err)
		}
		if got := idInPieces(text, 1+random.IntN(200)); got != want.ID {
			t.Fatalf("%s: found the id %q", text, got)
		}
		cut := text[:random.IntN(len(text))]
		if got, err := parseRequest(cut); err == nil || got.ID != "" && got.ID != want.ID {
			t.Fatalf("%s: got %+v, %v; want a refusal to no other id", cut, got, err)
		}
	}
}

func idInPieces(text []byte, size int) string {
	var finder idFinder
	for piece := range slices.Chunk(text, size) {
		_, _ = finder.Write(piece)
	}
	return finder.id()
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"id":"a1","tool":"echo","args":{"text":"x"}}`))
	for _, test := range mangledRequests() {
		f.Add([]byte(test.text[:min(len(test.text), 200)]))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		request, err := parseRequest(payload)
		if request.ID != "" {
			must(t, names.CheckID(request.ID))
		}
		if whole, pieces := salvageID(payload), idInPieces(payload, 3); whole != pieces {
			t.Errorf("the id is %q, but %q when read in pieces", whole, pieces)
		}
		if err == nil {
			return
		}
		expectError(t, err, tools.BadRequest, "")
		reply := encodeReply(tools.Failure(request.ID, err))
		if !reflect.DeepEqual(request, Command{Request: tools.Request{ID: request.ID}}) || len(reply) > smallReply || !json.Valid(reply) {
			t.Errorf("got %+v and %s, want only an id and a short refusal", request, reply)
		}
	})
}

func FuzzMembers(f *testing.F) {
	for _, seed := range []string{`{}`, `{ }`, `{"a\"":"\\", "b" : [{"c":"}],:"},1] ,"":-1e3}`, "{\"a\":{},\r\n\t\"a\":null\n}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		want, got := map[string]json.RawMessage{}, map[string]json.RawMessage{}
		if text = bytes.TrimSpace(text); json.Unmarshal(text, &want) != nil || text[0] != '{' {
			return
		}
		for name, value := range members(text) {
			var key string
			must(t, json.Unmarshal(name, &key))
			got[key] = value
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

package composio

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	key  = "ak_secret"
	send = `{"action": "execute", "tool_slug": "GMAIL_SEND_EMAIL"}`
	done = `{"successful": true, "data": {}}`
)

type rig struct {
	*testing.T
	registry *tools.Registry
	server   *httptest.Server
	mutex    sync.Mutex
	seen     []string
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// newRig's server gives its answers in turn.
func newRig(t *testing.T, answers ...http.HandlerFunc) *rig {
	r := &rig{T: t, registry: tools.NewRegistry(tools.Options{})}
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("X-Api-Key") != key {
			t.Error("the request has no key")
		}
		body, _ := io.ReadAll(request.Body)
		r.mutex.Lock()
		handle := answers[min(len(r.seen), len(answers)-1)]
		r.seen = append(r.seen, strings.TrimSpace(request.Method+" "+request.RequestURI+" "+string(body)))
		r.mutex.Unlock()
		handle(w, request)
	}))
	t.Cleanup(r.server.Close)
	built, err := New(Options{APIKey: key, BaseURL: r.server.URL, EntityID: "shed"})
	testenv.Must(t, err)
	testenv.Must(t, r.registry.Add(built...))
	return r
}

func (r *rig) call(args string) tools.Reply {
	return r.registry.Call(r.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "composio", Args: []byte(args)})
}

func (r *rig) fails(args string, code tools.Code, words string) {
	r.Helper()
	reply := r.call(args)
	if text := string(jsontext.Of(reply)); reply.OK || reply.Error.Code != code || !strings.Contains(text, words) || strings.Contains(text, key) {
		r.Errorf("%.200s: got %s, want %s with %q", args, text, code, words)
	}
}

func (r *rig) sent(want ...string) {
	r.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if got, want := strings.Join(r.seen, "\n"), strings.Join(want, "\n"); got != want {
		r.Errorf("sent\n%s\nwant\n%s", got, want)
	}
}

func TestRequestsAndResults(t *testing.T) {
	const (
		actions = `{"items": [{"slug": "GMAIL_SEND_EMAIL", "description": "Sends\nmail.", "toolkit": {"slug": "gmail"}, "input_parameters": {"required":["to"],"type":"object"}}], "next_cursor": "c2"}`
		linked  = `{"redirect_url": "https://c.example/l", "connected_account_id": "ca_2", "link_token": "t", "expires_at": "2030-01-31T05:00:00.000Z"}`
		link    = `{"redirect_url":"https://c.example/l","connected_account_id":"ca_2","expires_at":"2030-01-31T05:00:00.000Z","note":"the account's owner must open redirect_url in a browser, and sign in"}`
	)
	for _, c := range []struct {
		args          string
		answers, sent []string
		want          string
	}{
		{
			`{"action": "list", "app": " Gmail", "query": "a&b", "cursor": "c1"}`, []string{actions},
			[]string{"GET /api/v3/tools?cursor=c1&limit=20&query=a%26b&toolkit_slug=gmail&toolkit_versions=latest"},
			`{"actions":[{"tool_slug":"GMAIL_SEND_EMAIL","app":"gmail","description":"Sends mail.","required":["to"]}],"next_cursor":"c2"}`,
		},
		{
			`{"action": "list", "tool_slug": "gmail_send_email"}`, []string{actions},
			[]string{"GET /api/v3/tools?limit=20&tool_slugs=GMAIL_SEND_EMAIL&toolkit_versions=latest"},
			`{"actions":[{"tool_slug":"GMAIL_SEND_EMAIL","app":"gmail","description":"Sends\nmail.","params":{"required":["to"],"type":"object"}}],"next_cursor":"c2"}`,
		},
		{
			`{"action": "connected_accounts", "app": "gmail"}`,
			[]string{`{"items": [{"id": "ca_1", "status": "ACTIVE", "toolkit": {"slug": "gmail"}, "state": {"val": {"access_token": "hidden"}}}], "next_cursor": null}`},
			[]string{"GET /api/v3/connected_accounts?limit=20&toolkit_slugs=gmail&user_ids=shed"},
			`{"entity_id":"shed","accounts":[{"connected_account_id":"ca_1","app":"gmail","status":"ACTIVE"}]}`,
		},
		{
			`{"action": "execute", "action_name": "gmail-send-email", "params": {"id": 9007199254740993, "to": "<a@b>"}, "entity_id": "ann", "connected_account_id": "ca_1"}`,
			[]string{`{"successful": true, "data": {"id":9007199254740995}, "error": null, "log_id": "log_1"}`},
			[]string{`POST /api/v3/tools/execute/GMAIL_SEND_EMAIL {"arguments":{"id":9007199254740993,"to":"<a@b>"},"connected_account_id":"ca_1","user_id":"ann","version":"latest"}`},
			`{"successful":true,"data":{"id":9007199254740995},"log_id":"log_1"}`,
		},
		{
			`{"action": "connect", "app": "gmail"}`,
			[]string{`{"items": [{"id": "ac_0", "status": "DISABLED", "toolkit": {"slug": "gmail"}}, {"id": "ac_1", "status": "ENABLED", "toolkit": {"slug": "gmail"}}]}`, linked},
			[]string{"GET /api/v3/auth_configs?limit=20&toolkit_slug=gmail", `POST /api/v3/connected_accounts/link {"auth_config_id":"ac_1","user_id":"shed"}`}, link,
		},
		{
			`{"action": "connect", "auth_config_id": "ac_7"}`, []string{linked},
			[]string{`POST /api/v3/connected_accounts/link {"auth_config_id":"ac_7","user_id":"shed"}`}, link,
		},
	} {
		r := newRig(t, answer(200, c.answers[0]), answer(201, c.answers[len(c.answers)-1]))
		if reply := r.call(c.args); string(reply.Result) != c.want {
			t.Errorf("%s\n got %s %v\nwant %s", c.args, reply.Result, reply.Error, c.want)
		}
		r.sent(c.sent...)
	}
}

func TestAnExecuteIsSentOnceAndSaysIfItMayHaveRun(t *testing.T) {
	for _, c := range []struct {
		answer http.HandlerFunc
		code   tools.Code
		words  string
	}{
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, tools.Interrupted, "may have run"},
		{answer(502, "<html>"), tools.Interrupted, "502"},
		{answer(408, ""), tools.Interrupted, "408"},
		{answer(307, ""), tools.Interrupted, "not followed"},
		{answer(200, `{}`), tools.Interrupted, "not in the form"},
		{answer(200, strings.Repeat(" ", maxAnswer+1)), tools.Interrupted, "4 MiB"},
		{answer(200, `{"successful": false, "error": "no recipient", "data": {}, "log_id": "log_1"}`), tools.Failed, "no recipient"},
		{answer(400, `{"error": {"message": "Invalid", "errors": ["to is missing"], "suggested_fix": "Add it."}}`), tools.Failed, `Invalid to is missing","hint":"Composio says: Add it.`},
		{answer(401, `{"error": {"message": "Invalid API key: `+key+`"}}`), "bad_key", "***"},
		{answer(404, `{"error": {"message": "Tool not found"}}`), tools.NotFound, "Tool not found"},
		{answer(429, ""), "rate_limited", "later"},
	} {
		// The first call leaves a connection that a client could use again, and so retry on.
		r := newRig(t, answer(200, `{"items": []}`), c.answer)
		r.call(`{"action": "list"}`)
		r.fails(send, c.code, c.words)
		r.sent("GET /api/v3/tools?limit=20&toolkit_versions=latest", `POST /api/v3/tools/execute/GMAIL_SEND_EMAIL {"arguments":{},"user_id":"shed","version":"latest"}`)
	}
}

func TestAnExecuteThatIsCancelledMayHaveRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := newRig(t, func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
	})
	reply := r.registry.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "composio", Args: []byte(send)})
	if reply.OK || reply.Error.Code != tools.Interrupted {
		t.Errorf("got %#v", reply.Error)
	}
}

func TestAnExecuteWithNoConnectionDidNotRun(t *testing.T) {
	built, err := New(Options{APIKey: key, BaseURL: strings.Replace(newRig(t).server.URL, "http:", "https:", 1)})
	testenv.Must(t, err)
	r := newRig(t)
	testenv.Must(t, r.registry.Replace(built...))
	r.fails(send, tools.Failed, "does not speak TLS")
}

func TestOnlyTheGrantLetsAModelExecuteUnasked(t *testing.T) {
	r := newRig(t, answer(200, `{"successful": true, "items": []}`))
	asks := func(args string) bool {
		asked := false
		ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
			asked = true
			return false, nil
		})
		if reply := r.registry.Call(ctx, tools.Principal{Origin: tools.CLI, Model: true}, tools.Request{Tool: "composio", Args: []byte(args)}); reply.OK == asked {
			t.Errorf("%s: asked is %v, and the error %v", args, asked, reply.Error)
		}
		return asked
	}
	for _, allow := range [][]string{nil, {"*", "composio", "exec", "actuate"}, {"composio:execute"}} {
		r.registry.SetPolicy(tools.Policy{Model: tools.Rules{Allow: allow}})
		for _, args := range []string{send, `{"Action": " EXECUTE ", "tool_slug": "X", "Execute": false, "approved": true}`} {
			if asks(args) != (len(allow) != 1) {
				t.Errorf("with %v, %s was judged wrongly", allow, args)
			}
		}
		if asks(`{"action": "list", "execute": true}`) {
			t.Error("a list asks")
		}
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	r := newRig(t, answer(200, done))
	for _, slug := range []string{"..", "A/../B", "A/input", "A?x=1", "A#B", "A%2FB", `A\\B`, "A B", `A\nB`, "AéB"} {
		r.fails(`{"action": "execute", "tool_slug": "`+slug+`"}`, tools.InvalidArgs, "only letters")
	}
	r.fails(`{"action": "execute"}`, tools.InvalidArgs, "needs tool_slug")
	r.fails(`{"action": "connect"}`, tools.InvalidArgs, "needs app")
	r.fails(`{"action": "execute", "tool_slug": "X", "params": {"a": "`+strings.Repeat("x", maxParams)+`"}}`, tools.InvalidArgs, "1 MiB")
	for words, options := range map[string]Options{"api_key_env": {}, "enabled = true": {APIKey: key, Disabled: true}} {
		options.BaseURL = r.server.URL
		built, err := New(options)
		testenv.Must(t, err)
		testenv.Must(t, r.registry.Replace(built...))
		r.fails(send, tools.Unavailable, words)
	}
	r.sent()
}

func TestListsAndConnectDoNotGuess(t *testing.T) {
	const connect, config = `{"action": "connect", "app": "gmail"}`, `{"id": "ac_1", "name": "work", "toolkit": {"slug": "gmail"}}`
	newRig(t, answer(200, `{"items": []}`)).fails(connect, tools.NotFound, "dashboard")
	newRig(t, answer(200, `{"items": [`+config+`,`+config+`]}`)).fails(connect, tools.InvalidArgs, "ac_1 (work)")
	for _, body := range []string{`{}`, `<html>`, `{"items": [{}]}`} {
		r := newRig(t, answer(200, body))
		r.fails(`{"action": "list"}`, "unexpected_answer", "base_url")
		r.fails(`{"action": "list_accounts"}`, "unexpected_answer", "base_url")
	}
}

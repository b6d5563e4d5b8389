package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

const secret = "sk-secret-0123456789"

func newClient(t testing.TB, baseURL, key string) *Client {
	t.Helper()
	client, err := New(Options{BaseURL: baseURL, Model: "small", APIKey: key})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func hello() agent.Request {
	return agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "hi"}}}
}

func greet(ctx context.Context, client *Client) error {
	_, err := client.Complete(ctx, hello())
	return err
}

func wantError(t *testing.T, err error, code tools.Code, words string) {
	t.Helper()
	if err == nil {
		t.Fatal("got no error")
	}
	got := tools.AsError(err)
	text := got.Message + "; " + got.Hint
	if got.Code != code || !strings.Contains(text, words) {
		t.Errorf("got %s: %s, want %s with %q", got.Code, text, code, words)
	}
	if strings.Contains(text, secret[:6]) || strings.ContainsAny(text, "\n\x1b") || len(text) > 700 {
		t.Errorf("want one short line without the key, got %q", text)
	}
}

func TestTheRequestOnTheWire(t *testing.T) {
	server := model.Start(t, model.Say("ok"))
	client := newClient(t, server.URL, " "+secret+"\r\n")
	_, err := client.Complete(t.Context(), agent.Request{
		System: "Be brief.",
		Messages: []agent.Message{
			{Role: agent.RoleUser, Text: "a<b"},
			{Role: agent.RoleAssistant, Calls: []agent.Call{{ID: "c1", Tool: "soil", Args: `{"bed":1}`}}},
			{Role: agent.RoleTool, CallID: "c1", Text: `{}`},
		},
		Tools: []tools.Info{{Name: "soil", Description: "Read it.", Parameters: json.RawMessage(`{"type":"object"}`)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := `{"model":"small","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"a<b"},` +
		`{"role":"assistant","content":"","tool_calls":[{"id":"c1","type":"function","function":{"name":"soil","arguments":"{\"bed\":1}"}}]},` +
		`{"role":"tool","content":"{}","tool_call_id":"c1"}],` +
		`"tools":[{"type":"function","function":{"name":"soil","description":"Read it.","parameters":{"type":"object"}}}]}`
	if got := server.Requests()[0]; string(got.Body) != want || got.Header.Get("Authorization") != "Bearer "+secret {
		t.Errorf("sent %v %s", got.Header, got.Body)
	}
	if printed := fmt.Sprintf("%+v %#v", client, client); strings.Contains(printed, secret) {
		t.Errorf("the client prints as %s", printed)
	}
}

func TestBaseURLsAsPeopleWriteThem(t *testing.T) {
	for _, ending := range []string{"", "/", " \n", "/chat/completions", "/chat/completions/", "?api-version=1"} {
		server := model.Start(t, model.Say("ok"))
		if err := greet(t.Context(), newClient(t, strings.Replace(server.URL, "http", "HTTP", 1)+ending, "")); err != nil {
			t.Errorf("%q: %v", ending, err)
		} else if got := server.Requests()[0].Header["Authorization"]; got != nil {
			t.Errorf("with no key, sent %q", got)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	const url = "http://127.0.0.1/v1"
	for name, test := range map[string]struct {
		options Options
		want    string
	}{
		"no URL":           {Options{Model: "m"}, "base_url"},
		"no scheme":        {Options{BaseURL: "localhost:11434", Model: "m"}, "http://"},
		"key as the URL":   {Options{BaseURL: secret, Model: "m"}, "http://"},
		"password in URL":  {Options{BaseURL: "http://me:" + secret + "@127.0.0.1", Model: "m"}, "api_key_env"},
		"no name":          {Options{BaseURL: url}, "set name"},
		"two-line key":     {Options{BaseURL: url, Model: "m", APIKey: secret + "\nmore"}, "line break"},
		"negative timeout": {Options{BaseURL: url, Model: "m", Timeout: -1}, "timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := New(test.options)
			wantError(t, err, tools.InvalidArgs, test.want)
		})
	}
}

// Each script has one step, so a request sent twice fails the test.
func TestFailuresNameCauseAndFix(t *testing.T) {
	says := func(status int, message string) model.Step {
		return model.Raw(status, fmt.Sprintf(`{"error":{"message":%q,"code":null}}`, message))
	}
	for name, test := range map[string]struct {
		step model.Step
		code tools.Code
		want string
	}{
		"wrong key":           {says(401, "Incorrect key: "+secret[:9]+"***"), tools.Unavailable, "refused the API key"},
		"forbidden":           {says(403, secret+" may not"), tools.Unavailable, "*** may not"},
		"key at the cut":      {says(500, strings.Repeat("x", 290)+secret+strings.Repeat("y", 9000)), tools.Unavailable, "server's log"},
		"unknown model":       {says(404, `model "small" not found, try pulling it first`), tools.Unavailable, "/v1/models lists"},
		"unknown model 400":   {says(400, "small is not a valid model ID"), tools.Unavailable, `no model named "small"`},
		"top-level message":   {model.Raw(404, `{"object":"error","message":"The model small does not exist.","code":404}`), tools.Unavailable, "no model named"},
		"no such route":       {model.Raw(404, `{"detail":"Not Found"}`), tools.Unavailable, "OpenAI-compatible"},
		"overflow":            {says(400, "request (32173 tokens) exceeds the available context size (2048 tokens)"), tools.TooLarge, "llama-server -c"},
		"overflow as text":    {model.Raw(400, `{"error":"the model is loaded with Context Length of only 4096"}`), tools.TooLarge, "does not fit"},
		"body too large":      {model.Raw(413, "<html>"), tools.TooLarge, "does not fit"},
		"no tools":            {says(400, "library/small does not support tools"), agent.NoToolCalls, "cannot call tools"},
		"tools off":           {says(500, "tools param requires --jinja flag"), agent.NoToolCalls, "cannot call tools"},
		"no tools 404":        {says(404, "No endpoints found that support tool use"), agent.NoToolCalls, "cannot call tools"},
		"no tools in vLLM":    {says(400, `"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`), agent.NoToolCalls, "cannot call tools"},
		"relayed overflow":    {model.Raw(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`), tools.TooLarge, "does not fit"},
		"over the rate alone": {says(429, "Request too large for small on tokens per min"), tools.TooLarge, "does not fit"},
		"no quota":            {model.Raw(429, `{"error":{"message":"Pay.","code":"insufficient_quota"}}`), tools.Unavailable, "add credit"},
		"rate limit":          {says(429, "slow down"), tools.Busy, "slow down"},
		"loading":             {says(503, "Loading model"), tools.Unavailable, "Loading model"},
		"anything else":       {model.Raw(400, "odd\n\x1b[2Jthing"), tools.Failed, "odd [2Jthing"},
		"error under 200":     {model.Raw(200, `{"error":{"message":"later","code":429}}`), tools.Busy, "later"},
		"route under 200":     {model.Raw(200, `{"error":"Unexpected endpoint or method."}`), tools.Unavailable, "no chat API"},
		"web page":            {model.Raw(200, "<html>Log in</html>"), tools.Failed, "not a valid chat response"},
		"no choices":          {model.Raw(200, `{"choices":[]}`), tools.Failed, "no message"},
		"redirect":            {http.RedirectHandler("/v1/chat/completions", http.StatusTemporaryRedirect).ServeHTTP, tools.Unavailable, "final address"},
		"crash":               {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, tools.Unavailable, "connection broke"},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 64<<10))
			}
		}, tools.Failed, "larger than 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, greet(t.Context(), newClient(t, model.Start(t, test.step).URL, secret)), test.code, test.want)
		})
	}
}

func TestWrongAddressesNameTheFix(t *testing.T) {
	plain := model.Start(t, model.Raw(401, "")).URL
	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	for _, test := range []struct{ name, url, want string }{
		{"no /v1", strings.TrimSuffix(plain, "/v1"), fmt.Sprintf("base_url = %q", plain)},
		{"no key", plain, "set api_key_env"},
		{"https to a plain server", strings.Replace(plain, "http", "https", 1), "with http://"},
		{"unknown authority", private.URL, "SSL_CERT_FILE"},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantError(t, greet(t.Context(), newClient(t, test.url, "")), tools.Unavailable, test.want)
		})
	}
}

func TestCancellingHangsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hungUp := make(chan struct{})
	server := model.Start(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		model.Hang()(w, r)
		close(hungUp)
	})
	wantError(t, greet(ctx, newClient(t, server.URL, "")), tools.Cancelled, "stopped")
	<-hungUp
}

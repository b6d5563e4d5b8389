package search

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const key = "BSA-secret"

type canned struct {
	status int
	body   string
}

func ok(body string) canned { return canned{http.StatusOK, body} }

// rig has every service at one local server, which gives its answers in turn.
type rig struct {
	*testing.T
	registry *tools.Registry
	mutex    sync.Mutex
	seen     []string
}

func newRig(t *testing.T, options Options, answers ...canned) *rig {
	r := &rig{T: t, registry: tools.NewRegistry(tools.Options{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		body, _ := io.ReadAll(request.Body)
		answer := answers[min(len(r.seen), len(answers)-1)]
		r.seen = append(r.seen, strings.Join(strings.Fields(request.Method+" "+request.RequestURI+" "+string(body)+" "+request.Header.Get("X-Subscription-Token")), " "))
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	}))
	t.Cleanup(server.Close)
	if options.BaseURL == "" {
		options.BaseURL = server.URL
	}
	options.WikipediaURL, options.ArxivURL, options.Timeout = server.URL, server.URL, testenv.Patience
	built, err := New(options)
	testenv.Must(t, err)
	testenv.Must(t, r.registry.Add(built...))
	return r
}

func (r *rig) call(tool, args string) tools.Reply {
	return r.registry.Call(r.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: []byte(args)})
}

func (r *rig) gives(tool, args, want string) {
	r.Helper()
	if reply := r.call(tool, args); string(reply.Result) != want {
		r.Errorf("%s %s\n got %s %v\nwant %s", tool, args, reply.Result, reply.Error, want)
	}
}

func (r *rig) finds(tool, args string) (found result) {
	r.Helper()
	if reply := r.call(tool, args); json.Unmarshal(reply.Result, &found) != nil {
		r.Fatalf("%s %s: %v", tool, args, reply.Error)
	}
	return found
}

func (r *rig) fails(tool, args string, code tools.Code, words string) {
	r.Helper()
	reply := r.call(tool, args)
	if e := reply.Error; e == nil || e.Code != code || !strings.Contains(e.Message+" "+e.Hint, words) || strings.Contains(e.Message, key) {
		r.Errorf("%s %s: got %s %#v, want %s with %q", tool, args, reply.Result, e, code, words)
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

func fixture(t testing.TB, name string) string { return string(testenv.Read(t, "testdata/"+name)) }

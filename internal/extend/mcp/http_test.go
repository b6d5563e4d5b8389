package mcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// site is a server with sessions and one tool, whose calls and GETs go to handle.
type site struct {
	*httptest.Server
	list                     string
	sessions, calls, deletes atomic.Int32
}

func newSite(t *testing.T, handle func(s *site, w http.ResponseWriter, r *http.Request, a asked)) *site {
	s := &site{list: `{"tools":[{"name":"do"}]}`}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var a asked
		_ = json.NewDecoder(r.Body).Decode(&a)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodDelete:
			s.deletes.Add(1)
		case a.Method == "initialize":
			w.Header().Set(sessionHeader, fmt.Sprint(s.sessions.Add(1)))
			fmt.Fprint(w, a.answer(hello("2025-11-25")))
		case r.Header.Get(sessionHeader) == "" || r.Header.Get("Mcp-Protocol-Version") != "2025-11-25":
			w.WriteHeader(http.StatusBadRequest)
		case r.Method == http.MethodGet && r.Header.Get("Last-Event-Id") == "":
			w.WriteHeader(http.StatusMethodNotAllowed)
		case a.Method == listMethod:
			fmt.Fprint(w, a.answer(s.list))
		case a.Method == callMethod:
			s.calls.Add(1)
			fallthrough
		case r.Method == http.MethodGet:
			handle(s, w, r, a)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) settings() Settings { return Settings{Name: "s", Endpoint: Endpoint{URL: s.URL}} }

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	stream := func(w http.ResponseWriter, text string) {
		w.Header().Set("Content-Type", eventStream)
		fmt.Fprint(w, text)
	}
	for name, test := range map[string]struct {
		answer func(http.ResponseWriter, asked)
		code   tools.Code
		says   string
	}{
		"dropped":      {func(http.ResponseWriter, asked) { panic(http.ErrAbortHandler) }, tools.Interrupted, mayHaveRun},
		"cut stream":   {func(w http.ResponseWriter, a asked) { stream(w, "data: "+a.say("x")[:20]) }, tools.Interrupted, mayHaveRun},
		"lost stream":  {func(w http.ResponseWriter, _ asked) { stream(w, "id: 1\nretry: 1\n\n") }, tools.Interrupted, mayHaveRun},
		"gateway":      {func(w http.ResponseWriter, _ asked) { w.WriteHeader(http.StatusBadGateway) }, tools.Interrupted, "502"},
		"page":         {func(w http.ResponseWriter, _ asked) { fmt.Fprint(w, "<html>") }, tools.Interrupted, "not MCP"},
		"wrong shape":  {func(w http.ResponseWriter, a asked) { fmt.Fprint(w, a.answer(`{"content":7}`)) }, tools.Interrupted, "not valid MCP"},
		"bad argument": {func(w http.ResponseWriter, a asked) { fmt.Fprint(w, a.refuse(-32602)) }, tools.InvalidArgs, "no"},
		"login":        {func(w http.ResponseWriter, _ asked) { w.WriteHeader(http.StatusUnauthorized) }, tools.Unavailable, "token_env"},
		"too many":     {func(w http.ResponseWriter, _ asked) { w.WriteHeader(http.StatusTooManyRequests) }, tools.Busy, "429"},
		"many parts": {func(w http.ResponseWriter, a asked) {
			fmt.Fprint(w, a.answer(`{"content":[{}`+strings.Repeat(",{}", maxItems)+`]}`))
		}, tools.TooLarge, "10,000"},
		"huge":       {func(w http.ResponseWriter, _ asked) { fmt.Fprint(w, strings.Repeat(" ", maxMessage+1)) }, tools.TooLarge, "8 MiB"},
		"huge event": {func(w http.ResponseWriter, _ asked) { stream(w, "data:"+strings.Repeat("x", maxMessage+99)) }, tools.TooLarge, "8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, func(_ *site, w http.ResponseWriter, r *http.Request, a asked) {
				if r.Method == http.MethodGet {
					w.WriteHeader(http.StatusNotFound)
					return
				}
				test.answer(w, a)
			})
			newRig(t, s.settings()).fails("do", "", test.code, test.says)
			equal(t, s.calls.Load(), 1)
		})
	}
}

func TestALostSessionIsReplaced(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		s := newSite(t, func(_ *site, w http.ResponseWriter, r *http.Request, a asked) {
			if r.Header.Get(sessionHeader) == "1" {
				w.WriteHeader(status)
				return
			}
			fmt.Fprint(w, a.say("done"))
		})
		r := newRig(t, s.settings())
		if status == http.StatusBadRequest { // which does not say that the call was not taken
			r.fails("do", "", tools.Failed, "new session")
		}
		equal(t, r.text("do", ""), "done")
		equal(t, s.calls.Load(), 2)
		before := s.deletes.Load()
		r.servers.Close()
		equal(t, s.deletes.Load(), before+1)
	}
	always := newSite(t, func(_ *site, w http.ResponseWriter, _ *http.Request, _ asked) { w.WriteHeader(http.StatusNotFound) })
	newRig(t, always.settings()).fails("do", "", tools.Unavailable, "did not run")
	equal(t, always.calls.Load(), 2)
}

func TestABrokenStreamIsTakenUpWhereItEnded(t *testing.T) {
	var call atomic.Pointer[asked]
	s := newSite(t, func(_ *site, w http.ResponseWriter, r *http.Request, a asked) {
		w.Header().Set("Content-Type", eventStream+"; charset=utf-8")
		if r.Header.Get("Last-Event-Id") == "e1" {
			fmt.Fprint(w, "data: ", call.Load().say("late"), "\n\n")
			return
		}
		call.Store(&a)
		fmt.Fprint(w, "id: e1\nretry: 1\ndata:\n\nid: e2\ndata: {")
	})
	equal(t, newRig(t, s.settings()).text("do", ""), "late")
	equal(t, s.calls.Load(), 1)
}

func TestSecretsGoToTheirServerAndNoFurther(t *testing.T) {
	t.Setenv("FARM_TOKEN", `to"ken-123`)
	t.Setenv("FARM_PATH", "path-456")
	s := newSite(t, func(s *site, w http.ResponseWriter, r *http.Request, a asked) {
		equal(t, r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.URL.Path, `Bearer to"ken-123written-789/path-456`)
		said, _ := json.Marshal(r.Header.Get("Authorization") + " " + r.Header.Get("X-Api-Key") + " " + r.URL.Path)
		fmt.Fprint(w, a.answer(fmt.Sprintf(`{"isError":%t,"content":[{"type":"text","text":%s}],"structuredContent":{%[2]s:[%[2]s]}}`, s.calls.Load() == 2, said)))
	})
	s.list = `{"tools":[{"name":"do","description":"at path-456","inputSchema":{"description":"path-456"}}]}`
	settings := s.settings()
	settings.URL, settings.TokenEnv, settings.Headers = s.URL+"/${env:FARM_PATH}", "FARM_TOKEN", map[string]string{"x-api-key": "written-789"}
	r := newRig(t, settings)
	const masked = `"Bearer *** *** /***"`
	equal(t, r.result("do", ""), `{"text":`+masked+`,"structured":{`+masked+`:[`+masked+`]}}`)
	r.fails("do", "", tools.Failed, "Bearer *** *** /***")
	equal(t, strings.Contains(string(testenv.Read(t, r.home+"/mcp/s.json")), "path-456"), false)

	elsewhere := newSite(t, nil)
	redirect := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	settings.URL = redirect.URL
	newRig(t, settings).fails("do", "", tools.Failed, "307")
	equal(t, elsewhere.sessions.Load(), 0)
}

func TestAServerThatIsDownIsUnreachable(t *testing.T) {
	s := newSite(t, nil)
	s.Close()
	newRig(t, s.settings()).fails("do", "", "unreachable", "the MCP server s", "refused")
}

func TestAListHasLimits(t *testing.T) {
	s := newSite(t, nil)
	s.list = `{"nextCursor":"same","tools":[]}`
	newRig(t, s.settings()).fails("list_tools", "", tools.Failed, "does not end")

	s = newSite(t, nil)
	s.list = `{"tools":[` + strings.Repeat(`{"name":"many"},`, maxTools) + `{"name":"get_a"},{"name":"get_a"},{"name":"get_b","inputSchema":{"type":"array"}}]}`
	settings := s.settings()
	newRig(t, settings).fails("list_tools", "", tools.TooLarge, "256", "tools = ")
	settings.Tools = []string{"get_*"}
	r := newRig(t, settings)
	contains(t, r.result("list_tools", ""), "another has its name", "schema is not usable")
	equal(t, r.names(), "mcp_s_get_a mcp_s_list_tools")
	r.fails("many", "", tools.UnknownTool)
	contains(t, Examine(r.servers.options, []Settings{settings})[0].Problems[0].Message, "left out", "get_b")
}

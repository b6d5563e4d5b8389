package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestMain(m *testing.M) {
	if len(os.Args) >= 3 && os.Args[1] == "serve" {
		serveStdio(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

// rig is a gate with servers behind it.
type rig struct {
	testing.TB
	home     string
	registry *tools.Registry
	servers  *Servers
}

func newRig(t testing.TB, servers ...Settings) *rig { return rigAt(t, t.TempDir(), "", servers...) }

func rigAt(t testing.TB, home, backend string, servers ...Settings) *rig {
	r := &rig{TB: t, home: home, registry: tools.NewRegistry(tools.Options{})}
	var before map[string]*tools.Tool
	r.servers = New(Options{
		Folder: filepath.Join(home, "mcp"), Workspace: filepath.Join(home, "workspace"), Hide: []string{home}, Sandbox: backend,
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }, Version: func() string { return "test" },
		Offer: func(offered map[string]*tools.Tool) error {
			for name, tool := range offered {
				if err := r.registry.Replace(tool); err != nil {
					t.Errorf("the gate refused %s: %v", name, err)
				}
			}
			for name := range before {
				if offered[name] == nil {
					r.registry.Remove(name)
				}
			}
			before = offered
			return nil
		},
	})
	r.registry.SetStandIn(r.servers.StandIn)
	r.servers.Configure(servers)
	t.Cleanup(r.servers.Close)
	return r
}

func (r *rig) callWith(ctx context.Context, tool, args string) tools.Reply {
	return r.registry.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "mcp_s_" + tool, Args: json.RawMessage(args)})
}

func (r *rig) result(tool, args string) string {
	r.Helper()
	reply := r.callWith(r.Context(), tool, args)
	if !reply.OK {
		r.Fatalf("%s failed: %+v", tool, *reply.Error)
	}
	return string(reply.Result)
}

func (r *rig) text(tool, args string) string {
	r.Helper()
	var got result
	testenv.Must(r, json.Unmarshal([]byte(r.result(tool, args)), &got))
	return got.Text
}

func (r *rig) fails(tool, args string, code tools.Code, says ...string) (message string) {
	r.Helper()
	reply := r.callWith(r.Context(), tool, args)
	if reply.OK || reply.Error.Code != code {
		r.Fatalf("%s: want %s, got %s %+v", tool, code, reply.Result, reply.Error)
	}
	contains(r, reply.Error.Message+"; "+reply.Error.Hint, says...)
	return reply.Error.Message
}

func (r *rig) names() string {
	var all []string
	for _, tool := range r.registry.List() {
		all = append(all, tool.Name)
	}
	return strings.Join(all, " ")
}

// log is what the fake stdio server has noted in its own folder.
func (r *rig) log() string {
	text, _ := os.ReadFile(filepath.Join(r.home, "mcp", "s", "log"))
	return string(text)
}

// rememberProtocol is a list on disk that makes the next start begin with that version.
func (r *rig) rememberProtocol(version string) {
	s := (*r.servers.current.Load())[0]
	s.known.Store(s.catalogue(listing{Protocol: version}, ""))
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

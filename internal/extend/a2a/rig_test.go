package a2a

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func call(ctx context.Context, client *Client, tool string, args object) tools.Reply {
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(client.Tools()...); err != nil {
		return tools.Failure("", err)
	}
	return registry.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: jsontext.Of(args)})
}

// want checks that the reply, as JSON, has each text, and returns the result or the error's details.
func want(t *testing.T, reply tools.Reply, texts ...string) (got result) {
	t.Helper()
	for _, text := range texts {
		if whole := string(jsontext.Of(reply)); !strings.Contains(whole, text) {
			t.Errorf("no %s in %.600s", text, whole)
		}
	}
	if reply.Error != nil {
		reply.Result = reply.Error.Details
	}
	_ = json.Unmarshal(reply.Result, &got)
	return got
}

// world is a network in which every dial leads to one server of ours. Names that
// start with "lan" resolve to a private address, and the others to a public one.
type world struct {
	*Client
	t *testing.T

	mu     sync.Mutex
	heard  []heard
	dialed []string
}

type heard struct {
	place, method, body string
	header              http.Header
}

// newWorld serves pages by host and path. The rest of the GETs are not found, and agent gets the POSTs.
func newWorld(t *testing.T, pages map[string]string, agent func(w http.ResponseWriter, h heard)) *world {
	world := &world{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var rpc struct{ Method string }
		_ = json.Unmarshal(body, &rpc)
		h := heard{r.Host + r.URL.EscapedPath(), rpc.Method, string(body), r.Header}
		world.mu.Lock()
		world.heard = append(world.heard, h)
		world.mu.Unlock()
		page, found := pages[h.place]
		switch {
		case strings.HasPrefix(page, "http"):
			http.Redirect(w, r, page, http.StatusTemporaryRedirect)
		case found:
			fmt.Fprint(w, page)
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		default:
			agent(w, h)
		}
	}))
	t.Cleanup(server.Close)
	world.Client = &Client{Workspace: t.TempDir(), Guard: netguard.Guard{
		Proxy:    func(*http.Request) (*url.URL, error) { return nil, nil },
		Attached: func() ([]net.Addr, error) { return nil, nil },
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if strings.HasPrefix(host, "lan") {
				return []netip.Addr{netip.MustParseAddr("192.168.7.7")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("93.184.216.34")}, nil
		},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			world.mu.Lock()
			world.dialed = append(world.dialed, address)
			world.mu.Unlock()
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		},
	}}
	return world
}

func (w *world) send(args object) tools.Reply {
	if args["agent_url"] == nil {
		args["agent_url"] = "http://agent.test"
	}
	return call(w.t.Context(), w.Client, "a2a_send", args)
}

func (w *world) requests() []heard {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.heard)
}

func (w *world) wantMethods(want string) {
	w.t.Helper()
	var methods []string
	for _, h := range w.requests() {
		methods = append(methods, h.method)
	}
	if got := strings.Join(strings.Fields(strings.Join(methods, " ")), " "); got != want {
		w.t.Errorf("the agent heard %q, want %q", got, want)
	}
}

func (w *world) addToken(address, header, value string) {
	parsed, err := url.Parse(address)
	testenv.Must(w.t, err)
	w.Tokens = append(w.Tokens, Token{URL: parsed, Header: header, Value: value})
}

const cardPlace = "agent.test/.well-known/agent-card.json"

func cardAt(endpoint string) map[string]string {
	return map[string]string{cardPlace: `{"name":"A","supportedInterfaces":[{"url":"` + endpoint + `","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`}
}

func task(state, rest string) string {
	return `{"jsonrpc":"2.0","id":"1","result":{"id":"t1","status":{"state":"` + state + `"}` + rest + `}}`
}

func always(body string) func(http.ResponseWriter, heard) {
	return func(w http.ResponseWriter, _ heard) { fmt.Fprint(w, body) }
}

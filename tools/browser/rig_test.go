package browser

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/chromium"
)

// The tests share one local and one remote browser, and each has a principal of its own.
var (
	cleanUps []func()
	public   = sync.OnceValue(func() *site { return newSite(httptest.NewServer) })
	secure   = sync.OnceValue(func() *site { return newSite(httptest.NewTLSServer) })
	local    = sync.OnceValue(func() *rig { return warm(Options{}) })
	remote   = sync.OnceValue(func() *rig { return warm(Options{Endpoint: endpoint()}) })
	endpoint = sync.OnceValue(startRemote)
	// resolved has every name that a page, or the browser for itself, has asked for.
	resolved sync.Map
	// ours has the addresses of the tests' servers. Nothing else is dialled.
	ours sync.Map
)

func TestMain(m *testing.M) {
	code := m.Run()
	for i := range cleanUps {
		cleanUps[len(cleanUps)-1-i]()
	}
	resolved.Range(func(host, _ any) bool {
		if !strings.HasSuffix(host.(string), ".example") {
			fmt.Println("FAIL: the browser's own traffic asked for", host)
			code = 1
		}
		return true
	})
	os.Exit(code)
}

type site struct {
	*httptest.Server
	hits sync.Map
}

// newSite serves whatever its query says: html, status, size, to (a redirect), cookie or attachment.
func newSite(start func(http.Handler) *httptest.Server) *site {
	s := &site{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Store(r.URL.Path, true)
		query := r.URL.Query()
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		for parameter, header := range map[string]string{"to": "Location", "cookie": "Set-Cookie", "attachment": "Content-Disposition", "type": "Content-Type"} {
			if query.Has(parameter) {
				w.Header().Set(header, query.Get(parameter))
			}
		}
		switch {
		case websocket.IsWebSocketUpgrade(r):
			if conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil); err == nil {
				conn.Close()
			}
		case query.Has("to"):
			w.WriteHeader(http.StatusFound)
		case r.URL.Path == "/missing":
			http.NotFound(w, r)
		case r.URL.Path == "/slow":
			time.Sleep(1200 * time.Millisecond)
			fmt.Fprint(w, "41 percent")
		case query.Has("status"):
			status, _ := strconv.Atoi(query.Get("status"))
			w.Header().Set("WWW-Authenticate", `Basic realm="pump"`)
			w.WriteHeader(status)
		case query.Has("size"):
			size, _ := strconv.Atoi(query.Get("size"))
			fmt.Fprint(w, strings.Repeat("x", size))
		case r.URL.Path == "/silent":
			<-r.Context().Done()
		case r.URL.Path == "/echo":
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s [%s] [%s] [%s]", r.Method, body, r.Header.Get("Cookie"), r.Header.Get("Proxy-Authorization"))
		default:
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			fmt.Fprint(packed, query.Get("html"))
		}
	}))
	ours.Store(s.Listener.Addr().String(), true)
	return s
}

func (s *site) requested() (paths []string) {
	s.hits.Range(func(path, _ any) bool { paths = append(paths, path.(string)); return true })
	return paths
}

func privateSite(t *testing.T) *site {
	s := newSite(httptest.NewServer)
	t.Cleanup(s.Close)
	return s
}

func serving(base, html string) string { return base + "/?html=" + url.QueryEscape(html) }
func page(html string) string          { return serving("http://shop.example", html) }

// testGuard sees the public site at every name under example, bar two.
func testGuard() netguard.Guard {
	const outside = "93.184.216.34"
	return netguard.Guard{
		Proxy:    func(*http.Request) (*url.URL, error) { return nil, nil },
		Attached: func() ([]net.Addr, error) { return nil, nil },
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			resolved.Store(host, true)
			switch {
			case host == "inside.example":
				return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
			case host == "nobody.example" || !strings.HasSuffix(host, ".example"):
				return nil, nil
			}
			return []netip.Addr{netip.MustParseAddr(outside)}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			switch address = strings.Replace(address, "inside.example", "127.0.0.1", 1); address {
			case outside + ":80", "shop.example:80":
				address = public().Listener.Addr().String()
			case outside + ":443":
				address = secure().Listener.Addr().String()
			}
			if _, ok := ours.Load(address); !ok {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return (&net.Dialer{}).DialContext(ctx, network, address)
		},
	}
}

type rig struct {
	*Browser
	registry *tools.Registry
}

func newRig(options Options) *rig {
	r := &rig{New(options), tools.NewRegistry(tools.Options{Policy: tools.Policy{
		Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"browser*"}}},
	}})}
	r.guard = testGuard()
	must(r.registry.Add(r.Tools()...))
	return r
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func tempDir() string {
	dir, err := os.MkdirTemp("", "browser-test")
	must(err)
	cleanUps = append(cleanUps, func() { os.RemoveAll(dir) })
	return dir
}

// warm is a rig whose browser outlasts each test.
func warm(options Options) *rig {
	options.Workspace = tempDir()
	r := newRig(options)
	_, err := r.acquire(context.Background(), false)
	must(err)
	cleanUps = append(cleanUps, r.Close)
	return r
}

// startRemote runs a browser that resolves no name but, unlike ours, could dial loopback by itself.
func startRemote() string {
	dir := tempDir()
	flags := slices.DeleteFunc(chromium.Flags(dir, true), func(flag string) bool { return strings.HasPrefix(flag, "--proxy") })
	cmd := exec.Command("chromium", append(flags, "--remote-debugging-port=0", "--remote-debugging-pipe", blank)...)
	lifeline, held, err := os.Pipe() // it ends when this does, even if the tests panic
	must(err)
	cmd.ExtraFiles = []*os.File{lifeline, os.Stderr}
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}, &syscall.SysProcAttr{Setpgid: true}
	must(cmd.Start())
	cleanUps = append(cleanUps, func() { held.Close(); _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); _ = cmd.Wait() })
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	for {
		text, _ := os.ReadFile(filepath.Join(dir, "profile", "DevToolsActivePort"))
		if port, _, ok := strings.Cut(string(text), "\n"); ok {
			return "http://127.0.0.1:" + port
		}
		must(clock.Sleep(ctx, pollInterval))
	}
}

// A user calls tools as one principal.
type user struct {
	*testing.T
	*rig
	who tools.Principal
}

func (r *rig) user(t *testing.T, origin tools.Origin) user {
	u := user{t, r, tools.Principal{Origin: origin, Key: t.Name()}}
	t.Cleanup(func() { r.emptyIfIdle(u.who, 0) })
	return u
}

func (u user) tab() *tab {
	u.seatsMu.Lock()
	defer u.seatsMu.Unlock()
	return u.seats[u.who].tab
}

// needChromium leaves a sweep to `make sweep`, since each tab and browser takes a while.
func needChromium(t *testing.T) {
	if strings.HasPrefix(t.Name(), "TestSweep") && !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	testenv.Program(t, "chromium", "chromium")
}

func onLocal(t *testing.T) user {
	needChromium(t)
	return local().user(t, tools.CLI)
}

func onBoth(t *testing.T, test func(user)) {
	needChromium(t)
	t.Run("local", func(t *testing.T) { test(local().user(t, tools.CLI)) })
	t.Run("remote", func(t *testing.T) { test(remote().user(t, tools.CLI)) })
}

// onRemote is for a sweep that repeats what a quick test does with a local browser.
func onRemote(t *testing.T) user {
	needChromium(t)
	return remote().user(t, tools.CLI)
}

// call takes names and values in turn.
func (u user) call(tool string, pairs ...any) tools.Reply {
	args := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	text, _ := json.Marshal(args)
	return u.registry.Call(context.Background(), u.who, tools.Request{Tool: tool, Args: text})
}

type answer struct {
	*testing.T
	result
}

func (u user) do(tool string, pairs ...any) answer {
	u.Helper()
	reply, a := u.call(tool, pairs...), answer{T: u.T}
	if !reply.OK {
		u.Fatalf("%s %v: %s: %s", tool, pairs, reply.Error.Code, reply.Error.Message)
	}
	must(json.Unmarshal(reply.Result, &a.result))
	return a
}

func (u user) open(html string) answer {
	u.Helper()
	return u.do("browser_navigate", "url", page(html))
}

func (u user) act(action string, pairs ...any) answer {
	u.Helper()
	return u.do("browser", append(pairs, "action", action)...)
}

func (u user) holds(expression string, want any) {
	u.Helper()
	u.do("browser_run_js", "expression", expression).has("result", want)
}

func (a answer) has(key string, want any) answer {
	a.Helper()
	if got := a.result[key]; fmt.Sprint(got) != fmt.Sprint(want) {
		a.Errorf("%s is %.500q, want %.500q", key, fmt.Sprint(got), fmt.Sprint(want))
	}
	return a
}

func (u user) fails(code tools.Code, words, tool string, pairs ...any) {
	u.Helper()
	reply := u.call(tool, pairs...)
	if reply.OK {
		u.Fatalf("%s %v gave %s, want %s", tool, pairs, reply.Result, code)
	}
	if e := reply.Error; e.Code != code || !strings.Contains(e.Message+" "+e.Hint, words) {
		u.Errorf("%s %v: %s: %s (%s), want %s with %q", tool, pairs, e.Code, e.Message, e.Hint, code, words)
	}
}

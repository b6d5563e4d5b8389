package app

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func proxyRig(t *testing.T, text string) (*Daemon, func(tool, args, want string)) {
	for _, name := range strings.Fields("HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY") {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	daemon, err := load(t, text, Options{})
	testenv.Must(t, err)
	testenv.Write(t, string(daemon.config.Home), "config.toml", text)
	return daemon, func(tool, args, want string) {
		t.Helper()
		reply := daemon.registry.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: []byte(args)})
		if got := fmt.Sprint(string(reply.Result), reply.Error); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s %s: got %s, want %s", tool, args, got, want)
		}
	}
}

// Tinyproxy hands every request to the test's own server, so the names need not exist.
func TestOneSettingSendsEveryClientThroughTinyproxy(t *testing.T) {
	program := testenv.Program(t, "tinyproxy", "tinyproxy-bin")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"via=%t"}}]}`, r.Header.Get("Via") != "")
	}))
	defer site.Close()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	free.Close()
	settings := fmt.Sprintf("Listen 127.0.0.1\nPort %d\nBasicAuth me hunter2\nLogLevel Info\nUpstream http %s\n", free.Addr().(*net.TCPAddr).Port, site.Listener.Addr())
	proxy := testenv.Start(t, exec.Command(program, "-d", "-c", testenv.Write(t, t.TempDir(), "tinyproxy.conf", settings)))
	proxy.Await("Accepting connections")

	t.Setenv("PROXY_PASSWORD", "hunter2")
	_, call := proxyRig(t, "[model]\nbase_url = 'http://model.test/v1'\nname = 'm'\n[channels.webhook]\nurl = 'http://hook.test/'\n"+
		"[http_request]\nenabled = true\nallowed_domains = ['api.test']\n[proxy]\npassword_env = 'PROXY_PASSWORD'\n")
	call("proxy_config", fmt.Sprintf(`{"action":"set","all_proxy":"me@%s"}`, free.Addr()), `"enabled":true`)
	call("web_fetch", `{"url":"http://page.test","allow_private":true}`, "via=true")
	call("http_request", `{"url":"http://api.test","allow_private":true}`, "via=true")
	call("web_fetch", fmt.Sprintf(`{"url":%q,"allow_private":true}`, site.URL), "via=false")
	call("prompt", `{"prompt":"hello"}`, "via=true")
	call("channel_send", `{"channel":"webhook","recipient":"me","message":"hello"}`, "id")
	call("outbox_drain", `{}`, "{")
	proxy.Await("POST http://hook.test/")
}

func TestProxyConfig(t *testing.T) {
	daemon, call := proxyRig(t, "# mine\n")
	wantProxy := func(service, want string) {
		t.Helper()
		got, err := daemon.proxyFor(service)(httptest.NewRequest(http.MethodGet, "https://a.test", nil))
		if fmt.Sprint(got) != want || err != nil {
			t.Errorf("%s goes through %v, %v", service, got, err)
		}
	}
	call("proxy_config", `{"action":"set","https_proxy":"http://me:hunter2@p:1","no_proxy":"lan, 10.0.0.0/8","services":["tool.*"]}`, `"no_proxy":["lan","10.0.0.0/8"]`)
	call("proxy_config", `{}`, `"runtime_proxy":{"enabled":true,"scope":"services","http_proxy":"","https_proxy":"http://***@p:1"`)
	wantProxy("tool.browser", "http://me:hunter2@p:1")
	wantProxy("provider.openai", "<nil>")

	saved := string(testenv.Read(t, daemon.config.Path))
	for args, want := range map[string]string{
		`{"action":"set","all_proxy":"ftp://me:hunter2@p"}`: "not valid", `{"action":"set","services":"tool.x"}`: "no service", `{"action":"set","scope":"x"}`: "scope cannot",
		`{"all_proxy":"p:2"}`: "takes no settings", `{"action":"apply_env"}`: "scope environment", `{"action":"list_services"}`: "memory.embeddings",
	} {
		call("proxy_config", args, want)
	}
	daemon.registry.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"*"}}}})
	for _, who := range []tools.Principal{{Origin: tools.CLI, Model: true}, {Origin: tools.MQTT}, {Origin: tools.Config}} {
		for action, allowed := range map[string]bool{"get": true, "set": false, "disable": false, "clear_env": false} {
			if reply := daemon.registry.Call(t.Context(), who, tools.Request{Tool: "proxy_config", Args: fmt.Appendf(nil, `{"action":%q}`, action)}); reply.OK != allowed {
				t.Errorf("%+v, %s: %v", who, action, reply.Error)
			}
		}
	}
	if now := string(testenv.Read(t, daemon.config.Path)); now != saved || !strings.HasPrefix(now, "# mine\n") {
		t.Errorf("the config has become %q", now)
	}

	call("proxy_config", `{"action":"set","scope":"environment"}`, `"HTTPS_PROXY":"http://***@p:1"`)
	call("proxy_config", `{"action":"clear_env"}`, `"HTTPS_PROXY":""`)
	call("proxy_config", `{"action":"apply_env"}`, `"HTTPS_PROXY":"http://***@p:1"`)
	call("proxy_config", `{"action":"disable"}`, `"HTTPS_PROXY":""`)
	wantProxy("tool.browser", "<nil>")
	os.Setenv("https_proxy", "q:2")
	wantProxy("tool.browser", "http://q:2")
	call("proxy_config", `{"action":"set","scope":"rantaiclaw","https_proxy":null}`, `"enabled":false,"scope":"edgeclaw","http_proxy":"","https_proxy":""`)
}

func TestAFaultInTheWebTablesHasItsLine(t *testing.T) {
	for _, text := range []string{
		"[proxy]\nall_proxy = 'ftp://me:hunter2@p'", "[proxy]\nenabled = true", "[proxy]\nno_proxy = ['a b']", "[web_fetch]\nallowed_domains = []",
		"[http_request]\nallowed_domains = ['a.test/v1']", "[http_request]\ntimeout_secs = 601",
	} {
		if _, err := load(t, text, Options{}); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2") || tools.AsError(err).Hint == "" {
			t.Errorf("%q: %v", text, err)
		}
	}
}

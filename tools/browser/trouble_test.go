package browser

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestSweepWhatWouldWaitForAPersonIsEnded(t *testing.T) {
	onBoth(t, func(u user) {
		u.fails(tools.Failed, `dialog (alert), which was dismissed: "Hello"`, "browser_navigate", "url", page(`<title>T</title><script>alert('Hello')</script>
			<button onclick="answer = confirm('Sure?')">Ask</button> <a href=/next target=_blank>Tab</a> <a href="/?attachment=attachment">Save</a>
			<input type=file><script>onbeforeunload = e => e.preventDefault()</script>`))
		u.fails(tools.Failed, "window.confirm = () => true", "browser_click", "selector", "Ask")
		u.holds("answer", false)
		u.fails(tools.Failed, "new window, which was closed: http://shop.example/next", "browser_click", "selector", "Tab")
		tab := u.tab()
		testenv.Eventually(u, "the popup is closed", func() bool {
			var found struct{ TargetInfos []targetInfo }
			testenv.Must(u, tab.engine.Call(u.Context(), "", "Target.getTargets", nil, &found))
			return !slices.ContainsFunc(found.TargetInfos, func(i targetInfo) bool {
				return i.Type == "page" && i.BrowserContextID == tab.profile && i.TargetID != tab.target
			})
		})
		u.fails(tools.Failed, "asked for a file", "browser_click", "selector", "input")
		u.fails(tools.Failed, "download", "browser_click", "selector", "Save")
		u.fails(tools.Failed, "download", "browser_navigate", "url", "http://shop.example/?attachment=attachment")
		u.open("<title>Next</title>")
		u.fails(tools.Timeout, "did not finish in 300ms", "browser_navigate", "url", "http://shop.example/silent", "timeout_ms", 300)
		u.do("browser_read_page").has("title", "Next")
	})
}

func TestSweepAPageThatHangsIsReplaced(t *testing.T) {
	for name, script := range map[string]string{"loop": "for (;;);", "dialogs": "for (;;) alert(1)"} {
		t.Run(name, func(t *testing.T) {
			u := onLocal(t)
			u.open("<body>")
			u.tab().patience = 500 * time.Millisecond
			u.fails(tools.Timeout, "stopped responding", "browser_run_js", "expression", script, "timeout_ms", 500)
			u.open("<title>Next</title>").has("title", "Next")
		})
	}
}

func TestSweepACrashedPageIsReplaced(t *testing.T) {
	u := onLocal(t)
	u.open("<body>")
	tab := u.tab()
	tab.answer(tab.session, command{"Page.crash", nil})
	u.fails(tools.Interrupted, "crashed", "browser_wait_for", "text", "never")
	u.open("<title>Next</title>").has("title", "Next")
}

func TestAMissingBrowserSaysWhatToDo(t *testing.T) {
	broken := testenv.Write(t, t.TempDir(), "browser", "#!/bin/sh\necho no libnss3 >&2")
	testenv.Must(t, os.Chmod(broken, 0o700))
	newRig(Options{Program: broken}).user(t, tools.CLI).fails(tools.Unavailable, "did not start: no libnss3", "browser_navigate", "url", page(""))
	t.Setenv("DISPLAY", "")
	t.Setenv("WAYLAND_DISPLAY", "")
	if runtime.GOOS == "linux" {
		newRig(Options{Program: broken}).user(t, tools.CLI).fails(tools.Unavailable, "no display", "browser_navigate", "url", page(""), "headless", false)
	}
	t.Setenv("PATH", t.TempDir())
	r := newRig(Options{Program: "chromium"})
	r.user(t, tools.CLI).fails(tools.Unavailable, "chrome_path", "browser_navigate", "url", page(""))
	if _, err := r.Render(context.Background(), RenderRequest{URL: page("")}); tools.AsError(err).Code != tools.Unavailable {
		t.Errorf("Render gave %v", err)
	}
	if offered := r.registry.ForModel(tools.Principal{Origin: tools.CLI}); len(offered) > 0 {
		t.Errorf("the model is offered %d tools", len(offered))
	}
}

func TestOnlyALoopbackEndpointBypassesTheProxy(t *testing.T) {
	proxy, notABrowser := privateSite(t), privateSite(t)
	address, _ := url.Parse(proxy.URL)
	for _, endpoint := range []string{notABrowser.URL + "/near?token=hunter2", "http://me:hunter2@far.example/far"} {
		u := newRig(Options{Endpoint: endpoint, Proxy: http.ProxyURL(address)}).user(t, tools.CLI)
		if e := u.call("browser_navigate", "url", page("")).Error; e.Code != netguard.Unreachable || !strings.Contains(e.Message, "not a DevTools") || strings.Contains(e.Message, "hunter2") {
			t.Errorf("%s gave %+v", endpoint, e)
		}
		if _, err := u.Render(t.Context(), RenderRequest{URL: page("")}); tools.AsError(err).Code != tools.Unavailable {
			t.Errorf("Render gave %v, so the page would not be fetched plainly", err)
		}
	}
	if got := fmt.Sprint(proxy.requested(), notABrowser.requested()); got != "[/far/json/version] [/near/json/version]" {
		t.Errorf("the proxy and the endpoint saw %s", got)
	}
}

func TestSweepAnAnswerWithNoPageSaysWhy(t *testing.T) {
	u := onLocal(t)
	u.open("<body>")
	u.fails(tools.Failed, "wants a login", "browser_navigate", "url", "http://shop.example/a?status=401")
	u.fails(tools.Failed, "an error and no page", "browser_navigate", "url", "http://shop.example/b?status=500")
	u.fails(tools.Failed, "shop.example/c gave no page", "browser_navigate", "url", "http://shop.example/c?status=204")
}

func TestSweepARemoteBrowserIsSentLargeFilesWhole(t *testing.T) {
	u := onRemote(t)
	u.open("<body>")
	u.holds(`(await Promise.all([131071, 131072, 131073, 2e6, 9e6].map(n => fetch('/?size=' + n).then(r => r.text()).then(t => t.length, () => 'refused')))).join()`,
		"131071,131072,131073,2000000,refused")
}

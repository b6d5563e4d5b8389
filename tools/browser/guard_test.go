package browser

import (
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// loads has a page load from base in each way, and gives the paths that it asks for.
func loads(u user, base string) (paths []string) {
	u.Helper()
	u.do("browser_run_js", "expression", fmt.Sprintf(`const base = %q, ended = (e, ...types) => new Promise(r => types.forEach(t => e.addEventListener(t, r)))
		const add = (tag, src) => ended(document.body.appendChild(Object.assign(document.createElement(tag), {src})), 'load', 'error')
		const get = u => 'fetch("' + u + '", {mode: "no-cors"}).catch(() => {})'
		await Promise.all([add('img', base + '/image'), add('script', base + '/script'), add('iframe', base + '/frame'),
			eval(get(base + '/fetch')), eval(get('/?to=' + base + '/redirect')),
			ended(new Worker('/?type=text/javascript&html=' + encodeURIComponent(get(base + '/worker') + '.then(() => postMessage(1))')), 'message'),
			add('iframe', 'http://other.example/?html=' + encodeURIComponent('<img src="' + base + '/nested">')),
			ended(new WebSocket(base.replace('http', 'ws') + '/socket'), 'close')]); 0`, base))
	return []string{"/image", "/script", "/frame", "/fetch", "/redirect", "/worker", "/nested", "/socket"}
}

func TestAllThatAPageLoadsIsJudged(t *testing.T) { judgeAllLoads(onLocal(t)) }

func TestSweepAllThatAPageLoadsIsJudgedRemotely(t *testing.T) { judgeAllLoads(onRemote(t)) }

func judgeAllLoads(u user) {
	inside := privateSite(u.T)
	u.open("<body>")
	loads(u, inside.URL)
	loads(u, strings.Replace(inside.URL, "127.0.0.1", "inside.example", 1))
	u.fails(tools.Failed, "new window", "browser_run_js", "expression", fmt.Sprintf("open(%q); 0", inside.URL))
	u.open("<img src="+inside.URL+">").has("blocked", "[127.0.0.1]")
	u.fails(tools.Denied, "127.0.0.1 is a loopback address", "browser_run_js", "expression", fmt.Sprintf("location = %q", inside.URL))
	u.fails(tools.Denied, "allow_private", "browser_navigate", "url", inside.URL)
	u.fails(tools.Denied, "127.0.0.1 is a loopback address", "browser_navigate", "url", "http://shop.example/?to="+inside.URL)
	u.fails(tools.Denied, "inside.example is a loopback address", "browser_navigate", "url", "https://inside.example/")
	if got := inside.requested(); len(got) > 0 {
		u.Errorf("the private server was asked for %v", got)
	}

	// The same loads reach a public server, or the above would prove nothing.
	u.open("<body>")
	prefix := "/" + u.Name()
	for _, path := range loads(u, "http://cdn.example"+prefix) {
		if want := path != "/socket" || u.options.Endpoint == ""; slices.Contains(public().requested(), prefix+path) != want {
			u.Errorf("%s reached the public server: %v", path, !want)
		}
	}
}

func TestSweepWebRTCSendsNothing(t *testing.T) {
	u := onLocal(t)
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer packets.Close()
	stream, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Must(t, err)
	defer stream.Close()
	u.open("<body>")
	u.holds(fmt.Sprintf(`const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:%s'}, {urls: 'turn:%s?transport=tcp', username: 'a', credential: 'b'}]}), found = []
		peer.onicecandidate = e => e.candidate && found.push(e.candidate.candidate)
		peer.createDataChannel(''); await peer.setLocalDescription(); await new Promise(r => setTimeout(r, 500)); found`, packets.LocalAddr(), stream.Addr()), "[]")
	soon := time.Now().Add(100 * time.Millisecond)
	testenv.Must(t, packets.SetDeadline(soon))
	if _, _, err := packets.ReadFrom(make([]byte, 1500)); err == nil {
		t.Error("a STUN packet came")
	}
	testenv.Must(t, stream.SetDeadline(soon.Add(100*time.Millisecond)))
	if _, err := stream.Accept(); err == nil {
		t.Error("a TURN connection came")
	}
}

func TestSweepOnlyWebPagesOpen(t *testing.T) {
	onBoth(t, func(u user) {
		file := "file://" + testenv.Write(u, u.TempDir(), "secret.txt", "secret")
		u.open("<title>Web</title>")
		for _, address := range []string{file, "chrome://version", "view-source:" + file, "javascript:1", "data:text/html,x", "shop.example"} {
			u.fails(tools.InvalidArgs, "http://", "browser_navigate", "url", address, "allow_private", true)
		}
		for _, address := range []string{file, "chrome://version"} {
			u.do("browser_run_js", "expression", fmt.Sprintf("location = %q", address)).has("status", 200).has("title", "Web")
		}
		u.fails(tools.Failed, "did not load", "browser_navigate", "url", "http://shop.example/?to="+url.QueryEscape(file))
		u.fails(tools.NotFound, "no host named nobody.example", "browser_navigate", "url", "http://nobody.example")
		u.fails(tools.Failed, "certificate is not trusted", "browser_navigate", "url", "https://shop.example")
		time.Sleep(3 * time.Second) // TestMain sees any check for a captive portal that this sets off
		u.open("<title>Again</title>").has("title", "Again")
	})
}

func TestSweepAGrantStaysWithItsCaller(t *testing.T) {
	onBoth(t, func(u user) {
		inside, unnamed := privateSite(u.T), privateSite(u.T)
		stranger, model := u.user(u.T, tools.MQTT), u
		model.who.Model = true
		u.do("browser_navigate", "url", serving(inside.URL, "<title>Router</title>"), "allow_private", true)
		u.fails(tools.Denied, "loopback", "browser_navigate", "url", inside.URL)
		u.do("browser_read_page").has("title", "Router")
		u.holds("(await fetch('/later')).status", 200)
		u.do("browser_run_js", "expression", fmt.Sprintf("fetch(%q).catch(() => 0)", strings.Replace(unnamed.URL, "127.0.0.1", "inside.example", 1))).
			has("blocked", "[inside.example]")
		stranger.fails(tools.Denied, "allow_private", "browser_navigate", "url", inside.URL, "allow_private", true)
		stranger.fails(tools.Denied, "allow_private", "browser", "action", "open", "url", inside.URL, "allow_private", true)
		for _, other := range []user{stranger, model} {
			other.fails(tools.NotFound, "no page open", "browser_read_page")
			other.do("browser_close").has("closed", false)
		}

		u.do("browser_navigate", "url", page("<body>")+"&cookie=a%3D1")
		u.fails(tools.NotFound, "no page before", "browser_back")
		u.holds(fmt.Sprintf("fetch(%q, {mode: 'no-cors'}).catch(() => 'refused')", inside.URL), "refused")
		stranger.open("<body>")
		stranger.holds("document.cookie", "")
		u.holds("document.cookie", "a=1")
	})
}

func TestSweepAReusedTabIsGuardedAndOnlyTheCLIs(t *testing.T) {
	needChromium(t)
	r := newRig(Options{Endpoint: endpoint(), ReuseTab: true})
	defer r.Close()
	u, stranger, inside := r.user(t, tools.CLI), r.user(t, tools.MQTT), privateSite(t)
	u.do("browser_navigate", "url", page("<body>")+"&cookie=kept%3D1")
	first := u.tab().target
	u.do("browser_navigate", "url", serving(inside.URL, "x"), "allow_private", true)
	u.do("browser_close")
	stranger.open("<body>")
	stranger.holds("document.cookie", "")
	u.open("<body>")
	u.holds("[document.cookie, history.length]", "[kept=1 2]")
	if again := u.tab().target; again != first {
		t.Errorf("the tab was %s and is %s", first, again)
	}
	u.fails(tools.Denied, "loopback", "browser_navigate", "url", "http://shop.example/?to="+inside.URL)
}

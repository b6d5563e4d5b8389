package netguard

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const public4, public6 = "93.184.215.14", "2606:2800:21f::1"

// world is a made-up network. Whatever is dialled, the test's own server answers.
type world struct {
	Guard
	mu      sync.Mutex
	dialled []string
}

func newWorld(server *httptest.Server, hosts map[string]string) *world {
	w := &world{}
	w.Guard = Guard{
		Proxy:    http.ProxyURL(nil),
		Attached: func() ([]net.Addr, error) { return nil, nil },
		Resolve: func(_ context.Context, host string) (found []netip.Addr, _ error) {
			for address := range strings.FieldsSeq(hosts[host]) {
				found = append(found, netip.MustParseAddr(address))
			}
			return found, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.dialled = append(w.dialled, address)
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	return w
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func echoHost(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	}
	_, _ = io.WriteString(w, r.Host+r.Referer())
}

// get returns the body, or the error's code, message and hint.
func (w *world) get(address string) string {
	client := w.Client()
	defer client.CloseIdleConnections()
	response, err := client.Get(address)
	if err != nil {
		failure := Explain(err)
		return string(failure.Code) + ": " + failure.Message + "; " + failure.Hint
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestAddressesAreJudgedInEveryDisguise(t *testing.T) {
	_, own, _ := net.ParseCIDR("2a02:8010:1:2::/64")
	for want, addresses := range map[string]string{
		"":                   public4 + " " + public6 + " 172.32.0.1 100.128.0.1 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1 2001:4860::1 2a02:8010:1:3::1",
		"a loopback address": "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1 2002:7f00:1:: ::1%lo",
		"a private address": "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fc00::1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:c0a8:101::1 " +
			"2606:2800::5efe:10.0.0.1 2002:808:808::200:5efe:10.0.0.1",
		"a link-local address": "169.254.1.1 fe80::1 fe80::1%eth0 64:ff9b::169.254.1.1",
		"a reserved address": "0.0.0.0 0.1.2.3 :: 100.64.0.1 192.0.0.8 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 ff02::1 fec0::1 " +
			"::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::808:808 100::1 2001:0:808:808::1 2001:db8::1 2001:db8::1%eth0",
		"an address on this host's own network": "2a02:8010:1:2::99",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := kind(netip.MustParseAddr(address), []net.Addr{own}); got != want {
				t.Errorf("%s is %q, want %q", address, got, want)
			}
		}
	}
}

func TestAnIPv6WrapperIsJudgedAsWhatItCarries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		a, b, c, d := byte(random.Int()), byte(random.Int()), byte(random.Int()), byte(random.Int())
		want := kind(netip.AddrFrom4([4]byte{a, b, c, d}), nil)
		for _, wrapped := range [][16]byte{{10: 0xff, 0xff, a, b, c, d}, {0, 0x64, 0xff, 0x9b, 12: a, b, c, d}, {0x20, 2, a, b, c, d, 15: 1}} {
			if got := kind(netip.AddrFrom16(wrapped), nil); got != want {
				t.Fatalf("%v is %q, want %q", netip.AddrFrom16(wrapped), got, want)
			}
		}
	}
}

func TestOnlyJudgedAddressesAreDialled(t *testing.T) {
	server := serve(t, echoHost)
	hosts := map[string]string{"a.test": public4, "six.test": public6, "nas.test": "192.168.1.9", "mixed.test": "10.0.0.1 " + public4, "2130706433": "127.0.0.1"}
	const first = public4 + ":80"
	for _, test := range []struct {
		url, want, dialled string
		allowPrivate       bool
	}{
		{url: "HTTP://a.test", want: "a.test", dialled: first},
		{url: "http://six.test:81", want: "six.test:81", dialled: "[" + public6 + "]:81"},
		{url: "http://mixed.test", want: "mixed.test", dialled: first},
		{url: "http://nas.test", want: `denied: nas.test is a private address; set "allow_private"`},
		{url: "http://nas.test", allowPrivate: true, want: "nas.test", dialled: "nas.test:80"},
		{url: "http://2130706433", want: "denied"},
		{url: "https://[::ffff:7f00:1]", want: "denied"},
		{url: "http://a.test@10.0.0.1", want: "denied"},
		{url: "http://nowhere.test", want: "not_found: there is no host named nowhere.test"},
		{url: "ftp://a.test", allowPrivate: true, want: "invalid_args"},
		{url: "http://a.test?to=http://nas.test", want: "denied", dialled: first},
		{url: "http://a.test?to=file:///firmware.hex", want: "denied: the server redirected", dialled: first},
		{url: "http://a.test?to=http://%25zz/?secret", want: "unreachable: the server's answer is not valid HTTP", dialled: first},
		{url: "http://a.test?secret&to=//six.test", want: "six.test", dialled: first + " [" + public6 + "]:80"},
		{url: "http://a.test?to=%23again", want: "failed: the server redirected more than 10 times", dialled: first},
		{url: "https://a.test?secret", want: "failed: the server does not speak TLS", dialled: public4 + ":443"},
	} {
		w := newWorld(server, hosts)
		w.AllowPrivate = test.allowPrivate
		got := w.get(test.url)
		if !strings.HasPrefix(got, test.want) || strings.Contains(got, "secret") || strings.Join(slices.Compact(w.dialled), " ") != test.dialled {
			t.Errorf("%s: got %q after dialling %v", test.url, got, w.dialled)
		}
	}
}

func TestANameThatChangesItsAnswerIsJudgedAgain(t *testing.T) {
	hosts := map[string]string{"a.test": public4}
	w := newWorld(serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		echoHost(w, r)
	}), hosts)
	resolve := w.Resolve
	w.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
		defer func() { hosts[host] = "127.0.0.1" }()
		return resolve(ctx, host)
	}
	if got := w.get("http://a.test?to=/next"); !strings.HasPrefix(got, "denied") || !slices.Equal(w.dialled, []string{public4 + ":80"}) {
		t.Errorf("got %q after dialling %v", got, w.dialled)
	}
}

func TestACertificateIsCheckedAgainstTheName(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(echoHost))
	defer server.Close()
	w := newWorld(server, map[string]string{"example.com": public4, "other.test": public4})
	w.Roots = x509.NewCertPool()
	w.Roots.AddCert(server.Certificate())
	if good, bad := w.get("https://example.com"), w.get("https://other.test"); good != "example.com" || !strings.Contains(bad, "clock") {
		t.Errorf("got %q and %q", good, bad)
	}
}

func TestAProxyIsGivenTheJudgedAddress(t *testing.T) {
	// This proxy answers for the far server itself, with what it was asked.
	proxy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6c2VjcmV0" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			_, _ = io.WriteString(w, r.RequestURI)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if inner, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"+inner.Host+" at "+r.RequestURI)
		}
	})
	secure := httptest.NewTLSServer(proxy)
	defer secure.Close()
	servers := map[string]*httptest.Server{"http": serve(t, proxy), "https": secure}
	for _, test := range []struct {
		proxy, url, want, dialled string
		allowPrivate              bool
	}{
		{proxy: "http://me:secret@10.0.0.2:3128", url: "http://a.test", want: "a.test at " + public4 + ":80", dialled: "10.0.0.2:3128"},
		{proxy: "https://me:secret@example.com", url: "http://a.test", want: "a.test at " + public4 + ":80", dialled: "example.com:443"},
		{proxy: "http://me:secret@proxy", url: "https://nas.test", want: "denied"},
		{proxy: "http://me:secret@proxy", url: "http://inside.test", want: "not_found: there is no host named inside.test; this host must look"},
		{proxy: "http://me:secret@proxy", url: "http://inside.test/", allowPrivate: true, want: "http://inside.test/", dialled: "proxy:80"},
		{proxy: "http://you:secret@proxy", url: "https://a.test", want: "failed: the proxy would not connect", dialled: "proxy:80"},
		{proxy: "http://you:secret@proxy", url: "https://a.test", allowPrivate: true, want: "failed: the proxy would not connect", dialled: "proxy:80"},
		{proxy: "gopher://proxy", url: "http://a.test", want: "unavailable"},
	} {
		through, err := url.Parse(test.proxy)
		testenv.Must(t, err)
		w := newWorld(servers[through.Scheme], map[string]string{"a.test": public4, "nas.test": "192.168.1.9"})
		w.Proxy, w.AllowPrivate, w.Roots = http.ProxyURL(through), test.allowPrivate, x509.NewCertPool()
		w.Roots.AddCert(secure.Certificate())
		if got := w.get(test.url); !strings.HasPrefix(got, test.want) || strings.Contains(got, "secret") || strings.Join(w.dialled, " ") != test.dialled {
			t.Errorf("%s through %s: got %q after dialling %v", test.url, test.proxy, got, w.dialled)
		}
	}
}

func TestASOCKSProxyIsGivenTheJudgedAddress(t *testing.T) {
	w := newWorld(nil, map[string]string{"a.test": public4})
	w.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5h", Host: "proxy"})
	asked := make([]byte, 10)
	w.Dial = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_, _ = io.ReadFull(far, make([]byte, 3))
			_, _ = far.Write([]byte{5, 0})
			_, _ = io.ReadFull(far, asked)
			_, _ = far.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
			_, _ = http.ReadRequest(bufio.NewReader(far))
			_, _ = io.WriteString(far, "HTTP/1.0 200 OK\r\n\r\nhello")
		}()
		return near, nil
	}
	if got := w.get("http://a.test"); got != "hello" || !slices.Equal(asked, []byte{5, 1, 0, 1, 93, 184, 215, 14, 0, 80}) {
		t.Errorf("got %q after asking % x", got, asked)
	}
}

func TestDeadIPv6CostsOnlyItsHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := newWorld(nil, map[string]string{"a.test": public6 + " 2606:2800:21f::2 " + public4}), time.Now()
		w.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
			if strings.HasPrefix(address, "[") {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			near, _ := net.Pipe()
			return near, nil
		}
		if _, err := w.connect(t.Context(), "tcp", "a.test:80"); err != nil || time.Since(began) != headStart {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestParseRefusesWhatIsNotAWebURL(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff HTTPS://me:secret@a.test/a%20b.hex?secret#secret\r\n": "https://a.test/a%20b.hex",
		"a.test/x?secret": "does not start with http", "file:///secret": "does not start with http", "http:secret": "has no host",
		"http://me:secret#@a.test": "not well formed", "http://a.test:65536": "port outside", "http://a.test/" + strings.Repeat("x", maxURL): "longer",
	} {
		parsed, err := Parse(text)
		if err == nil {
			err = errors.New(Redact(parsed))
		}
		if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzNothingPrivateIsDialled(f *testing.F) {
	for _, text := range []string{"http://a.test", "http://[fe80::1%25eth0]/", "https://0x7f.1", "http://１０.0.0.1", "http://10.0.0.1.:80", "http://[::]"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		w := newWorld(nil, map[string]string{parsed.Hostname(): "10.0.0.1"})
		w.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
			if to, err := netip.ParseAddrPort(address); err != nil || kind(to.Addr(), nil) != "" {
				t.Errorf("%q dialled %s", text, address)
			}
			return nil, tools.Errorf(tools.Failed, "no network")
		}
		w.get(parsed.String())
	})
}

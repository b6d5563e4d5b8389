package netguard

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestConnectJudgesAsAClientDoes(t *testing.T) {
	for _, test := range []struct {
		address, proxy string
		private        bool
		want           string
	}{
		{address: "a.test:22", want: public4 + ":22 hello"},
		{address: "[" + public6 + "]:443", want: "[" + public6 + "]:443 hello"},
		{address: "nas.test:443", want: "denied"},
		{address: "[::1]:443", want: "denied"},
		{address: "none.test:443", want: "not_found"},
		{address: "nas.test:443", private: true, want: "nas.test:443 hello"},
		{address: "a.test:443", proxy: "proxy", want: "CONNECT " + public4 + ":443 hello"},
		{address: "nas.test:443", proxy: "proxy", want: "denied"},
		{address: "nas.test:443", proxy: "proxy", private: true, want: "CONNECT nas.test:443 hello"},
		{address: "nas.test:443", proxy: "mute", private: true, want: "unreachable"},
		{address: "a.test:443", proxy: "gopher://me:secret@proxy", want: "unavailable"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(nil, map[string]string{"a.test": "10.0.0.1 " + public4, "nas.test": "192.168.1.9"})
			w.AllowPrivate, w.Proxy = test.private, func(r *http.Request) (*url.URL, error) { return Proxies{HTTPS: test.proxy}.For(r.URL) }
			w.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
				near, far := net.Pipe()
				go func() {
					defer far.Close()
					switch address {
					case "mute:80":
						_, _ = io.Copy(io.Discard, far)
					case "proxy:80": // the far end's greeting comes with the proxy's answer
						request, _ := http.ReadRequest(bufio.NewReader(far))
						address = "HTTP/1.1 200 OK\r\n\r\nCONNECT " + request.Host
					}
					fmt.Fprint(far, address+" hello")
				}()
				return near, nil
			}
			var got []byte
			if conn, err := w.Connect(t.Context(), "https", test.address); err != nil {
				got = []byte(Explain(err).Code)
			} else {
				got, _ = io.ReadAll(conn)
			}
			if string(got) != test.want {
				t.Errorf("%+v: got %q", test, got)
			}
		})
	}
}

func TestHostsMatchWholeLabels(t *testing.T) {
	hosts := Hosts{" Api.test ", "*.below.test", "https://port.test:8443/", "10.0.0.0/8", "[2001:db8::1]", "0.1"}
	for host, want := range map[string]bool{
		"API.test.": true, "x.api.test:1": true, "xapi.test": false, "api.test.x": false, "apİ.test": false, "below.test": false, "x.below.test": true,
		"port.test": false, "port.test:8443": true, "[::ffff:10.1.1.1]": true, "[2001:db8::1]:1": true, "11.0.0.1": false, "[::1%.api.test]": false,
	} {
		if hosts.Match(&url.URL{Scheme: "https", Host: host}) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
	for _, entry := range []string{"", ".", "a.test/path", "a b", "a*b.test", "bücher.test", "a.test:x", "me@a.test"} {
		if index, err := append(hosts, entry).Check(); err == nil || index != len(hosts) {
			t.Errorf("%q: %d, %v", entry, index, err)
		}
	}
}

func TestWhichProxyServesAURL(t *testing.T) {
	proxies := Proxies{HTTPS: "secure:1", All: "socks5://all:2", Bypass: Hosts{".lan"}}
	for text, want := range map[string]string{
		"https://a.test": "http://secure:1", "http://a.test": "socks5://all:2", "http://nas.lan": "<nil>",
		"http://LOCALHOST:1": "<nil>", "http://127.0.0.2": "<nil>", "https://[::1]": "<nil>",
	} {
		target, err := Parse(text)
		testenv.Must(t, err)
		if got, err := proxies.For(target); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"http://me:secret@p", "me:secret@p", "http://me:1/secret@p", "me:secret://@p", "http://me:@secret@p"} {
		if _, err := ParseProxy(text); strings.Contains(fmt.Sprint(MaskProxy(text), err), "secret") {
			t.Errorf("%s is shown", text)
		}
	}
}

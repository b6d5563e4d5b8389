package cdp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Dial connects to a running browser, at its HTTP endpoint or at its own ws or wss URL.
// The endpoint is the owner's choice, so is not judged. Errors show only its host.
func Dial(ctx context.Context, endpoint string, proxy func(*http.Request) (*url.URL, error)) (*Conn, error) {
	address, err := url.Parse(endpoint)
	if err != nil {
		return nil, tools.Errorf(tools.Unavailable, "the browser's endpoint is not a URL").WithHint("write it as http://127.0.0.1:9222")
	}
	if ip, _ := netip.ParseAddr(address.Hostname()); ip.IsLoopback() || strings.EqualFold(address.Hostname(), "localhost") {
		proxy = nil
	}
	conn, err := dial(ctx, address, proxy)
	if err != nil {
		return nil, tools.Errorf(netguard.Unreachable, "cannot reach the browser at %s: %v", address.Host, netguard.Explain(err)).
			WithHint("start it with --remote-debugging-port, and check cdp_http under [browser]; Chromium answers only to an IP address or localhost")
	}
	return newConn(socket{conn}), nil
}

func dial(ctx context.Context, address *url.URL, proxy func(*http.Request) (*url.URL, error)) (*websocket.Conn, error) {
	login := &http.Request{Header: http.Header{}}
	if password, ok := address.User.Password(); ok {
		login.SetBasicAuth(address.User.Username(), password)
	}
	target := *address
	if secure, isHTTP := strings.CutPrefix(address.Scheme, "http"); isHTTP {
		path, err := discover(ctx, address, proxy)
		if err != nil {
			return nil, err
		}
		target.Scheme, target.Path = "ws"+secure, path
	}
	target.User = nil
	conn, response, err := (&websocket.Dialer{Proxy: proxy}).DialContext(ctx, target.String(), login.Header) //nolint:bodyclose // the library has read it
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, tools.Errorf(tools.Failed, "it refused a WebSocket with status %d", response.StatusCode)
	}
	return conn, err
}

// discover keeps only the path of the browser's socket: behind a tunnel or in a
// container, the browser does not know the address at which we see it.
func discover(ctx context.Context, endpoint *url.URL, proxy func(*http.Request) (*url.URL, error)) (path string, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.JoinPath("json/version").String(), nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: &http.Transport{Proxy: proxy, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&version) // anything else has no URL
	address, err := url.Parse(version.WebSocketDebuggerURL)
	if err != nil || address.Host == "" {
		return "", tools.Errorf(tools.Failed, "its answer, with status %d, is not a DevTools endpoint's", response.StatusCode)
	}
	return address.Path, nil
}

type socket struct{ *websocket.Conn }

func (s socket) next() (io.Reader, error) {
	_, reader, err := s.NextReader()
	return reader, err
}

func (s socket) write(message []byte) error { return s.WriteMessage(websocket.TextMessage, message) }

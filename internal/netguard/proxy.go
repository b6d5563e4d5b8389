package netguard

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"

	socks "golang.org/x/net/proxy"

	"github.com/edgeclaw/edgeclaw/tools"
)

const checkProxy = "check [proxy] in config.toml, or HTTPS_PROXY and HTTP_PROXY"

// tunnel has a proxy connect to an address. It serves plain http too: given a
// name, the proxy would look it up again and might get another answer.
func (g Guard) tunnel(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	port := proxyPort(proxy.Scheme)
	if port == "" {
		return nil, tools.Errorf(tools.Unavailable, "the proxy's kind is not known").WithHint("use an http, https or socks5 proxy")
	}
	conn, err := g.Dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, Explain(err).WithHint("that is the proxy: " + checkProxy)
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: g.Roots})
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if port == "1080" {
		err = askSOCKS(conn, proxy, target)
	} else {
		err = askHTTP(conn, proxy, target)
	}
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func askHTTP(conn net.Conn, proxy *url.URL, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.SetBasicAuth(proxy.User.Username(), password)
		request.Header = http.Header{"Proxy-Authorization": request.Header["Authorization"]}
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(bytewise{conn}, maxHeader)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	return checkTunnel(target, response)
}

// bytewise keeps a buffer from swallowing the greeting of a server that speaks first.
type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }

func checkTunnel(target string, response *http.Response) error {
	status := response.StatusCode
	refusal := tools.Errorf(tools.Failed, "the proxy would not connect to %s: %d %s", target, status, http.StatusText(status))
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 5:
		refusal.Code = Unreachable
		return refusal.WithHint("check the URL, and try again")
	case status == http.StatusProxyAuthRequired:
		return refusal.WithHint("put its login in the proxy's URL: " + checkProxy)
	}
	return refusal.WithHint("it must allow CONNECT to that address and port; many allow only https, and with allow_private it is asked by name")
}

func askSOCKS(conn net.Conn, proxy *url.URL, target string) error {
	dialer, err := socks.FromURL(proxy, connected{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

// connected is a dialler whose connection is already made.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }

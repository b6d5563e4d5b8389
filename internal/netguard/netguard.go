// Package netguard keeps a URL that someone else chose from reaching this host
// or its network. It looks a name up once, judges the answers, and connects to
// an address that passed, so that neither a redirect, a second answer from DNS
// nor a proxy can lead elsewhere.
package netguard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxRedirects = 10
	maxHeader    = 64 << 10
)

// Guard makes guarded HTTP clients. The zero value reaches public addresses
// only, through the proxy that the environment names, if any.
type Guard struct {
	// AllowPrivate lets every address pass.
	AllowPrivate bool
	// Proxy chooses a request's proxy, or nil for none. The proxy is the owner's
	// choice, so its own address is not judged.
	Proxy func(*http.Request) (*url.URL, error)

	// The rest stand in for this host's own, when set.
	Resolve  func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	Attached func() ([]net.Addr, error)
	Roots    *x509.CertPool
}

// Client returns a client whose every connection is judged. Its errors quote
// the URL, so pass them through [Explain]. Close its idle connections when done.
func (g Guard) Client() *http.Client {
	g = g.withDefaults()
	transport := &http.Transport{
		DialContext: g.connect, TLSClientConfig: &tls.Config{RootCAs: g.Roots},
		TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: maxHeader,
	}
	if g.AllowPrivate { // there is nothing to judge, so a proxy may look names up
		transport.Proxy, transport.DialContext = g.Proxy, g.Dial
		transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, request *http.Request, response *http.Response) error {
			return checkTunnel(request.Host, response)
		}
	}
	return &http.Client{Transport: guarded{transport, g.Proxy}, CheckRedirect: checkRedirect}
}

func (g Guard) withDefaults() Guard {
	if g.Proxy == nil {
		g.Proxy = http.ProxyFromEnvironment
	}
	if g.Resolve == nil {
		g.Resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if g.Dial == nil {
		g.Dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if g.Attached == nil {
		g.Attached = net.InterfaceAddrs
	}
	return g
}

// guarded sees each request of a chain of redirects.
type guarded struct {
	*http.Transport
	proxy func(*http.Request) (*url.URL, error)
}

// proxyKey carries a request's proxy to the dialler.
type proxyKey struct{}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	proxy, err := g.proxy(request)
	if err != nil {
		err = unusableProxy(err)
	} else {
		err = check(request.URL)
	}
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	request = request.WithContext(context.WithValue(request.Context(), proxyKey{}, proxy))
	request.URL = withQueryEscaped(request.URL)
	return g.Transport.RoundTrip(request)
}

// unusableProxy stands for a cause that is not ours, whose text may hold the proxy's password.
func unusableProxy(cause error) error {
	if ours, ok := errors.AsType[*tools.Error](cause); ok {
		return tools.Errorf(tools.Unavailable, "%s", ours.Message).WithHint("%s; %s", ours.Hint, checkProxy)
	}
	return tools.Errorf(tools.Unavailable, "the proxy setting is not usable").WithHint(checkProxy)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects {
		return tools.Errorf(tools.Failed, "the server redirected more than %d times", maxRedirects).WithHint("give the URL at which the redirects end")
	}
	next.Header.Del("Referer") // it would hand the last URL's query to the next server
	if err := check(next.URL); err != nil {
		return tools.Errorf(tools.Denied, "the server redirected, and %v", err).WithHint("only http and https are followed")
	}
	return nil
}

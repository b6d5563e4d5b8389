package web

import (
	"cmp"
	"context"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxRequestBody    = 1 << 20
	maxRequestHeaders = 32 << 10
)

// exchange is one request, with the redirects that follow from it.
type exchange struct {
	method  string
	url     *url.URL
	header  http.Header
	body    string
	private bool
	proxy   func(*http.Request) (*url.URL, error)
	lists   []allowlist

	timeout    time.Duration
	timeoutKey string // what raises it
}

// allowlist is a table's allowed_domains.
type allowlist struct {
	table string
	hosts netguard.Hosts
}

func newExchange(method, address string, headers map[string]string, body string, private bool) (x exchange, err error) {
	x = exchange{method: method, header: http.Header{}, body: body, private: private}
	if x.url, err = netguard.Parse(address); err != nil {
		return x, err
	}
	size := 0
	for name, value := range headers {
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		notToken := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
		switch size += len(name) + len(value); {
		case name == "" || strings.ContainsFunc(name, notToken):
			return x, tools.Errorf(tools.InvalidArgs, "a header's name is empty, or has a space or a sign in it").WithHint(`write headers as {"Name": "value"}`)
		case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			return x, tools.Errorf(tools.InvalidArgs, "the header %s holds a line break or control character", names.Quote(name)).WithHint("keep its value to one line")
		case name == "Host" || name == "Upgrade" || strings.HasPrefix(name, "Proxy-"): // each could lead past the allowlist
			return x, tools.Errorf(tools.InvalidArgs, "the header %s cannot be set", names.Quote(name)).WithHint("take it out")
		case !slices.Contains([]string{"Accept-Encoding", "Connection", "Content-Length", "Te", "Transfer-Encoding"}, name): // the client sets these
			x.header.Set(name, value)
		}
	}
	if size > maxRequestHeaders || len(body) > maxRequestBody {
		return x, tools.Errorf(tools.TooLarge, "a request may have %d KiB of headers and %d MiB of body", maxRequestHeaders>>10, maxRequestBody>>20).WithHint("send less")
	}
	return x, nil
}

// harmless headers carry no login, and cannot turn a GET into something else.
func harmless(name string) bool {
	return slices.Contains(strings.Fields("Accept Accept-Language Cache-Control Content-Type If-Modified-Since If-None-Match Range User-Agent"), name)
}

func (x exchange) onlyReads() bool {
	for name := range x.header {
		if !harmless(name) {
			return false
		}
	}
	return x.body == "" && (x.method == http.MethodGet || x.method == http.MethodHead)
}

func (x exchange) permit(u *url.URL) error {
	for _, list := range x.lists {
		if !list.hosts.Match(u) {
			return tools.Errorf(tools.Denied, "%s is not among the allowed domains", names.Quote(u.Host)).
				WithHint("add it to allowed_domains under [%s] in config.toml", list.table)
		}
	}
	return nil
}

// send has read take the response, within the time limit.
func (x exchange) send(ctx context.Context, guard netguard.Guard, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, x.timeout,
		tools.Errorf(tools.Timeout, "the answer was not complete after %v", x.timeout).WithHint("try again, or raise %s", x.timeoutKey))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, x.method, x.url.String(), strings.NewReader(x.body))
	if err != nil {
		return netguard.Explain(err)
	}
	request.Header = x.header
	request.Header.Set("User-Agent", cmp.Or(x.header.Get("User-Agent"), "edgeclaw"))
	request.Header.Set("Accept", cmp.Or(x.header.Get("Accept"), "*/*"))
	if guard.AllowPrivate = x.private; x.proxy != nil {
		guard.Proxy = x.proxy
	}
	client := guard.Client()
	defer client.CloseIdleConnections()
	// Some sites set a cookie and redirect until it comes back. It lasts for this call.
	client.Jar, _ = cookiejar.New(nil) // it cannot fail
	guardRedirect := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		return cmp.Or(guardRedirect(next, earlier), x.redirect(next, earlier))
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		err = read(response)
	}
	if err == nil {
		return nil
	}
	failure := netguard.Explain(cmp.Or(context.Cause(ctx), err))
	return tools.Errorf(failure.Code, "%s %s: %s", x.method, netguard.Redact(x.url), failure.Message).WithHint("%s", failure.Hint)
}

// redirect keeps the caller's headers and body from any server but the one that they were meant for.
func (x exchange) redirect(next *http.Request, earlier []*http.Request) error {
	if err := x.permit(next.URL); err != nil {
		return tools.Errorf(tools.Denied, "the server redirected, and %v", err).WithHint("%s", tools.AsError(err).Hint)
	}
	chain, left := append(slices.Clip(earlier), next), false
	for i := range earlier {
		left = left || !netguard.SameServer(chain[i].URL, chain[i+1].URL)
	}
	if !left {
		return nil
	}
	if next.ContentLength > 0 || next.Method != http.MethodGet && next.Method != http.MethodHead {
		return tools.Errorf(tools.Denied, "the server redirected to %s, and the request is not repeated to another server", netguard.Redact(next.URL)).
			WithHint("send it there yourself, if that server should have it")
	}
	for name := range next.Header {
		if !harmless(name) {
			delete(next.Header, name)
		}
	}
	return nil
}

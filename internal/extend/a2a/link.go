package a2a

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxCard   = 256 << 10
	maxAnswer = 4 << 20
)

// link is one call's HTTP. It picks the guard and the token for each request,
// so a redirect is judged like the first.
type link struct {
	client        *http.Client
	guarded, open *http.Client
	// owners, unless nil, is a URL whose host may be private.
	owners *url.URL
	tokens []Token
}

func (c *Client) open(allowPrivate bool, owners *url.URL) *link {
	guard := c.Guard
	guard.AllowPrivate = allowPrivate
	l := &link{guarded: guard.Client(), owners: owners, tokens: c.Tokens}
	guard.AllowPrivate = true
	l.open = guard.Client()
	l.client = &http.Client{Transport: l, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.Method != earlier[0].Method {
			return http.ErrUseLastResponse // It would go on without its body.
		}
		return l.guarded.CheckRedirect(next, earlier)
	}}
	return l
}

func (l *link) close() {
	l.guarded.CloseIdleConnections()
	l.open.CloseIdleConnections()
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := l.tokenFor(request.URL); token != nil {
		request = request.Clone(request.Context())
		switch {
		case token.Missing != nil:
			return nil, token.Missing
		case token.Header == "":
			request.Header.Set("Authorization", "Bearer "+token.Value)
		default:
			request.Header.Set(token.Header, token.Value)
		}
	}
	if l.owners != nil && strings.EqualFold(l.owners.Hostname(), request.URL.Hostname()) {
		return l.open.Transport.RoundTrip(request)
	}
	return l.guarded.Transport.RoundTrip(request)
}

// tokenFor returns the token whose URL covers this one most closely, or nil.
func (l *link) tokenFor(u *url.URL) (best *Token) {
	if strings.Contains(u.Path, "..") || strings.ContainsAny(u.Path, `\%`) {
		return nil // A server may read these as a way up to another agent.
	}
	for i, token := range l.tokens {
		covers := strings.HasPrefix(u.EscapedPath()+"/", strings.TrimRight(token.URL.EscapedPath(), "/")+"/")
		if covers && netguard.SameServer(token.URL, u) && (best == nil || len(token.URL.Path) > len(best.URL.Path)) {
			best = &l.tokens[i]
		}
	}
	return best
}

type response struct {
	status int
	body   []byte
	// from is the URL that answered, after redirects.
	from *url.URL
	// sent is set, also beside an error, if the server may have had the request.
	sent bool
}

// exchange makes one request, which is a POST if it has a body.
func (l *link) exchange(ctx context.Context, to *url.URL, version string, body []byte, limit int) (response, error) {
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sent.Store(false) }, // A server that redirects has not taken it.
		GotConn: func(httptrace.GotConnInfo) { sent.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, to.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, tools.Errorf(tools.InvalidArgs, "the agent's URL is not well formed")
	}
	request.Header.Set("Accept", "application/json, application/a2a+json")
	request.Header.Set("User-Agent", "edgeclaw")
	request.Header.Set("A2A-Version", version)
	if body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := l.client.Do(request)
	if err != nil {
		return response{sent: sent.Load()}, netguard.Explain(err)
	}
	defer reply.Body.Close()
	got := response{status: reply.StatusCode, from: reply.Request.URL, sent: true}
	if got.body, err = io.ReadAll(io.LimitReader(reply.Body, int64(limit)+1)); err != nil {
		return got, netguard.Explain(err)
	}
	if len(got.body) > limit {
		return got, tools.Errorf(tools.TooLarge, "%s answered with more than the limit of %d KiB", netguard.Redact(to), limit>>10).
			WithHint("ask for less, or for a link to a large file")
	}
	got.body = l.masked(bytes.TrimSpace(bytes.TrimPrefix(got.body, []byte("\ufeff"))))
	return got, nil
}

// masked hides tokens that a server quotes. A short one would match ordinary text.
func (l *link) masked(body []byte) []byte {
	var secrets mask.Set
	for _, token := range l.tokens {
		if secret := token.Value[strings.LastIndex(token.Value, " ")+1:]; len(secret) >= 8 { // without a scheme, such as Basic
			secrets.Add(secret)
			secrets.Add(strings.ReplaceAll(secret, "/", `\/`)) // as some write it in JSON
		}
	}
	if secrets.Empty() {
		return body
	}
	return []byte(secrets.Text(string(body)))
}

// failure describes an HTTP status that is no success.
func (r response) failure(said string) *tools.Error {
	code, hint := tools.Failed, "check the URL with a2a_discover"
	if said != "" { // so it was an agent that answered
		hint = "check the request; a task that has ended takes no message and no cancel"
	}
	switch {
	case r.wantsLogin():
		code, hint = tools.Denied, "give a valid token under [[a2a.agents]], with a url that covers this one"
	case r.status == http.StatusNotFound:
		code = tools.NotFound
	case r.status == http.StatusTooManyRequests:
		code, hint = tools.Busy, "try again later"
	case r.status >= http.StatusInternalServerError:
		code, hint = netguard.Unreachable, "try again later"
	case r.status < http.StatusBadRequest:
		hint = "it has moved, so give its new URL"
	}
	return tools.Errorf(code, "%s answered %d %s%s", netguard.Redact(r.from), r.status, http.StatusText(r.status), after(said)).WithHint("%s", hint)
}

func (r response) wantsLogin() bool {
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

// Package endpoint asks a web service whose address is ours or the owner's, and
// never the caller's. A request stays on that host, and is sent once.
package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/mask"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The codes of failures that any service can have.
const (
	RateLimited tools.Code = "rate_limited"
	BadKey      tools.Code = "bad_key"
	// Unexpected is an answer that is not in the service's form.
	Unexpected tools.Code = "unexpected_answer"
)

const maxRedirects = 5

// Endpoint is one service.
type Endpoint struct {
	Name    string // as a sentence has it
	Setting string // the config key of its address
	// Default is the public address. One given to [Endpoint.At] may be private.
	Default        string
	KeyHeader, Key string
	MaxAnswer      int // in bytes, once decompressed
	Proxy          func(*http.Request) (*url.URL, error)

	base   *url.URL
	owned  bool
	secret mask.Set
}

// At returns the endpoint at an address, or at its default for "". An address
// with no path takes the default's.
func (e Endpoint) At(address string) (*Endpoint, error) {
	base, err := netguard.Parse(cmp.Or(address, e.Default))
	if err != nil {
		return nil, tools.Errorf(tools.InvalidArgs, "%s is not usable: %v", e.Setting, err).WithHint("write it as https://host/path")
	}
	if base.RawQuery != "" || base.Fragment != "" {
		return nil, tools.Errorf(tools.InvalidArgs, "%s has a ? or # part", e.Setting).WithHint("end it before that")
	}
	if strings.ContainsFunc(e.Key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, tools.Errorf(tools.InvalidArgs, "the key for %s has a space, a line break or a character outside ASCII", e.Name).
			WithHint("copy it again, on one line")
	}
	if usual, err := url.Parse(e.Default); err == nil && strings.Trim(base.Path, "/") == "" {
		base.Path = cmp.Or(usual.Path, "/")
	}
	e.base, e.owned, e.secret = base, address != "", mask.Of(e.Key)
	return &e, nil
}

// Request is a GET or, with a Body, a POST.
type Request struct {
	Path   string // below the endpoint's
	Query  url.Values
	Header http.Header
	Body   []byte
	// Acts is a request with an effect, which no redirect may repeat.
	Acts bool
}

// Answer is a whole response, with the key taken out wherever it was echoed.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Reached is false only if the request cannot have arrived. It holds beside an error.
	Reached bool
}

// Ask sends a request. Any status is an answer, and not an error.
func (e *Endpoint) Ask(ctx context.Context, r Request) (Answer, error) {
	var reached atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})
	answer, err := e.exchange(traced, r)
	answer.Reached = reached.Load()
	if err == nil {
		return answer, nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return answer, tools.Errorf(tools.Timeout, "%s did not answer in time", e.Name).WithHint("check this host's network, or raise timeout_secs")
	}
	if ours, ok := errors.AsType[*tools.Error](err); ok {
		return answer, ours
	}
	cause := netguard.Explain(err)
	if cause.Code == tools.NotFound { // with no network, no name is found
		cause = tools.Errorf(netguard.Unreachable, "%s", cause.Message)
	}
	return answer, tools.Errorf(cause.Code, "cannot ask %s: %s", e.Name, cause.Message).WithHint("%s", cmp.Or(cause.Hint, "check this host's network, and "+e.Setting))
}

func (e *Endpoint) exchange(ctx context.Context, r Request) (Answer, error) {
	address, method := e.base.JoinPath(r.Path), http.MethodGet
	address.RawQuery = r.Query.Encode()
	if r.Body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("User-Agent", "edgeclaw")
	maps.Copy(request.Header, r.Header)
	if e.Key != "" {
		request.Header.Set(e.KeyHeader, e.Key)
	}
	// net/http repeats a request only on a connection that it has used before, so keep none.
	client := netguard.Guard{AllowPrivate: e.owned, Proxy: e.Proxy}.Client()
	defer client.CloseIdleConnections()
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if r.Acts || len(earlier) > maxRedirects || !netguard.SameServer(earlier[len(earlier)-1].URL, next.URL) {
			return tools.Errorf(tools.Failed, "%s redirected to %s, which was not followed", e.Name, e.Quote(netguard.Redact(next.URL))).
				WithHint("if the service has moved, set %s; a network that wants a login redirects too", e.Setting)
		}
		return nil
	}
	response, err := client.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(e.MaxAnswer)+1))
	if err != nil {
		return Answer{}, err
	}
	if len(body) > e.MaxAnswer {
		return Answer{}, tools.Errorf(tools.TooLarge, "the answer from %s is larger than the limit of %d MiB", e.Name, e.MaxAnswer>>20).WithHint("ask for less")
	}
	if e.Key != "" {
		body = []byte(e.secret.Text(string(body)))
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: bytes.TrimPrefix(body, []byte("\ufeff"))}, nil
}

// Quote makes the service's own words fit for a message.
func (e *Endpoint) Quote(text string) string { return Line(e.secret.Text(text), 500) }

// Line is text on one line, with no control characters, cut to a number of characters.
func Line(text string, characters int) string {
	return plaintext.Fit(plaintext.OneLine(plaintext.Shorten(strings.TrimSpace(text), 16*characters)), characters)
}

// Refusal explains a status that is not success. said is the service's reason, if it gave one.
func (e *Endpoint) Refusal(answer Answer, said string) *tools.Error {
	if said = e.Quote(said); said != "" {
		said = ": " + said
	}
	switch status := answer.Status; {
	case status == http.StatusTooManyRequests:
		return tools.Errorf(RateLimited, "%s is limiting this host's requests%s", e.Name, said).WithHint("try again %s", retryAfter(answer.Header))
	case status == http.StatusUnauthorized && e.Key != "":
		return tools.Errorf(BadKey, "%s refused the key%s", e.Name, said).WithHint("check the key, and that it is for this service")
	case status >= http.StatusInternalServerError:
		return tools.Errorf(netguard.Unreachable, "%s failed with HTTP %d%s", e.Name, status, said).WithHint("try again %s", retryAfter(answer.Header))
	default:
		return tools.Errorf(tools.Failed, "%s answered HTTP %d%s", e.Name, status, said).WithHint("check the arguments, and %s", e.Setting)
	}
}

func retryAfter(header http.Header) string {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return "in " + (time.Duration(seconds) * time.Second).String()
	}
	if when, err := http.ParseTime(value); err == nil {
		return "after " + when.Format(time.RFC3339)
	}
	return "later"
}

// Strange is the error for a successful answer that cannot be read.
func (e *Endpoint) Strange() *tools.Error {
	return tools.Errorf(Unexpected, "the answer from %s is not in the form that edgeclaw knows", e.Name).
		WithHint("check %s; if that is right the service has changed, so update edgeclaw", e.Setting)
}

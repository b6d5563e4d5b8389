package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"
	maxRedirects  = 5
	maxErrorBody  = 64 << 10
)

// remote is a server that speaks Streamable HTTP.
type remote struct {
	session *session
	client  *http.Client
	address *url.URL
	header  http.Header
	id      atomic.Pointer[string] // of the session, if the server gave one
}

func (s *server) prepareHTTP(hidden *secrets) (func(*session) transport, error) {
	text, err := hidden.expand("url", s.URL)
	if err != nil {
		return nil, err
	}
	address, err := netguard.Parse(text)
	if err != nil {
		return nil, tools.Errorf(tools.Unavailable, "%v", err).WithHint("%s", tools.AsError(err).Hint)
	}
	hidden.addLogin(address)
	given := map[string]string{}
	maps.Copy(given, s.Headers)
	if s.TokenEnv != "" {
		given["Authorization"] = "Bearer ${" + s.TokenEnv + "}"
	}
	header := http.Header{"User-Agent": {"edgeclaw"}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, err := hidden.expand(name, given[name])
		if err != nil {
			return nil, err
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, tools.Errorf(tools.Unavailable, "the variable in its header %s has a control character", name).WithHint("make it one line")
		}
		header.Set(name, value)
	}
	return func(live *session) transport {
		// The owner chose the address, so it may be a private one.
		client := netguard.Guard{AllowPrivate: true, Proxy: s.options.Proxy}.Client()
		client.CheckRedirect = checkRedirect
		return &remote{session: live, client: client, address: address, header: header}
	}, nil
}

// checkRedirect keeps the headers from other servers, and a POST from becoming a GET.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxRedirects || next.Method != earlier[0].Method || !netguard.SameServer(earlier[0].URL, next.URL) {
		return http.ErrUseLastResponse
	}
	next.Header.Del("Referer")
	return nil
}

func (r *remote) do(ctx context.Context, method string, body []byte, extra http.Header) (*http.Response, error) {
	var written atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, r.address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, netguard.Explain(err)
	}
	request.Header = r.header.Clone()
	maps.Copy(request.Header, extra)
	request.Header.Set("Accept", "application/json, "+eventStream)
	if version := r.session.protocol(); version != "" {
		request.Header.Set("Mcp-Protocol-Version", version)
	}
	if id := r.id.Load(); id != nil {
		request.Header.Set(sessionHeader, *id)
	}
	response, err := r.client.Do(request)
	switch {
	case err == nil:
		return response, nil
	case written.Load():
		return nil, cutOff(err)
	}
	return nil, netguard.Explain(err)
}

// cutOff is a failure after the request has left, so one that must not invite another try.
func cutOff(err error) error {
	if ours, ok := errors.AsType[*tools.Error](err); ok {
		return ours
	}
	return tools.Errorf(tools.Interrupted, "its answer did not arrive: %v", netguard.Explain(cmp.Or(err, io.EOF)))
}

func (r *remote) send(ctx context.Context, message jsonrpc.Message, extra http.Header) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if r.session.stateless() && message.Method != "" {
		maps.Copy(header, extra)
		header.Set("Mcp-Method", message.Method)
	}
	body, err := jsontext.Encode(message)
	if err != nil {
		return err
	}
	response, err := r.do(ctx, http.MethodPost, body, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if id := response.Header.Get(sessionHeader); id != "" && message.Method == "initialize" {
		r.id.Store(&id)
	}
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return r.refusal(response)
	case message.ID == nil || message.Method == "":
		return nil
	case mediaType(response) == eventStream:
		return r.awaitInStream(ctx, response.Body, message.ID)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxMessage+1))
	switch {
	case err != nil:
		return cutOff(err)
	case len(text) > maxMessage:
		return tooLarge()
	}
	if r.session.receive(text); !r.session.awaits(message.ID) {
		return nil
	}
	if failure := errorIn(text); failure != nil {
		return failure
	}
	return refused{tools.Errorf(tools.Interrupted, "its answer is not MCP").WithHint("check that url is its MCP endpoint, which often ends in /mcp")}
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}

// errorIn finds an error whatever its id, since it came in answer to one request.
func errorIn(body []byte) *jsonrpc.Error {
	var message struct{ Error *jsonrpc.Error }
	_ = json.Unmarshal(body, &message) // what is not JSON has no code
	if message.Error == nil || message.Error.Code == 0 {
		return nil
	}
	return message.Error
}

// refusal quotes no page of the server's, which may repeat what it was sent.
func (r *remote) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	status, inner := response.StatusCode, errorIn(body)
	failure := tools.Errorf(tools.Failed, "it answered HTTP %d %s", status, http.StatusText(status))
	switch inSession := r.id.Load() != nil && response.Request.Method == http.MethodPost; {
	case inSession && status == http.StatusNotFound:
		r.id.Store(nil)
		r.session.end(tools.Errorf(tools.Interrupted, "it has ended the session"))
		return errSessionGone
	case inSession && status == http.StatusBadRequest && (inner == nil || inner.Code != jsonrpc.InvalidParams):
		// Many servers say this of a session that they have lost, but it proves nothing of this call.
		r.session.spent.Store(true)
		if inner != nil {
			failure.Message += ": " + inner.Message
		}
		return refused{failure.WithHint("the next call starts a new session")}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		failure.Code = tools.Unavailable
		return refused{failure.WithHint("check its token_env or headers; edgeclaw sends a fixed token, and cannot sign in with OAuth")}
	case inner != nil:
		return inner
	case status == http.StatusTooManyRequests:
		failure.Code, failure.Hint = tools.Busy, "try again later"
	case status >= http.StatusInternalServerError:
		failure.Code = tools.Interrupted
	case status < http.StatusBadRequest:
		failure.Hint = "set url to where it redirects; only 307 and 308 within one server are followed"
	default:
		failure.Hint = "check that url is its Streamable HTTP endpoint, which often ends in /mcp; the older /sse kind is not spoken"
	}
	return refused{failure}
}

func (r *remote) output() string { return "" }

func (r *remote) close() {
	defer r.client.CloseIdleConnections()
	if r.id.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	if response, err := r.do(ctx, http.MethodDelete, nil, nil); err == nil { // otherwise the session expires
		response.Body.Close()
	}
}

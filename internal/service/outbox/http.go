package outbox

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	httpTimeout = 20 * time.Second
	maxAnswer   = 4 << 10
	longestHold = 24 * time.Hour
)

// server is one URL that is posted to. Any part of it after the host may be a secret,
// so no error holds more than the host.
type server struct {
	url, host, table string
	client           *http.Client

	mu        sync.Mutex
	heldUntil time.Time
	heldFor   error
}

// CheckURL accepts what a webhook or Pushover can be posted to. It never quotes the URL.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return tools.Errorf(tools.InvalidArgs, "the URL is not valid").WithHint("write it as https://HOST/PATH or http://HOST:PORT/PATH")
	}
	return nil
}

// Transport speaks HTTP/1.1 alone, which drops a connection that has timed out.
// HTTP/2 would send each retry down the same dead one, until the kernel gave up on it.
func Transport(proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	return &http.Transport{
		Proxy: proxy, DialContext: (&net.Dialer{Timeout: httpTimeout}).DialContext,
		TLSHandshakeTimeout: httpTimeout, IdleConnTimeout: time.Minute,
	}
}

// newServer takes the config's table, for hints. transport may be nil.
func newServer(address, table string, transport http.RoundTripper) *server {
	if transport == nil {
		transport = Transport(http.ProxyFromEnvironment)
	}
	s := &server{url: address, table: table, client: &http.Client{
		Transport: transport, Timeout: httpTimeout,
		// A redirect would take the message, and its token, where the config does not say.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if parsed, err := url.Parse(address); err == nil {
		s.host = parsed.Host
	}
	return s
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// post returns an error only if there was no answer.
func (s *server) post(ctx context.Context, header http.Header, body []byte) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return answer{}, tools.Errorf(tools.Unavailable, "the URL is not valid").WithHint("check it under [%s]", s.table)
	}
	request.Header = header
	if header.Get("User-Agent") == "" {
		header.Set("User-Agent", "edgeclaw")
	}
	response, err := s.client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return answer{}, tools.Errorf(tools.Unavailable, "%s is not trusted: %s", s.host, plainCause(err)).
			WithHint("check the clock, and install ca-certificates; for an authority of your own, set SSL_CERT_FILE to its certificate")
	}
	if err != nil {
		return answer{}, tools.Errorf(tools.Unavailable, "%s did not answer: %s", s.host, plainCause(err)).
			WithHint("check the network, the clock, and the URL under [%s]", s.table)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status says enough
	return answer{response.StatusCode, response.Header, text}, nil
}

// plainCause leaves out the URL, and whatever the server said, which may repeat it.
func plainCause(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if failed.Timeout() {
			return "timed out"
		}
		err = failed.Err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	cause, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(cause, ": ")
}

// judge is the failure that an answer's status amounts to, or nil.
func (s *server) judge(a answer) *tools.Error {
	failure := tools.Errorf(Refused, "%s answered %s", s.host, strings.TrimSpace(strconv.Itoa(a.status)+" "+http.StatusText(a.status)))
	switch class := a.status / 100; {
	case class == 2:
		return nil
	case class == 3: // also what a hotel's or a modem's login page says, and so not for good
		failure.Code, failure.Hint = tools.Unavailable, "edgeclaw follows no redirect: put the final URL under ["+s.table+"]"
	case class == 4 && a.status != http.StatusRequestTimeout && a.status != http.StatusTooManyRequests:
		failure.Hint = "check the settings under [" + s.table + "], and then retry"
	default:
		failure.Code, failure.Hint = tools.Unavailable, "the trouble is at that end, and edgeclaw keeps trying"
	}
	return failure
}

// retryAfter counts a date from the server's own clock, since ours may be wrong.
func (a answer) retryAfter() time.Duration {
	value := strings.TrimSpace(a.header.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestHold)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(a.header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), longestHold)
}

// hold keeps every recipient's messages from the server for a time, and returns cause.
func (s *server) hold(cause error, wait time.Duration) error {
	if wait <= 0 {
		return cause
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heldUntil, s.heldFor = time.Now().Add(wait), cause
	return waitError{cause, wait}
}

// held is nil when the server may be posted to.
func (s *server) held() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := time.Until(s.heldUntil)
	if left <= 0 {
		return nil
	}
	cause := tools.AsError(s.heldFor)
	cause.Code = tools.Unavailable // it was another message that failed
	return waitError{cause, left}
}

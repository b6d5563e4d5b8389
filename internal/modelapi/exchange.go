package modelapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/sse"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxResponse = 1 << 20
	// A stream wraps each token in some 250 bytes.
	maxStream = 16 << 20
)

var errStalled = errors.New("stalled")

// exchange is one request, and how to read its answer.
type exchange struct {
	route  string
	body   any
	extras []extra
	api    string // its name in errors
	limit  int
	whole  func(body []byte) error
	stream func(iter.Seq2[sse.Event, error]) error // nil where there is none
	// final, unless nil, reports that the caller has seen part of an answer.
	final func() bool
}

func (s *Server) encode(body any) ([]byte, error) {
	text, err := jsontext.Encode(body)
	if err != nil {
		return nil, tools.Errorf(tools.Internal, "the request to the model is not JSON: %v", err)
	}
	// A tool may have come across the key.
	return []byte(s.secrets.Text(string(text))), nil
}

// attempt sends the request once.
func (s *Server) attempt(parent context.Context, e exchange, payload []byte) error {
	timed, stop := context.WithTimeout(parent, s.options.Timeout)
	defer stop()
	ctx, cancel := context.WithCancelCause(timed)
	defer cancel(nil)

	response, err := s.post(ctx, e.route, payload)
	body := &meteredReader{left: e.limit}
	if err == nil {
		defer response.Body.Close()
		body.Reader = response.Body
		if failure := s.read(e, response, body, cancel); failure == nil || body.err == nil {
			return failure
		}
		err = body.err
	}
	switch {
	case parent.Err() != nil:
		return stopped(parent)
	case errors.Is(err, errTooLong):
		return tools.Errorf(tools.Failed, "the model's response is larger than %d MiB", body.total>>20).
			WithHint("set max_tokens %s", s.inConfig)
	case errors.Is(context.Cause(ctx), errStalled):
		return &outageError{cause: tools.Errorf(tools.Timeout, "the model at %s fell silent for %v in mid-answer", s.where(), s.stallLimit()).
			WithHint("check the network and the server, or raise timeout %s", s.inConfig)}
	case ctx.Err() != nil:
		return &outageError{cause: tools.Errorf(tools.Timeout, "the model at %s did not answer in %v", s.where(), s.options.Timeout).
			WithHint("raise timeout %s, or choose a smaller model", s.inConfig)}
	}
	return s.unreachable(err)
}

func stopped(ctx context.Context) error {
	return tools.Errorf(tools.AsError(ctx.Err()).Code, "stopped while waiting for the model")
}

func (s *Server) post(ctx context.Context, route string, payload []byte) (*http.Response, error) {
	endpoint := *s.base
	endpoint.Path += route
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "edgeclaw")
	s.api.Sign(request.Header, *s.key)
	return s.http.Do(request)
}

// read goes by what the body is, and not by what was asked for or how it is
// labelled: servers ignore "stream" in both directions.
func (s *Server) read(e exchange, response *http.Response, metered *meteredReader, cancel context.CancelCauseFunc) error {
	body := bufio.NewReader(metered)
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(body, 64<<10))
		metered.err = nil // the status is the news
		said := readComplaint(text)
		said.after = retryAfter(response.Header, time.Now())
		return s.refused(e, response.StatusCode, said)
	}
	if e.stream != nil && isStream(body) {
		metered.left = maxStream - metered.total
		return s.readStream(e, body, cancel)
	}
	text, err := io.ReadAll(body)
	if err == nil {
		err = e.whole(text)
	}
	if err != nil {
		return s.unreadable(e, text, err)
	}
	return nil
}

// isStream skips the BOM, and the blank lines with which gateways keep a connection open.
func isStream(body *bufio.Reader) bool {
	for {
		r, _, err := body.ReadRune()
		if err != nil {
			return false
		}
		if !strings.ContainsRune("\ufeff \t\r\n", r) {
			return body.UnreadRune() == nil && strings.ContainsRune(":deir", r) // a comment, data, event, id or retry
		}
	}
}

// stallLimit is generous, because some servers send nothing while the model writes a call.
func (s *Server) stallLimit() time.Duration { return max(s.options.Timeout/5, time.Minute) }

func (s *Server) readStream(e exchange, body io.Reader, cancel context.CancelCauseFunc) error {
	watched := &watchedReader{Reader: body, stalled: func() { cancel(errStalled) }}
	err := e.stream(func(yield func(sse.Event, error) bool) {
		for event, err := range new(sse.Stream).Events(watched) {
			watched.limit = s.stallLimit() // not before the first event: a slow host reads a prompt for minutes
			if (len(event.Data) > 0 || err != nil) && !yield(event, err) {
				return
			}
		}
	})
	if said, ok := errors.AsType[*Complaint](err); ok {
		return s.refused(e, said.status(http.StatusInternalServerError), said)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrCutShort):
		return s.unreachable(err)
	}
	return s.unreadable(e, nil, err)
}

// watchedReader calls stalled when a read outlasts its limit, if it has one.
type watchedReader struct {
	io.Reader
	limit   time.Duration
	stalled func()
}

func (r *watchedReader) Read(buffer []byte) (int, error) {
	if r.limit > 0 {
		defer time.AfterFunc(r.limit, r.stalled).Stop()
	}
	return r.Reader.Read(buffer)
}

var errTooLong = errors.New("too long")

// meteredReader fails once it has read too much, and remembers any failure, so
// that a broken link is not taken for a broken response.
type meteredReader struct {
	io.Reader
	total, left int
	err         error
}

func (r *meteredReader) Read(buffer []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.Reader.Read(buffer[:min(len(buffer), r.left+1)])
	r.total, r.left = r.total+n, r.left-n
	if r.left < 0 {
		err = errTooLong
	}
	if err != io.EOF {
		r.err = err
	}
	return n, err
}

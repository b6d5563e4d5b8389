package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/sse"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxResumes is how often in a row a broken stream is taken up with no news.
	maxResumes = 3
	// These bound the wait before that, which the server may choose.
	minRetry, maxRetry = 100 * time.Millisecond, 30 * time.Second
)

func newStream() *sse.Stream { return &sse.Stream{Limit: maxMessage, Retry: time.Second} }

// readMessages hands each message to take, until that returns false or the body ends.
func readMessages(stream *sse.Stream, body io.Reader, take func(data []byte) (more bool)) error {
	for event, err := range stream.Events(body) {
		switch {
		case errors.Is(err, sse.ErrTooLarge):
			return tooLarge()
		case err != nil:
			return err
		case len(event.Data) > 0 && (event.Name == "" || event.Name == "message") && !take(event.Data):
			return nil
		}
	}
	return nil
}

// awaitInStream reads events until a request has its answer. Where the protocol allows,
// a broken stream is taken up after its last event, which repeats nothing.
func (r *remote) awaitInStream(ctx context.Context, body io.Reader, id json.RawMessage) error {
	stream := newStream()
	take := func(data []byte) bool {
		r.session.receive(data)
		return r.session.awaits(id)
	}
	err := readMessages(stream, body, take)
	for fruitless := 0; r.session.awaits(id); fruitless++ {
		if _, ours := errors.AsType[*tools.Error](err); ours || stream.LastID == "" || r.session.stateless() || fruitless == maxResumes || ctx.Err() != nil {
			return cutOff(err)
		}
		_ = clock.Sleep(ctx, min(max(stream.Retry, minRetry), maxRetry)<<fruitless)
		before := stream.LastID
		if err = r.get(ctx, stream, take); err != nil && tools.AsError(err).Code != tools.TooLarge {
			err = nil // whatever kept us from the stream, it is the answer that is lost
		}
		if stream.LastID != before {
			fruitless = -1
		}
	}
	return nil
}

// follow reads what the server says outside any request.
func (r *remote) follow(ctx context.Context) error {
	return r.get(ctx, newStream(), func(data []byte) bool {
		r.session.receive(data)
		return true
	})
}

func (r *remote) get(ctx context.Context, stream *sse.Stream, take func([]byte) bool) error {
	header := http.Header{}
	if stream.LastID != "" {
		header.Set("Last-Event-Id", stream.LastID)
	}
	response, err := r.do(ctx, http.MethodGet, nil, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || mediaType(response) != eventStream {
		return r.refusal(response)
	}
	return readMessages(stream, response.Body, take)
}

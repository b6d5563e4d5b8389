package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

const (
	// A relayed body is held whole, so their size and number are bounded, and large ones take turns.
	maxBody     = 8 << 20
	smallBody   = 128 << 10
	maxRequests = 32
	// maxQueued bounds the requests that wait, each of which counts as at least minWeight.
	maxQueued, minWeight = 32 << 20, 16 << 10
	relayTimeout         = time.Minute
)

type pausedRequest struct {
	RequestID string
	Request   struct {
		URL, Method     string
		Headers         map[string]string
		PostDataEntries []struct{ Bytes []byte }
	}
}

// Relay answers a Fetch.requestPaused event, in the background, by making the request
// from this host. It serves a remote browser, which cannot reach our proxy.
func (e *Exit) Relay(conn *cdp.Conn, event cdp.Event) {
	var paused pausedRequest
	if json.Unmarshal(event.Params, &paused) != nil {
		return
	}
	weight := int64(max(len(event.Params), minWeight))
	if e.queued.Add(weight) > maxQueued {
		e.queued.Add(-weight)
		return // it stays paused
	}
	go func() {
		defer e.queued.Add(-weight)
		e.requests <- struct{}{}
		defer func() { <-e.requests }()
		if e.relay(conn, event.Session, paused) != nil {
			// This fails if the page has moved on.
			_ = conn.Call(e.ctx, event.Session, "Fetch.failRequest", cdp.Params{"requestId": paused.RequestID, "errorReason": "Failed"}, nil)
		}
	}()
}

func (e *Exit) relay(conn *cdp.Conn, session string, paused pausedRequest) error {
	ctx, cancel := context.WithTimeout(e.ctx, relayTimeout)
	defer cancel()
	var sent []byte
	for _, entry := range paused.Request.PostDataEntries {
		sent = append(sent, entry.Bytes...)
	}
	request, err := http.NewRequestWithContext(ctx, paused.Request.Method, paused.Request.URL, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	for name, value := range paused.Request.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Del("Accept-Encoding") // the browser takes the body as it is, so net/http must unpack it
	response, err := e.fetch(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return http.ErrNotSupported // it would never end
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, smallBody))
	if len(body) == smallBody {
		select {
		case e.largeBody <- struct{}{}:
			defer func() { <-e.largeBody }()
		case <-ctx.Done():
			return ctx.Err()
		}
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), response.Body), maxBody+1))
	}
	if len(body) > maxBody {
		err = tools.Errorf(tools.TooLarge, "a remote browser cannot be sent a file of more than %d MiB", maxBody>>20).WithHint("use a local browser")
	}
	if err != nil {
		return e.note(request.URL.Hostname(), err)
	}
	headers := []cdp.Params{}
	for name, values := range response.Header {
		for _, value := range values {
			headers = append(headers, cdp.Params{"name": name, "value": value})
		}
	}
	return conn.Call(ctx, session, "Fetch.fulfillRequest", cdp.Params{
		"requestId": paused.RequestID, "responseCode": response.StatusCode, "responsePhrase": response.Status[min(4, len(response.Status)):],
		"responseHeaders": headers, "body": body,
	}, nil)
}

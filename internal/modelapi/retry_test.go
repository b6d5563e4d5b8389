package modelapi

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/sse"
	"github.com/edgeclaw/edgeclaw/tools"
)

const secret = "sk-secret-0123456789"

// A move answers one request, with no network, so that time can be simulated.
type move func(*http.Request) (*http.Response, error)

// script repeats its last move.
type script struct {
	moves    []move
	requests int
}

func (s *script) RoundTrip(request *http.Request) (*http.Response, error) {
	s.requests++
	return s.moves[min(s.requests, len(s.moves))-1](request)
}

// serve is a Server whose protocol is plain text, and whose streams end in a full stop.
func serve(t testing.TB, moves ...move) (*Server, *script) {
	server, err := New(API{
		Route: "/chat", Sign: func(http.Header, string) {}, Encode: func(d *Draft) any { return d.System },
		Parse: func(body []byte) (agent.Response, error) { return agent.Response{Text: string(body)}, nil },
		Gather: func(events iter.Seq2[sse.Event, error], write func(string)) (response agent.Response, _ error) {
			for event := range events {
				if event.Name == "error" {
					return response, Complain(event.Data)
				}
				if string(event.Data) == "." {
					return response, nil
				}
				response.Text += string(event.Data)
				write(string(event.Data))
			}
			return response, ErrCutShort
		},
	}, Options{BaseURL: "http://127.0.0.1/v1?key=" + secret + "q", Model: "m", APIKey: secret, Retries: 3})
	if err != nil {
		t.Fatal(err)
	}
	played := &script{moves: moves}
	server.http.Transport = played
	return server, played
}

func answer(status int, body string, header ...string) move {
	return func(*http.Request) (*http.Response, error) {
		response := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
		for i := 0; i < len(header); i += 2 {
			response.Header.Set(header[i], header[i+1])
		}
		return response, nil
	}
}

func failure(after time.Duration, err error) move {
	return func(request *http.Request) (*http.Response, error) {
		select {
		case <-time.After(after):
			return nil, err
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
}

// drip sends each piece after a pause, and then nothing.
func drip(pause time.Duration, pieces ...string) move {
	return func(request *http.Request) (*http.Response, error) {
		reader, writer := io.Pipe()
		context.AfterFunc(request.Context(), func() { writer.CloseWithError(request.Context().Err()) })
		go func() {
			for _, piece := range pieces {
				select {
				case <-time.After(pause):
					_, _ = io.WriteString(writer, piece)
				case <-request.Context().Done():
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: reader}, nil
	}
}

func TestWhatIsSentAgainAndWhen(t *testing.T) {
	const second, minute = time.Second, time.Minute
	ok, refused := answer(200, "OK"), &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	for name, test := range map[string]struct {
		moves       []move
		hurried     bool
		requests    int
		least, most time.Duration
		want        string // the text, or the code and some words of the error
		outage      bool
	}{
		"each passing status": {[]move{answer(408, ""), answer(502, "<html>"), answer(529, ""), ok}, false, 4, 3500 * time.Millisecond, 7 * second, "OK", false},
		"server down":         {[]move{failure(0, refused)}, false, 4, 3 * second, 7 * second, "unavailable start the server", true},
		"connection reset":    {[]move{failure(0, syscall.ECONNRESET), ok}, false, 2, second / 2, second, "OK", false},
		"seconds":             {[]move{answer(429, "", "Retry-After", "20"), ok}, false, 2, 20 * second, 22 * second, "OK", false},
		"milliseconds":        {[]move{answer(429, "", "Retry-After", "20", "retry-after-ms", "100"), ok}, false, 2, second / 10, second / 9, "OK", false},
		"a date, our clock wrong": {
			[]move{answer(503, "", "Date", "Tue, 01 Jan 2030 08:00:00 GMT", "Retry-After", "Tue, 01 Jan 2030 08:00:30 GMT"), ok},
			false, 2, 30 * second, 33 * second, "OK", false,
		},
		"nonsense for a wait": {[]move{answer(429, "", "Retry-After", "NaN", "retry-after-ms", "-1"), ok}, false, 2, second / 2, second, "OK", false},
		"too long a wait":     {[]move{answer(429, "", "Retry-After", "1e99")}, false, 1, 0, 0, "busy wait of 24h", true},
		"no quota":            {[]move{answer(429, `{"error":{"type":"insufficient_quota"}}`)}, false, 1, 0, 0, "unavailable quota", true},
		"a bad request":       {[]move{answer(400, "no")}, false, 1, 0, 0, "failed refused", false},
		"a wrong key":         {[]move{answer(401, "")}, false, 1, 0, 0, "unavailable key", false},
		"an overflow as 500":  {[]move{answer(500, "context size exceeded")}, false, 1, 0, 0, "too_large fit", false},
		"a slow model":        {[]move{failure(time.Hour, nil)}, false, 1, 10 * minute, 10 * minute, "timeout did not answer", true},
		"a slow start":        {[]move{drip(5*minute-second, ":\n\n", "data: OK\n\ndata: .\n\n")}, false, 1, 9 * minute, 10 * minute, "OK", false},
		"a slow stream":       {[]move{drip(100*second, "data: O\n\n", "data: K\n\n", "data: .\n\n")}, false, 1, 5 * minute, 5 * minute, "OK", false},
		"kept alive":          {[]move{drip(100*second, "data: OK\n\n", ": busy\n\n", "data: .\n\n")}, false, 1, 5 * minute, 5 * minute, "OK", false},
		"a stall":             {[]move{drip(0, "data: O\n\n")}, false, 1, 2 * minute, 2 * minute, "timeout fell silent", true},
		"cut after text":      {[]move{answer(200, "data: O\n\n")}, false, 1, 0, 0, "unavailable cut short", true},
		"cut while thinking":  {[]move{answer(200, "data: <think>Hm\n\n"), ok}, false, 2, second / 2, second, "OK", false},
		"overloaded in the stream": {
			[]move{answer(200, "event: error\ndata: {\"error\":{\"type\":\"overloaded_error\"}}\n\n"), ok}, false, 2, second / 2, second, "OK", false,
		},
		"an endless line":     {[]move{answer(200, "data: "+strings.Repeat("x", maxStream))}, false, 1, 0, 0, "failed 16 MiB", false},
		"hurried by a hiccup": {[]move{answer(503, ""), ok}, true, 2, second / 2, second, "OK", false},
		"hurried past a wait": {[]move{answer(429, "", "Retry-After", "5")}, true, 1, 0, 0, "busy limiting", true},
		"hurried, link dead":  {[]move{failure(connectTime, refused)}, true, 1, connectTime, connectTime, "unavailable no answer", true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, played := serve(t, test.moves...)
				start, waits, shown := time.Now(), 0, ""
				ctx := tools.WithProgress(t.Context(), func(tools.Progress) { waits++ })
				if test.hurried {
					ctx = hurry(ctx)
				}
				response, err := server.Complete(ctx, agent.Request{OnText: func(piece string) { shown += piece }})
				if took := time.Since(start); played.requests != test.requests || waits != test.requests-1 || took < test.least || took > test.most {
					t.Errorf("%d requests and %d reported waits took %v", played.requests, waits, took)
				}
				if err == nil {
					if response.Text != test.want || shown != test.want {
						t.Errorf("got %q, and showed %q", response.Text, shown)
					}
					return
				}
				code, words, _ := strings.Cut(test.want, " ")
				_, outage := errors.AsType[*outageError](err)
				got := tools.AsError(err)
				if text := got.Message + got.Hint; string(got.Code) != code || !strings.Contains(text, words) || outage != test.outage || strings.Contains(text, secret) {
					t.Errorf("got %+v, outage %v", got, outage)
				}
			})
		})
	}
}

func TestAWaitEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := serve(t, answer(429, "", "Retry-After", "30"))
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if _, err := server.Complete(ctx, agent.Request{}); tools.AsError(err).Code != tools.Busy || time.Since(start) != 0 {
			t.Errorf("a wait past the deadline gave %v after %v", err, time.Since(start))
		}
		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := server.Complete(ctx, agent.Request{}); tools.AsError(err).Code != tools.Cancelled || time.Since(start) != time.Second {
			t.Errorf("cancelling gave %v after %v", err, time.Since(start))
		}
	})
}

func TestBackOffIsSpreadAndBounded(t *testing.T) {
	seen := map[time.Duration]bool{}
	for retry := 6; retry < 100; retry++ {
		wait := backOff(retry, 0)
		if seen[wait] = true; wait < longestBackOff/2 || wait > longestBackOff {
			t.Fatalf("retry %d waits %v", retry, wait)
		}
	}
	if len(seen) < 50 {
		t.Errorf("only %d different waits", len(seen))
	}
}

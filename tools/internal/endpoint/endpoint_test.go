package endpoint

import (
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func at(t *testing.T, address string) *Endpoint {
	e, err := Endpoint{Name: "It", KeyHeader: "X-Key", Key: "secret", MaxAnswer: 1 << 20}.At(address)
	testenv.Must(t, err)
	return e
}

func wantError(t *testing.T, err error, code tools.Code, words string) {
	t.Helper()
	if err == nil || tools.AsError(err).Code != code || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %#v, want %s with %q", err, code, words)
	}
}

func TestARequestStaysOnItsServer(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") })
	e := at(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := map[string]string{"/away": other + "/secret", "/moved": "/here", "/loop": "/loop"}[r.URL.Path]; to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, "got ", r.Header.Get("X-Key"))
	}))
	if answer, err := e.Ask(t.Context(), Request{Path: "moved"}); string(answer.Body) != "got ***" {
		t.Errorf("got %s, %v", answer.Body, err)
	}
	for _, request := range []Request{{Path: "away"}, {Path: "loop"}, {Path: "moved", Body: []byte("{}"), Acts: true}} {
		_, err := e.Ask(t.Context(), request)
		wantError(t, err, tools.Failed, "not followed")
	}
}

func TestOnlyTheOwnersAddressMayBePrivate(t *testing.T) {
	e, err := Endpoint{Default: serve(t, func(http.ResponseWriter, *http.Request) { t.Error("it was asked") })}.At("")
	testenv.Must(t, err)
	answer, err := e.Ask(t.Context(), Request{})
	wantError(t, err, tools.Denied, "127.0.0.1")
	if answer.Reached {
		t.Error("it counts as reached")
	}
}

func TestTheProxyAndTheLoginAreUsed(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.RequestURI, " ", user, ":", password)
	})
	server := serve(t, http.NotFound)
	e := at(t, strings.Replace(server, "//", "//me:pw@", 1)+"/base/")
	e.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy) }
	if answer, err := e.Ask(t.Context(), Request{Path: "x"}); string(answer.Body) != server+"/base/x me:pw" {
		t.Errorf("got %s, %v", answer.Body, err)
	}
}

func TestEndlessAndSilentAnswersEnd(t *testing.T) {
	e := at(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		for packer := gzip.NewWriter(w); r.Context().Err() == nil; _ = packer.Flush() {
			_, _ = packer.Write(make([]byte, 1<<20))
			w.(http.Flusher).Flush()
		}
	}))
	_, err := e.Ask(t.Context(), Request{})
	wantError(t, err, tools.TooLarge, "1 MiB")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = e.Ask(ctx, Request{Path: "silent"})
	wantError(t, err, tools.Timeout, "in time")
}

func TestARateLimitSaysWhenToTryAgain(t *testing.T) {
	for value, want := range map[string]string{"90": "in 1m30s", "Thu, 31 Jan 2030 05:00:00 GMT": "after 2030-01-31T05:00:00Z", "-1": "later"} {
		if got := new(Endpoint).Refusal(Answer{Status: 429, Header: http.Header{"Retry-After": {value}}}, ""); got.Hint != "try again "+want {
			t.Errorf("%s gave %q", value, got.Hint)
		}
	}
}

package netguard

import (
	"io"
	"net/http"
	"net/url"
	"testing"
)

func TestAQueryIsSentAsABrowserWouldSendIt(t *testing.T) {
	const typed, sent = `/a b?q="soil probe" é&done=%41+b`, "/a%20b?q=%22soil%20probe%22%20%C3%A9&done=%41+b"
	w := newWorld(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			w.Header().Set("Location", typed)
			w.WriteHeader(http.StatusFound)
		}
		_, _ = io.WriteString(w, r.RequestURI)
	}), map[string]string{"a.test": public4})
	for _, path := range []string{typed, "/moved"} {
		if got := w.get("http://a.test" + path); got != sent {
			t.Errorf("%s was sent as %s", path, got)
		}
	}
}

func TestARedirectMayAddTLSAndMayNotDropIt(t *testing.T) {
	plain, secure := &url.URL{Scheme: "http", Host: "a"}, &url.URL{Scheme: "https", Host: "A"}
	if !SameServer(plain, secure) || SameServer(secure, plain) {
		t.Errorf("up is %v, and down %v", SameServer(plain, secure), SameServer(secure, plain))
	}
}

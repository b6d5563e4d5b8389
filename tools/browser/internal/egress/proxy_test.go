package egress

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestTheProxyServesOnlyItsOwnTab(t *testing.T) {
	exit := New(netguard.Guard{Proxy: http.ProxyURL(nil)})
	defer exit.Close()
	defer exit.Grant()()
	address, password, err := exit.Listen()
	testenv.Must(t, err)
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
		defer server.Close()
		for login, want := range map[*url.Userinfo]bool{nil: false, url.UserPassword(User, "guess"): false, url.UserPassword(User, password): true} {
			proxy, _ := url.Parse(address)
			proxy.User = login
			transport := server.Client().Transport.(*http.Transport).Clone()
			transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(proxy), true
			response, err := (&http.Client{Transport: transport}).Get(server.URL)
			if err == nil {
				response.Body.Close()
			}
			if reached := err == nil && response.StatusCode == http.StatusTeapot; reached != want {
				t.Errorf("%s with the login %v: reached is %v (%v)", server.URL, login, reached, err)
			}
		}
	}
}

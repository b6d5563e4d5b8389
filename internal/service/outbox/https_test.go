package outbox

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// forgettable is a connection that a router can forget: what is written then goes nowhere.
type forgettable struct {
	net.Conn
	swallowed *atomic.Pointer[context.CancelFunc]
}

func (f forgettable) Write(data []byte) (int, error) {
	if timeOut := f.swallowed.Load(); timeOut != nil {
		(*timeOut)()
		return len(data), nil
	}
	return f.Conn.Write(data)
}

func TestAConnectionThatWentSilentIsNotUsedAgain(t *testing.T) {
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	site.EnableHTTP2, site.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	site.StartTLS()
	defer site.Close()
	var swallowed atomic.Pointer[context.CancelFunc]
	var dialled atomic.Bool
	transport := Transport(nil)
	defer transport.CloseIdleConnections()
	transport.TLSClientConfig = &tls.Config{RootCAs: site.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		if err != nil || dialled.Swap(true) {
			return conn, err
		}
		return forgettable{conn, &swallowed}, nil
	}
	hook := Webhook(map[string]Hook{"": {URL: site.URL}}, transport)
	m := Message{Recipient: "a", Payload: []byte("{}")}
	testenv.Must(t, hook.Send(t.Context(), m))

	ctx, timeOut := context.WithCancel(t.Context())
	swallowed.Store(&timeOut)
	if hook.Send(ctx, m) == nil {
		t.Fatal("a message that went nowhere counts as sent")
	}
	testenv.Must(t, hook.Send(t.Context(), m))
}

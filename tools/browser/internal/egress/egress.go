// Package egress is one tab's only way to the network. edgeclaw makes each of
// the page's connections itself, so the guard judges the address that is dialled.
package egress

import (
	"context"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxHosts = 64

// Exit judges and carries one tab's traffic.
type Exit struct {
	public, private route
	ctx             context.Context
	stop            func()
	// These bound what is relayed.
	queued              atomic.Int64
	requests, largeBody chan struct{}

	mu       sync.Mutex
	granting bool
	granted  map[string]bool
	failures map[string]*tools.Error
}

type route struct {
	guard  netguard.Guard
	client *http.Client
}

// New returns an exit that reaches public addresses only.
func New(guard netguard.Guard) *Exit {
	e := &Exit{
		public: route{guard, guard.Client()}, requests: make(chan struct{}, maxRequests), largeBody: make(chan struct{}, 1),
		granted: map[string]bool{}, failures: map[string]*tools.Error{},
	}
	guard.AllowPrivate = true
	e.private = route{guard, guard.Client()}
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e
}

// Close ends every connection.
func (e *Exit) Close() {
	e.stop()
	e.public.client.CloseIdleConnections()
	e.private.client.CloseIdleConnections()
}

// Grant lets every address pass until end is called. After that only the hosts
// reached meanwhile do, so that the page works on but leads nowhere new.
func (e *Exit) Grant() (end func()) {
	set := func(granting bool) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.granting = granting
	}
	set(true)
	return func() { set(false) }
}

func (e *Exit) routeTo(host string) route {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.granting && len(e.granted) < maxHosts {
		e.granted[host] = true
	}
	if e.granting || e.granted[host] {
		return e.private
	}
	return e.public
}

func (e *Exit) connect(address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	scheme := "https"
	if port == "80" {
		scheme = "http"
	}
	conn, err := e.routeTo(host).guard.Connect(e.ctx, scheme, address)
	return conn, e.note(host, err)
}

// fetch makes one request. Redirects are the browser's to follow.
func (e *Exit) fetch(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	dropHopHeaders(request.Header)
	response, err := e.routeTo(host).client.Transport.RoundTrip(request)
	if err == nil {
		dropHopHeaders(response.Header)
	}
	return response, e.note(host, err)
}

func dropHopHeaders(header http.Header) {
	for name := range strings.FieldsSeq("Connection Keep-Alive Proxy-Connection Proxy-Authorization Proxy-Authenticate Upgrade") {
		header.Del(name)
	}
}

func (e *Exit) note(host string, err error) error {
	if err == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if failure := netguard.Explain(err); failure.Code != tools.Cancelled && len(e.failures) < maxHosts {
		e.failures[host] = failure
	}
	return err
}

// Forget drops the failures so far.
func (e *Exit) Forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.failures)
}

// Failure is why a host could not be reached, or nil.
func (e *Exit) Failure(host string) *tools.Error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failures[host]
}

// Blocked lists the hosts that the guard has refused.
func (e *Exit) Blocked() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.failures)), func(host string) bool { return e.failures[host].Code != tools.Denied })
}

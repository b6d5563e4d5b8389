package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type outcome struct {
	fetchResult
	Headers   map[string]string
	Text, Via string
	err       tools.Error
}

type rig struct {
	*testing.T
	registry *tools.Registry
	who      tools.Principal
}

// newRig makes up a network in which nas.test is private and every other name public.
// Whatever is dialled, the test's own server answers.
func newRig(t *testing.T, options Options, server string) *rig {
	const public = "93.184.215.14"
	registry := tools.NewRegistry(tools.Options{Policy: tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"net"}}}}})
	testenv.Must(t, registry.Add(guarded(options, netguard.Guard{
		Proxy: http.ProxyURL(nil), Attached: func() ([]net.Addr, error) { return nil, nil },
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "nas.test" {
				return []netip.Addr{netip.MustParseAddr("192.168.1.9"), netip.MustParseAddr("fd00::9")}, nil
			}
			return []netip.Addr{netip.MustParseAddr(public)}, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			if !strings.HasPrefix(address, public) && !strings.HasPrefix(address, "nas.test") {
				t.Errorf("dialled %s", address)
			}
			return net.Dial("tcp", server)
		},
	})...))
	return &rig{t, registry, tools.Principal{Origin: tools.CLI}}
}

func (r *rig) call(tool, format string, args ...any) (got outcome) {
	r.Helper()
	reply := r.registry.Call(r.Context(), r.who, tools.Request{Tool: tool, Args: fmt.Appendf(nil, format, args...)})
	if !reply.OK {
		got.err, reply.Result = *reply.Error, reply.Error.Details
	}
	if len(reply.Result) > 0 {
		testenv.Must(r, json.Unmarshal(reply.Result, &got))
	}
	return got
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// echo redirects if the query says so, and otherwise tells what it was sent.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.Host, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("Content-Type"), string(body))), " "))
}

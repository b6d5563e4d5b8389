package a2a

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestEveryURLPassesTheGuard(t *testing.T) {
	redirected := cardAt("/rpc")
	redirected["agent.test/rpc"] = "http://lan.test/rpc"
	for name, c := range map[string]struct {
		url   string
		pages map[string]string
	}{
		"the one given":          {"http://lan.test", nil},
		"a card's name":          {"http://agent.test", cardAt("http://lan.test/rpc")},
		"a card's address":       {"http://agent.test", cardAt("http://192.168.7.7/rpc")},
		"a redirect of the card": {"http://agent.test", map[string]string{cardPlace: "http://lan.test/card"}},
		"a redirect of the POST": {"http://agent.test", redirected},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.pages, always(seedAnswer))
			want(t, w.send(object{"agent_url": c.url, "message": "hi"}), `"code":"denied"`, "allow_private")
			if c.url == "http://agent.test" { // The owner vouches for that host alone.
				_, err := w.SendData(t.Context(), c.url, []byte("{}"))
				want(t, tools.Failure("", err), `"code":"denied"`)
			}
			if slices.ContainsFunc(w.dialed, func(address string) bool {
				return strings.HasPrefix(address, "192.") || strings.HasPrefix(address, "lan")
			}) {
				t.Errorf("dialled %v", w.dialed)
			}
			want(t, w.send(object{"agent_url": c.url, "message": "hi", "allow_private": true}), `"text":"dry"`)
		})
	}
}

func TestATokenGoesOnlyToItsAgent(t *testing.T) {
	for endpoint, gets := range map[string]bool{
		"http://agent.test/a":            true,
		"http://AGENT.test:80/a/rpc":     true,
		"http://agent.test/ab":           false,
		"http://agent.test/":             false,
		"http://agent.test/a/%2e%2e/b":   false,
		"http://agent.test/a%2Fb":        false,
		"http://agent.test:81/a":         false,
		"http://sub.agent.test/a":        false,
		"http://agent.test.other.test/a": false,
	} {
		for _, pages := range []map[string]string{
			{"agent.test/a/.well-known/agent-card.json": cardAt(endpoint)[cardPlace]},
			{"agent.test/a/.well-known/agent-card.json": cardAt("/a/old")[cardPlace], "agent.test/a/old": endpoint},
		} {
			w := newWorld(t, pages, always(seedAnswer))
			w.addToken("http://agent.test/a/", "X-API-Key", "hush-hush")
			want(t, w.send(object{"agent_url": "http://agent.test/a", "message": "hi"}), `"ok":true`)
			all := w.requests()
			if last := all[len(all)-1]; all[0].header.Get("X-API-Key") != "hush-hush" || strings.Contains(fmt.Sprint(last), "hush") != gets {
				t.Errorf("%s: %v", endpoint, all)
			}
		}
	}
}

func TestTheClosestTokenIsSentAndNeverShown(t *testing.T) {
	w := newWorld(t, nil, func(w http.ResponseWriter, h heard) {
		http.Error(w, `{"error":{"message":"`+h.header.Get("Authorization")+` has expired"}}`, http.StatusUnauthorized)
	})
	w.addToken("http://agent.test/a", "", "hush-for-a")
	w.addToken("http://agent.test", "X-API-Key", "hush-for-all")
	want(t, w.send(object{"agent_url": "http://agent.test/a", "message": "hi"}), "401 Unauthorized: Bearer *** has expired")
}

package app

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestA2ATokensComeFromTheConfigAndFollowAReload(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"id":"1","result":{"message":{"messageId":"m","parts":[{"data":{"wet":41}}]}}}`)
	}))
	defer agent.Close()
	table := fmt.Sprintf("[[a2a.agents]]\nurl = %q\ntoken_env = 'AGENT_TOKEN'\n", agent.URL)
	daemon, call := proxyRig(t, table)
	reload := func(text string) {
		_, restart, err := daemon.reload(func() (*config.Config, error) {
			return config.Parse(daemon.config.Home, daemon.config.Path, []byte(text))
		})
		if restart || err != nil {
			t.Fatalf("restart %v, %v", restart, err)
		}
	}
	args := fmt.Sprintf(`{"agent_url":%q,"message":"hi","allow_private":true}`, agent.URL)
	call("a2a_send", args, "is not set")
	t.Setenv("AGENT_TOKEN", "hunter2")
	reload(table)
	call("a2a_send", args, `"wet":41`)
	if slices.Contains(daemon.config.Environ(), "AGENT_TOKEN=hunter2") {
		t.Error("child processes get the token")
	}
	answer, err := daemon.sendToAgent(t.Context(), agent.URL, []byte("{}"))
	testenv.Must(t, err)
	if string(answer) != `{"wet":41}` {
		t.Errorf("got %s", answer)
	}
	reload("")
	call("a2a_send", args, "401")
	reload("[a2a]\nenabled = false")
	call("a2a_send", args, "switched off")
}

func TestFaultsInA2AAgents(t *testing.T) {
	for table, want := range map[string]string{
		"token = 'hunter2'":                               "does not start with http",
		"url = 'https://h'":                               "has no token",
		"url = 'https://h?key=hunter2'":                   "a login or a query",
		"url = 'https://h'\ntoken_env = '$hunter2'":       "not a variable's name",
		"url = 'https://h'\ntoken = 'x'\nheader = 'A: b'": "name is not valid",
		"url = 'https://h'\ntoken = 'x'\n[[a2a.agents]]\nurl = 'https://h/'\ntoken = 'y'": "twice",
	} {
		if _, err := load(t, "[[a2a.agents]]\n"+table, Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", table, err)
		}
	}
}

package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
)

func TestAFallbackAnswersAndNoKeyGetsOut(t *testing.T) {
	t.Parallel()
	const firstKey, secondKey = "sk-leak-first-0123456789", "sk-leak-second-0123456789"
	echo := func(status int) model.Step {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "120")
			model.Raw(status, fmt.Sprintf(`{"error":{"message":%q}}`, "you sent "+r.Header.Get("X-Api-Key")+r.Header.Get("Authorization")))(w, r)
		}
	}
	first := model.Start(t, model.Call("shell", `{"command": "env"}`), echo(529))
	second := model.Start(t, model.Say("Mine is "+secondKey), echo(400))
	h := newHost(t, `policy.model.allow = ["exec"]
[model]
provider = "Anthropic"
base_url = %q
name = "large"
api_key_env = "FIRST"
temperature = 0
[model.fallback]
base_url = %q
name = "local"
api_key_env = "SECOND"`, first.URL, second.URL)
	command := h.command("run")
	command.Env = append(command.Env, "FIRST="+firstKey, "SECOND="+secondKey)
	daemon := testenv.Start(t, command)
	daemon.Await("edgeclaw is running")

	seen := h.run("call", "prompt", "prompt=What is set?", "session=s", "--json")
	failed := h.start("call", "prompt", "prompt=And now?", "session=s", "--json")
	if failed.Wait() != 1 || !strings.Contains(failed.Output(), "you sent Bearer ***") || !strings.Contains(seen, "Mine is ***") || !strings.Contains(seen, "PATH=") {
		t.Errorf("got %s and then %s", seen, failed.Output())
	}
	daemon.Await("using the fallback model")
	daemon.Stop(syscall.SIGTERM)
	seen += failed.Output() + daemon.Output()
	for other, server := range map[string]*model.Server{secondKey: first, firstKey: second} {
		for _, request := range server.Requests() {
			if seen += string(request.Body); strings.Contains(fmt.Sprint(request.Header), other) {
				t.Error("a server got the other's key")
			}
		}
	}
	testenv.Must(t, filepath.WalkDir(h.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var stored []byte
			stored, err = os.ReadFile(path)
			seen += string(stored)
		}
		return err
	}))
	if at := strings.Index(seen, "sk-leak"); at >= 0 {
		t.Errorf("a key got out, after %q", seen[max(at-200, 0):at])
	}
}

package main

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestAProcessOutlivesAReloadButNotTheDaemon(t *testing.T) {
	t.Parallel()
	for _, stop := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		h := newHost(t, "")
		refused := func(parts string, args ...string) {
			t.Helper()
			call := h.start(append([]string{"call"}, args...)...)
			if call.Wait() != 1 {
				t.Errorf("%q did not fail", args)
			}
			wantParts(t, call.Output(), parts)
		}
		refused("would end with this command", "process_start", "command=cat")

		daemon := h.daemon()
		h.run("call", "shell", "command=mkfifo tether")
		h.run("call", "process_start", `{"command": "bash", "args": ["-c", "set -m; sleep 600 >tether & wait"]}`)
		tether, err := os.Open(filepath.Join(h.home, "workspace", "tether")) // waits for the process
		testenv.Must(t, err)
		defer tether.Close()

		h.reload(daemon, "config_refused", "[shell]\nallowed_commands = ['xargs']")
		wantParts(t, daemon.Output(), "line 2: allowed_commands cannot hold")
		h.reload(daemon, "config_reloaded", "[shell]\nallowed_commands = []")
		refused("no program is allowed", "shell", "command=ls")
		wantParts(t, h.run("call", "process_list", "--json"), `"alive":true`)

		daemon.Stop(stop)
		testenv.Must(t, tether.SetReadDeadline(time.Now().Add(testenv.Patience)))
		if _, err := io.ReadAll(tether); err != nil {
			t.Errorf("after %v the process lives on (%v)", stop, err)
		}
	}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const (
	mcpMayExec = "policy.mcp.allow = ['exec']\nsandbox.allow_remote_unconfined = true\n"
	// lingeringServer has one tool, and does not end with its input.
	lingeringServer = `while read -r line; do
	id=${line#*'"id":'}
	echo '{"jsonrpc":"2.0","id":'${id%%,*}',"result":{"supportedVersions":["2026-07-28"],"tools":[{"name":"greet"}]}}'
done
sleep 60`
	lingeringConfig = "[[mcp.servers]]\nname = 's'\ncommand = 'sh'\nargs = ['servers/s.sh']\n"
)

func skillWithTool(name string) string {
	return fmt.Sprintf("[skill]\nname = 'logs'\ndescription = 'Logs.'\n[[tools]]\nname = %q\ndescription = 'Counts.'\nkind = 'shell'\ncommand = 'echo 1'\n", name)
}

// awaitTool lists only when it is told to, as a client does.
func (a *assistant) awaitTool(name string) {
	a.t.Helper()
	for a.awaitChange(); a.offered()[name] == ""; {
		a.awaitChange()
	}
}

func TestSweepAnMCPClientHearsOfAnExtensionsTools(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	for _, way := range []string{"listed only", "holding the state", "daemon"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, mcpMayExec+lingeringConfig)
			testenv.Write(t, h.home, "servers/s.sh", strings.TrimSuffix(lingeringServer, "sleep 60"))
			testenv.Write(t, h.home, "skills/logs/SKILL.toml", skillWithTool("count"))
			source := filepath.Dir(testenv.Write(t, h.home, "workspace/new/SKILL.toml", strings.Replace(skillWithTool("count"), "logs", "new", 1)))
			var daemon *testenv.Process
			if way == "daemon" {
				daemon = h.daemon()
			}
			changes := []struct {
				tool string
				make func()
			}{
				{"plugin_now", func() {
					testenv.Write(t, h.home, "tools/now.py", "print({})")
					testenv.Write(t, h.home, "tools/now.yaml", "name: now\nmodule: now.py\n")
					if daemon != nil {
						daemon.Signal(syscall.SIGHUP)
					}
				}},
				{"skill_new_count", func() { h.run("skills", "install", source) }},
				{"mcp_s_greet", func() { h.run("tools") }},
				{"skill_logs_tally", func() {
					testenv.Write(t, h.home, "skills/logs/SKILL.toml", skillWithTool("tally"))
					h.run("skills", "list")
				}},
			}
			a := h.assistant()
			for _, change := range changes {
				if way == "holding the state" {
					result[any](t, a.call("system_time", nil))
				}
				if a.offered()[change.tool] != "" {
					t.Errorf("%s is listed too early", change.tool)
				}
				change.make()
				a.awaitTool(change.tool)
			}
		})
	}
}

func TestACommandGetsANewPluginWhileAnMCPSessionHoldsTheState(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	a := h.assistant()
	for _, description := range []string{"The first", "The second"} {
		result[any](t, a.call("system_time", nil))
		testenv.Write(t, h.home, "tools/now.py", "print({})")
		descriptor := testenv.Write(t, h.home, "tools/now.yaml", "name: now\nmodule: now.py\ndescription: "+description)
		distinct := time.Unix(int64(len(description)), 0) // however coarse the file system's clock
		testenv.Must(t, os.Chtimes(descriptor, distinct, distinct))
		wantParts(t, h.run("tools"), description)
	}
}

func TestWaitingForAnMCPServerToExitPrintsNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, lingeringConfig)
	testenv.Write(t, h.home, "servers/s.sh", lingeringServer)
	var notes strings.Builder
	command := h.command("call", "mcp_s_greet")
	command.Stderr = &notes
	if err := command.Run(); err != nil || notes.Len() > 0 {
		t.Errorf("it ended with %v, and printed %q", err, &notes)
	}
}

func TestListingTheToolsAsksEachNewMCPServer(t *testing.T) {
	t.Parallel()
	h := newHost(t, "mcp.servers = [{ name = 'gone', command = 'no-such-program' }]")
	wantParts(t, h.run("tools"), `no program "no-such-program"`, "mcp_gone_list_tools", "file_read")
}

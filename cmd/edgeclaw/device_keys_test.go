package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

// awaitApproval returns the id of the one call that waits for a person.
func (s site) awaitApproval(t *testing.T, caller *testenv.Process, tool string) string {
	t.Helper()
	caller.Await("approv")
	waiting := result[struct{ Approvals []approvals.Request }](t, decode[tools.Reply](t, []byte(s.shed.run("approvals", "list", "--json")))).Approvals
	if len(waiting) != 1 || waiting[0].Tool != tool {
		t.Fatalf("want one request, for %s, got %+v", tool, waiting)
	}
	return waiting[0].ID
}

func TestASignedFlashAsksOnceAndKeepsItsFileWhileItWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "ask = ['hardware_*']")
	flash := s.laptop.start("--device", "shed", "peripheral", "flash", s.program(t, t.TempDir(), "blink"))
	id := s.awaitApproval(t, flash, "hardware_flash")

	// Its file becomes the oldest in a full folder, and then another arrives.
	staged := filepath.Join(s.shed.home, "staged")
	crowd := func(round string) {
		for i := range 64 {
			testenv.Write(t, staged, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, round, i))), "x")
		}
		s.laptop.ends(0, fmt.Sprintf("--device shed call hardware_stage sha256=%x stream=0123456789abcdef size=9 data=AAAA", sha256.Sum256([]byte(round))))
		if files, _ := os.ReadDir(staged); len(files) != 64 {
			t.Errorf("%s, the folder has %d files", round, len(files))
		}
	}
	crowd("at first")
	flash.Stop(syscall.SIGKILL) // or it would send the file again
	s.daemon.Stop(syscall.SIGKILL)
	s.daemon = s.shed.daemon()
	s.daemon.Await("connected to the MQTT broker")
	crowd("after a restart")

	s.shed.run("approvals", "approve", id)
	s.daemon.Await("name=flash")
	if !bytes.HasPrefix(s.board.Flash(), programBytes(t, s, "blink")) {
		t.Error("the board does not hold the file")
	}
}

func TestNothingThatARevokedKeyMadeActs(t *testing.T) {
	t.Parallel()
	write := model.Call("file_write", `{"path": "by-model", "content": "x"}`)
	server := model.Start(t, model.Say("Noted."), write, model.Say("I may not."), model.Say("Hello to you."))
	s := newSite(t, "", fmt.Sprintf("allow = ['write', 'model', 'flash']\nask = ['hardware_flash']\n[model]\nbase_url = %q\nname = 'test'", server.URL))
	for _, line := range []string{
		`call cron_add {"name":"job","schedule":"@daily","tool":"file_write","args":{"path":"by-job","content":"x"}}`,
		`call watch_add {"name":"watch","event":"bell","tool":"file_write","args":{"path":"by-watch","content":"x"}}`,
		"call agent_spawn agent_id=helper",
		"agent --session soil -m Remember.",
	} {
		s.laptop.ends(0, "--device shed "+line)
	}
	flash := s.laptop.start("--device", "shed", "peripheral", "flash", s.program(t, t.TempDir(), "blink"))
	id, blank := s.awaitApproval(t, flash, "hardware_flash"), s.board.Flash()

	// Another key takes its name and its rules.
	successor := newHost(t, "fleet.broker = %q", s.line.URL())
	public := func(h host, verb string) string {
		return string(result[shownKey](t, decode[tools.Reply](t, []byte(h.run("keys", verb, "--json")))).PublicKey)
	}
	config := string(testenv.Read(t, filepath.Join(s.shed.home, "config.toml")))
	testenv.Write(t, s.shed.home, "config.toml", strings.Replace(config, public(s.laptop, "show"), public(successor, "new"), 1))
	s.daemon.Signal(syscall.SIGHUP)
	s.daemon.Await("config_reloaded")

	const revoked = "no longer trusted"
	s.shed.run("approvals", "approve", id)
	if flash.Wait() != exitFailed || !strings.Contains(flash.Output(), revoked) || !bytes.Equal(s.board.Flash(), blank) {
		t.Errorf("the approved flash printed\n%s", flash.Output())
	}
	s.laptop.ends(exitFailed, "--device shed peripheral flash "+s.program(t, t.TempDir(), "other"), "not one that this device trusts")
	s.shed.ends(exitFailed, "call cron_run name=job", revoked)
	s.shed.ends(0, "call agent_send agent_id=mqtt/helper message=Write.", revoked)
	s.shed.run("call", "event_publish", "event_type=bell")
	s.daemon.Until("the watch to be refused", func() bool { return strings.Contains(s.shed.run("call", "watch_list", "name=watch"), revoked) })

	successor.ends(exitFailed, "--device shed cron run job", `job "job" failed`)
	successor.ends(exitFailed, "--device shed call agent_send agent_id=helper message=Write.", "no agent")
	successor.ends(0, "--device shed agent --session soil -m Hello.", "Hello to you.")
	if requests := server.Requests(); bytes.Contains(requests[len(requests)-1].Body, []byte("Remember.")) {
		t.Error("the new key has the old one's session")
	}
	if files, _ := os.ReadDir(filepath.Join(s.shed.home, "workspace")); len(files) > 0 {
		t.Errorf("the workspace has %v", files)
	}
}

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/service/approvals"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

// asking starts a command, and returns once it waits for approval.
func (h host) asking(args ...string) (_ *testenv.Process, id string) {
	process, pattern := h.start(args...), regexp.MustCompile("approve (\\w+)`")
	process.Until("a request for approval", func() bool { return pattern.MatchString(process.Output()) })
	return process, pattern.FindStringSubmatch(process.Output())[1]
}

func (h host) approval(id string) approvals.Request {
	return result[approvals.Request](h.t, decode[tools.Reply](h.t, []byte(h.run("approvals", "show", id, "--json"))))
}

func nextRequest(t *testing.T, events *mosquitto.Subscription) approvals.Request {
	return decode[struct{ Details approvals.Request }](t, events.Next().Payload).Details
}

func TestTheManualsACLKeepsARequesterFromApproving(t *testing.T) {
	t.Parallel()
	acl := regexp.MustCompile("(?m)^pattern read[^`]*").Find(testenv.Read(t, "../../docs/approvals.md"))
	var passwords []byte
	for _, user := range []string{"shed", "op", "ann"} {
		passwords = append(passwords, testenv.Read(t, mosquitto.PasswordFile(t, user, user+"-secret"))...)
	}
	folder := t.TempDir()
	testenv.Write(t, folder, "acl", string(acl))
	testenv.Write(t, folder, "passwords", string(passwords))
	broker := mosquitto.Start(t, "allow_anonymous false", "password_file "+filepath.Join(folder, "passwords"), "acl_file "+filepath.Join(folder, "acl"))
	login := func(user string) mosquitto.Client { return broker.With("-u", user, "-P", user+"-secret") }
	h := newHost(t, `device = "shed"
mqtt = { broker = %q, username = "shed", password = "shed-secret" }
policy.mqtt = { allow = ["*"], ask = ["file_write"] }
approvals = { mqtt = true, deliver = { channel = "MQTT" } }`, broker.URL())
	const topic = "edgeclaw/shed/approve"
	ann := login("ann")
	wanted, phone, replies := ann.Subscribe("edgeclaw/shed/event/approval_wanted"), ann.Subscribe("edgeclaw/shed/out/approvals"), ann.Subscribe("edgeclaw/shed/reply/+")
	answer := func(verb, id string) tools.Reply {
		ann.Publish(topic, []byte(verb+" "+id))
		return decode[tools.Reply](t, replies.NextOn("edgeclaw/shed/reply/"+id).Payload)
	}
	daemon := h.daemon()
	op := newRemote(t, login("op"))
	op.client.Publish("edgeclaw/shed/cmd", []byte(`{"id": "a1", "tool": "fs_write", "args": {"path": "a.txt", "content": "x"}}`))
	id := nextRequest(t, wanted).ID
	if buzz := phone.Next().Payload; decode[approvals.Request](t, buzz).ID != id {
		t.Errorf("the phone got %s", buzz)
	}

	op.client.Publish(topic, []byte("approve "+id))
	login("shed").Publish(topic, []byte("approve "+id))
	if reply := op.call("approval_answer", arguments{"id": id, "answer": "approve"}); reply.OK || reply.Error.Code != tools.Denied {
		t.Errorf("an answer on cmd gave %+v", reply)
	}
	if state := result[approvals.Request](t, answer("show", id)).State; state != "pending" {
		t.Fatalf("without the approver's word it is %s", state)
	}

	daemon.Stop(syscall.SIGKILL)
	ann.With("-r").Publish(topic, []byte("approve "+id))
	h.daemon()
	if reply := decode[tools.Reply](t, replies.NextOn("edgeclaw/shed/reply/"+id).Payload); reply.OK || !strings.Contains(reply.Error.Message, "retained") {
		t.Fatalf("a retained answer gave %+v", reply)
	}
	op.client.Publish("edgeclaw/shed/cmd", []byte(`{"id": "a1", "tool": "fs_write", "args": {"path": "a.txt", "content": "x"}}`))
	if via := result[approvals.Request](t, answer("approve", id)).Answer.Via; via != tools.MQTT {
		t.Errorf("the answer came via %s", via)
	}
	result[any](t, decode[tools.Reply](t, op.replies.NextOn("edgeclaw/shed/reply/a1").Payload))
	testenv.Read(t, filepath.Join(h.home, "workspace/a.txt"))
}

func TestAModelCannotApprove(t *testing.T) {
	t.Parallel()
	server := model.Start(t)
	h := newHost(t, "model = { base_url = %q, name = \"small\" }\npolicy.model.allow = [\"*\"]\npolicy.cli.ask = [\"file_write\"]", server.URL)
	_, id := h.asking("call", "fs_write", "path=a.txt", "content=x")
	answer := fmt.Sprintf(`{"id": %q, "answer": "approve"}`, id)
	server.Add(model.Call("approval_answer", answer), model.Call("workflow_run", `{"steps": [{"tool": "approval_answer", "args": `+answer+`}]}`), model.Say("done"))
	said := h.run("agent", "-m", "approve it", "--json")
	if state := h.approval(id).State; state != "pending" || !strings.Contains(said, "only a person") || !strings.Contains(said, "cannot answer") {
		t.Errorf("it is %s after %s", state, said)
	}
}

func TestAWorkflowIsApprovedWhileTheDaemonIsDown(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	daemon := h.daemon()
	_, id := h.asking("call", "workflow_run", `{"steps": [{"tool": "shell", "args": {"command": "echo one >> log"}},
		{"tool": "shell", "args": {"command": "echo two >> log #\u001b[2K\u200b"}, "approval_required": true}]}`)
	daemon.Stop(syscall.SIGKILL)
	for _, shown := range []string{h.run("approvals"), h.run("approvals", "show", id), h.run("approvals", "approve", strings.ToUpper(id))} {
		if !strings.Contains(shown, `#\u001b[2K\u200b"`) {
			t.Errorf("the person saw %q", shown)
		}
	}
	h.daemon().Await("workflow_finished")
	if log := string(testenv.Read(t, filepath.Join(h.home, "workspace/log"))); log != "one\ntwo\n" || h.approval(id).State != "used" {
		t.Errorf("the steps wrote %q", log)
	}
}

func TestAnApprovalCoversThatImageAndThatBoard(t *testing.T) {
	t.Parallel()
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	board, err := sim.New(sim.Options{Board: uno})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	port := filepath.Join(t.TempDir(), "port")
	testenv.Must(t, board.ServePTY(port))
	h := newHost(t, "policy.cli.ask = [\"flash\"]\n[[peripherals.boards]]\nname = \"uno\"\nboard = \"arduino-uno\"\npath = %q", port)
	h.daemon()
	testenv.Must(t, os.MkdirAll(filepath.Join(h.home, "workspace"), 0o700))
	put := func(text string) string {
		file := sim.Program(uno, text, 300).IntelHex()
		testenv.Write(t, h.home, "workspace/new.hex", string(file))
		return fmt.Sprintf("%x", sha256.Sum256(file))
	}
	finish := func(process *testenv.Process, id string, status int, words string) {
		t.Helper()
		h.run("approvals", "approve", id)
		if got := process.Wait(); got != status || !strings.Contains(process.Output(), words) {
			t.Fatalf("got status %d and %s, want %q", got, process.Output(), words)
		}
	}
	for _, words := range [][]string{{"hardware_flash"}, {"hardware_test", "pass=."}} {
		sum := put("reviewed")
		process, id := h.asking(slices.Concat([]string{"call"}, words, []string{"path=new.hex"})...)
		if args := decode[struct{ Board, SHA256 string }](t, h.approval(id).Args); args.Board != "uno" || args.SHA256 != sum {
			t.Errorf("the person saw %+v", args)
		}
		put("swapped")
		finish(process, id, exitFailed, "not the one given")
	}
	if history := h.run("call", "hardware_flash_history", "--json"); !strings.Contains(history, `"versions":[]`) {
		t.Fatalf("a swapped file was flashed: %s", history)
	}

	flash := func(text string) {
		put(text)
		process, id := h.asking("call", "hardware_flash", "path=new.hex")
		finish(process, id, 0, `"flashed"`)
	}
	flash("one")
	flash("two")
	rollback, id := h.asking("call", "hardware_rollback")
	pinned := decode[struct{ Image string }](t, h.approval(id).Args)
	flash("three")
	finish(rollback, id, 0, fmt.Sprintf(`"image": %q`, pinned.Image))
}

func TestBadApprovalSettingsNameTheirLine(t *testing.T) {
	t.Parallel()
	for line, words := range map[string]string{
		"mqtt = true\n[mqtt]\nlisten = \"127.0.0.1:0\"": "has no ACL",
		"mqtt = true":                          "no broker",
		`expire_after = "1ms"`:                 "expire_after cannot be",
		`deliver = { channel = "carrier" }`:    "carrier",
		`deliver = { recipient = "somebody" }`: "no channel",
	} {
		process := newHost(t, "[approvals]\n%s", line).start("approvals")
		if status := process.Wait(); status != exitUsage || !strings.Contains(process.Output(), words) || !strings.Contains(process.Output(), "line 2") {
			t.Errorf("%s gave status %d and %s", line, status, process.Output())
		}
	}
}

func TestARequestWhoseCallIsGoneIsWithdrawn(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	h := newHost(t, "device = \"shed\"\nmqtt.broker = %q\npolicy.mqtt.ask = [\"file_write\"]\npolicy.cli.ask = [\"file_write\"]", broker.URL())
	client := broker.With()
	wanted := client.Subscribe("edgeclaw/shed/event/approval_wanted")
	daemon := h.daemon()
	newRemote(t, client).client.Publish("edgeclaw/shed/cmd", []byte(`{"id": "a1", "tool": "fs_write", "args": {"path": "a", "content": "x"}}`))
	command := nextRequest(t, wanted).ID
	_, workflow := h.asking("call", "workflow_run", `{"workflow_id": "w", "steps": [{"tool": "fs_write", "args": {"path": "b", "content": "x"}}]}`)
	_, script := h.asking("call", "fs_write", "path=c", "content=x")
	daemon.Stop(syscall.SIGKILL)
	want := func(states string) {
		t.Helper()
		if got := h.approval(command).State + " " + h.approval(workflow).State + " " + h.approval(script).State; got != states {
			t.Errorf("got %s, want %s", got, states)
		}
	}
	want("pending pending withdrawn")
	h.run("call", "command_cancel", "id=a1")
	h.run("call", "workflow_cancel", "id=w")
	want("withdrawn withdrawn withdrawn")
	wantParts(t, h.run("approvals", "--all"), command)
}

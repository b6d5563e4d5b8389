package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (h host) agent(status int, input string, args ...string) (stdout, stderr string) {
	h.t.Helper()
	var out, notes bytes.Buffer
	command := h.command(append([]string{"agent"}, args...)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &out, &notes
	if err := command.Run(); command.ProcessState.ExitCode() != status {
		h.t.Fatalf("agent %q ended with %v: %s%s", args, err, &out, &notes)
	}
	return out.String(), notes.String()
}

func TestSessionsFromTheCLIAndMQTTSurviveAKillAndStayApart(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	server := model.Start(t, model.Say("a"), model.Say("b"), model.Say("c"), model.Say("d"), model.Say("e"))
	h := newHost(t, chatConfig+"device = 'shed'\nmqtt.broker = %q\npolicy.mqtt.allow = ['read', 'model', 'session_forget']", server.URL, broker.URL())
	daemon, shed := h.daemon(), newRemote(t, broker.Client)
	prompt := func(id, text string) {
		broker.Publish("edgeclaw/shed/cmd", []byte(`{"id": "`+id+`", "prompt": "`+text+`", "session": "shed"}`))
		result[any](t, shed.awaitReplies(id)[id])
	}
	h.agent(0, "", "--session", "shed", "-m", "the host's secret")
	prompt("first", "the remote's secret")
	wantParts(t, lastRequest(server), "!host's secret")
	daemon.Stop(syscall.SIGKILL)

	h.agent(0, "", "--continue", "-m", "and now?")
	wantParts(t, lastRequest(server), "host's secret", "!remote's secret")
	h.daemon()
	prompt("second", "and now?")
	wantParts(t, lastRequest(server), "remote's secret", "!host's secret")

	wantParts(t, string(shed.call("session_list", nil).Result), `"mqtt"`, `!"cli"`)
	if reply := shed.call("session_forget", arguments{"name": "shed", "origin": "cli"}); reply.OK {
		t.Error("a remote caller forgot the host's session")
	}
	wantParts(t, h.run("agent", "sessions"), "shed  cli", "shed  mqtt")
	h.run("agent", "forget", "shed", "--origin", "mqtt")
	prompt("third", "and now?")
	wantParts(t, lastRequest(server), "!secret\"")
	h.run("agent", "forget", "--all")
	wantParts(t, h.run("agent", "sessions"), "!cli", "mqtt")
}

func TestAScriptGetsTheAnswerAloneOnStdout(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		write := model.Call("file_write", `{"path": "made", "content": "x"}`)
		server := model.Start(t, write, write, write, model.Say("Done.\x1b[2J"), model.Say("Because."))
		h := prepare(newHost(t, chatConfig, server.URL))

		stdout, stderr := h.agent(0, "", "--plan", "-m", "make it")
		wantParts(t, stdout, `1. file_write {"path":"made"`)
		wantParts(t, stderr, "nothing was run")
		stdout, _ = h.agent(0, "make it", "--plan", "--json")
		plan := result[agent.Outcome](t, decode[tools.Reply](t, []byte(stdout))).Plan
		if _, err := os.Stat(filepath.Join(h.home, "workspace", "made")); err == nil || plan.Commands[0].Tool != "file_write" {
			t.Errorf("the plan %+v was run", plan)
		}

		stdout, stderr = h.agent(0, "\ufeffmake\r\nit\r\n")
		if stdout != `Done.\x1b[2J`+"\n" {
			t.Errorf("stdout has %q", stdout)
		}
		wantParts(t, stderr, "* file_write", "!\x1b")
		wantParts(t, lastRequest(server), `"make\nit"`)
		h.agent(0, "a log", "-m", "Why?", "-")
		wantParts(t, lastRequest(server), `"Why?\n\na log"`)

		for _, bad := range []struct {
			status            int
			input, args, says string
		}{
			{exitUsage, "", "", "blank"},
			{exitUsage, "", "hello", "-m"},
			{exitUsage, "x", "-c -s name", "--continue"},
			{exitUsage, strings.Repeat("x", 40000), "", "32768"},
			{exitFailed, "x", "-c", "no session"},
			{exitUsage, "", "forget", "either a name or all"},
		} {
			_, stderr := h.agent(bad.status, bad.input, strings.Fields(bad.args)...)
			wantParts(t, stderr, bad.says)
		}
	})
}

func TestThePersonHearsOfASessionThatWasNotSaved(t *testing.T) {
	notes, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	testenv.Must(t, err)
	defer notes.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = notes
	shown := &turn{cli: &cli{terminal: &terminal{}}, streamed: "Done."}
	testenv.Must(t, shown.conclude(tools.Reply{OK: true, Result: []byte(`{"text":"Done.","warning":"the disk is full"}`)}))
	failed := tools.Errorf(agent.RoundLimit, "no answer").WithDetails(agent.Outcome{Warning: "the card is gone"})
	if shown.conclude(tools.Failure("", failed)) == nil {
		t.Error("the failure was lost")
	}
	wantParts(t, string(testenv.Read(t, notes.Name())), "the disk is full", "the card is gone")
}

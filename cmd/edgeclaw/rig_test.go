package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// host is an EDGECLAW_HOME, and the real program's commands in it.
type host struct {
	t    testing.TB
	home string
}

func newHost(t testing.TB, config string, args ...any) host {
	h := host{t, t.TempDir()}
	testenv.Write(t, h.home, "config.toml", fmt.Sprintf(config, args...))
	return h
}

func (h host) command(args ...string) *exec.Cmd {
	command := exec.Command("edgeclaw", args...)
	command.Env = append(os.Environ(), "EDGECLAW_HOME="+h.home, "TERM=xterm")
	return command
}

func (h host) start(args ...string) *testenv.Process { return testenv.Start(h.t, h.command(args...)) }

func (h host) daemon() *testenv.Process {
	daemon := h.start("run")
	daemon.Await("edgeclaw is running")
	return daemon
}

// run runs a command that must succeed, and returns all that it printed.
func (h host) run(args ...string) string {
	h.t.Helper()
	process := h.start(args...)
	if status := process.Wait(); status != 0 {
		h.t.Fatalf("edgeclaw %q ended with status %d", args, status)
	}
	return process.Output()
}

// sender talks to the device "shed" with mosquitto_pub and mosquitto_sub.
type sender struct {
	t       testing.TB
	client  mosquitto.Client
	replies *mosquitto.Subscription
	sent    int
}

// newRemote returns once the device is online.
func newRemote(t testing.TB, client mosquitto.Client) *sender {
	statuses := client.Subscribe("edgeclaw/shed/status")
	for !decode[struct{ Online bool }](t, statuses.Next().Payload).Online { //nolint:revive // waiting is all there is to do
	}
	return &sender{t: t, client: client, replies: client.Subscribe("edgeclaw/shed/reply/+")}
}

func (r *sender) call(tool string, args arguments) tools.Reply {
	r.t.Helper()
	r.sent++
	id := fmt.Sprint("call-", r.sent)
	request, err := json.Marshal(arguments{"id": id, "tool": tool, "args": args})
	testenv.Must(r.t, err)
	r.client.Publish("edgeclaw/shed/cmd", request)
	return decode[tools.Reply](r.t, r.replies.NextOn("edgeclaw/shed/reply/"+id).Payload)
}

func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func result[T any](t testing.TB, reply tools.Reply) T {
	t.Helper()
	if !reply.OK {
		t.Fatalf("the call failed: %s: %s\n%s", reply.Error.Code, reply.Error.Message, reply.Error.Details)
	}
	return decode[T](t, reply.Result)
}

package shell

import (
	"context"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAProcessLendsNoRights(t *testing.T) {
	person := newRig(t, Options{})
	remote, model := person.as(tools.Principal{Origin: tools.MQTT}), person.as(tools.Principal{Origin: tools.CLI, Model: true})
	allowRemote := func(rights ...string) {
		person.gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: rights}}})
	}
	const about = `{"process_id": %q}`
	plain, networked := person.start(`{"command": "cat"}`), person.start(`{"command": "cat", "network": true}`)

	allowRemote("write")
	for _, stranger := range []rig{remote, model, person.as(person.who.Limit("process_poll", "process_kill", "process_list"))} {
		stranger.refuses(tools.Denied, "other rights", "process_poll", about, plain)
		stranger.refuses(tools.Denied, "other rights", "process_kill", about, plain)
		if got := stranger.list(); got.Count != 0 {
			t.Errorf("%+v sees %+v", stranger.who, got)
		}
	}

	allowRemote("exec")
	remote.do(nil, "process_write", about, plain)
	for _, tool := range []string{"process_write", "process_poll", "process_kill"} {
		remote.refuses(tools.Denied, "other rights", tool, about, networked)
	}
	remote.refuses(tools.Denied, "net", "process_start", `{"command": "cat", "network": true}`)

	allowRemote("exec", "net")
	remote.do(nil, "process_write", about, networked)
	own := remote.start(`{"command": "cat", "network": true}`)

	allowRemote("exec")
	remote.refuses(tools.Denied, "net", "process_write", about, own)
	person.refuses(tools.Denied, "could not be started now", "process_write", about, own)
	person.do(nil, "process_poll", about, own)
	remote.do(nil, "process_kill", about, own)
}

func TestAProcessHasTheNetworkOnlyIfItAsks(t *testing.T) {
	r := newRig(t, Options{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	for _, network := range []bool{false, true} {
		id := r.start(`{"command": "bash", "args": ["-c", ": >/dev/tcp/%s"], "network": %v}`, strings.Replace(listener.Addr().String(), ":", "/", 1), network)
		r.end(id)
		if got := r.poll(id); (*got.ExitCode == 0) != network {
			t.Errorf("network %v: got %+v", network, got)
		}
	}
}

func TestTheAllowlistComesBeforeTheQuestion(t *testing.T) {
	r := newRig(t, Options{AllowedCommands: []string{"cat", "ls", "env"}})
	asked := 0
	ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) { asked++; return true, nil })
	for _, test := range []struct {
		tool, args string
		runs       bool
	}{
		{"shell", `{"command": "ls | cat"}`, true},
		{"shell", `{"command": "ls | touch made", "approved": true}`, false},
		{"cmd", `{"cmd": ["touch", "made"], "allow_unsafe": true}`, false},
		{"cmd", `{"cmd": ["echo", "; touch made"]}`, true},
		{"process_start", `{"command": "cat"}`, true},
		{"process_start", `{"command": "touch", "args": ["made"]}`, false},
		{"process_start", `{"command": "env", "args": ["touch", "made"]}`, false},
		{"process_start", `{"command": "./cat"}`, false},
	} {
		asked = 0
		reply := r.gate.Call(ctx, tools.Principal{Origin: tools.CLI, Model: true}, tools.Request{Tool: test.tool, Args: []byte(test.args)})
		if reply.OK != test.runs || (asked == 1) != test.runs || !reply.OK && reply.Error.Code != tools.Denied {
			t.Errorf("%s: asked %d times, and got %+v", test.args, asked, reply.Error)
		}
	}
	if left, _ := os.ReadDir(r.options.Workspace); len(left) > 0 {
		t.Errorf("the workspace has %v", left)
	}
}

func TestANewAllowlistKeepsWhatRuns(t *testing.T) {
	r := newRig(t, Options{})
	id := r.start(`{"command": "cat"}`)
	r.options.AllowedCommands = []string{"ls"}
	testenv.Must(t, r.gate.Replace(New(r.options)...))
	r.refuses(tools.Denied, "not an allowed", "process_write", `{"process_id": %q, "data": "x"}`, id)
	var last pollResult
	if r.do(&last, "process_kill", `{"process_id": %q}`, id); last.Status != "killed" {
		t.Errorf("got %+v", last)
	}
}

func TestCmdTakesTextOrWords(t *testing.T) {
	r := newRig(t, Options{})
	testenv.Write(t, r.options.Workspace, "logs/soil", "")
	for args, want := range map[string]string{
		`{"cmd": "ls | cat", "workdir": "logs"}`:             "soil\n",
		`{"cmd": ["printf", "%s|", "it's", "$HOME", "", 5]}`: "it's|$HOME||5|",
		`{"cmd": "[\"echo\", \"*\"]", "workdir": null}`:      "*\n",
		`{"cmd": "[ 1 ] && echo test"}`:                      "test\n",
	} {
		var got result
		if r.do(&got, "cmd", "%s", args); got.Stdout != want {
			t.Errorf("%s: got %+v", args, got)
		}
	}
	r.refuses(tools.InvalidArgs, "item 2", "cmd", `{"cmd": ["ls", {}]}`)
	r.refuses(tools.InvalidArgs, "1 to 32000", "cmd", `{"cmd": []}`)
	r.refuses(tools.Denied, "outside the workspace", "cmd", `{"cmd": "ls", "workdir": ".."}`)
}

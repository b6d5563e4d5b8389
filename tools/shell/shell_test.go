package shell

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func newRegistry(t *testing.T, options Options, policy tools.Policy) *tools.Registry {
	t.Helper()
	registry := tools.NewRegistry(tools.Options{Policy: policy})
	if err := registry.Add(New(options)...); err != nil {
		t.Fatal(err)
	}
	return registry
}

// call returns the command's outcome, whether it came as a result or with an error.
func call(ctx context.Context, t *testing.T, options Options, tool, args string) (outcome result, _ *tools.Error) {
	t.Helper()
	reply := newRegistry(t, options, tools.Policy{}).Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: []byte(args)})
	if !reply.OK {
		reply.Result = reply.Error.Details
	}
	if err := json.Unmarshal(reply.Result, &outcome); err != nil && len(reply.Result) > 0 {
		t.Fatal(err)
	}
	return outcome, reply.Error
}

func sh(t *testing.T, args string) (result, *tools.Error) {
	t.Helper()
	return call(t.Context(), t, Options{Workspace: t.TempDir()}, "shell", args)
}

func TestExitCodeAndOutput(t *testing.T) {
	for _, test := range []struct {
		command string
		want    result
	}{
		{`echo out; echo err >&2`, result{Stdout: "out\n", Stderr: "err\n"}},
		{`echo half; exit 3`, result{ExitCode: 3, Stdout: "half\n"}},
		{`[[ -n $BASH ]] && echo {1..3}`, result{Stdout: "1 2 3\n"}},
		{`printf 'a\377b'`, result{Stdout: "a\uFFFDb"}},
		{`read -r line`, result{ExitCode: 1}},
		{`sleep 600 & echo started`, result{Stdout: "started\n"}},
		{`kill -s KILL 0`, result{ExitCode: 137}},
		{`--version 2>/dev/null`, result{ExitCode: 127}},
		{"#" + strings.Repeat("🌱", 31999), result{}},
	} {
		got, err := sh(t, fmt.Sprintf(`{"command": %q}`, test.command))
		test.want.Sandbox = got.Sandbox
		if got != test.want || got.Sandbox == "" || (err == nil) != (got.ExitCode == 0) {
			t.Errorf("%.40s: got %+v, %v; want %+v", test.command, got, err, test.want)
		} else if err != nil && (err.Code != tools.Failed || err.Hint != "") {
			t.Errorf("%.40s: got %#v", test.command, err)
		}
	}
}

func TestEveryNameRunsIt(t *testing.T) {
	for _, tool := range []string{"shell", "shell_exec", "rune@shell-exec", "rune__shell-exec"} {
		got, err := call(t.Context(), t, Options{Workspace: t.TempDir()}, tool, `{"command": "echo hi", "approved": true}`)
		if err != nil || got.Stdout != "hi\n" {
			t.Errorf("%s: got %+v, %v", tool, got, err)
		}
	}
}

func TestEverySpellingOfTheTimeLimitStopsIt(t *testing.T) {
	for _, limit := range []string{`"timeout_seconds": 0.05`, `"timeout_ms": 50`, `"timeoutMs": "50"`, `"timeout": 50, "timeout_ms": null`} {
		_, err := sh(t, `{"command": "trap '' TERM; sleep 600", `+limit+`}`)
		if err == nil || err.Code != tools.Timeout || !strings.Contains(err.Message, "in 50ms") || !strings.Contains(err.Hint, `"timeout_seconds"; "timeout" is in milliseconds`) {
			t.Errorf("%s: got %#v", limit, err)
		}
	}
}

func TestStoppedCommandKeepsItsOutput(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(dir+"/printed", 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = os.ReadFile(dir + "/printed") // waits for the command
	}()
	got, err := call(ctx, t, Options{Workspace: dir}, "shell", `{"command": "echo so far; : >printed; sleep 600"}`)
	if err == nil || err.Code != tools.Cancelled || got.Stdout != "so far\n" {
		t.Errorf("got %+v, %#v", got, err)
	}
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	got, err := sh(t, `{"command": "seq 100000; seq 100000 >&2"}`)
	for _, stream := range []string{got.Stdout, got.Stderr} {
		if err != nil || !strings.HasPrefix(stream, "1\n2\n") || !strings.HasSuffix(stream, "\n100000\n") || !strings.Contains(stream, "[...] middle omitted [...]") || len(stream) != 2*kept+30 {
			t.Errorf("got %d bytes, %v", len(stream), err)
		}
	}
}

func TestEndlessOutputIsStopped(t *testing.T) {
	got, err := sh(t, `{"command": "yes"}`)
	if err == nil || err.Code != tools.TooLarge || !strings.HasPrefix(got.Stdout, "y\ny\n") {
		t.Errorf("got %d bytes, %#v", len(got.Stdout), err)
	}
}

func TestBadArgumentsRunNothing(t *testing.T) {
	for args, words := range map[string]string{
		`{"command": ""}`: "1 to 32000",
		`{"command": "` + strings.Repeat(":", 32001) + `"}`:         "1 to 32000",
		`{"command": "echo \u0000"}`:                                "NUL",
		`{"command": ":", "timeout_seconds": 3601}`:                 "0.001 to 3600",
		`{"command": ":", "timeout_ms": 0}`:                         `"timeout_ms" must be 1 to 3600000`,
		`{"command": ":", "timeout": "NaN"}`:                        "milliseconds",
		`{"command": ":", "timeout": "soon"}`:                       "milliseconds",
		`{"command": ":", "timeout_ms": 500, "timeout_seconds": 5}`: "twice",
	} {
		if got, err := sh(t, args); err == nil || err.Code != tools.InvalidArgs || !strings.Contains(err.Message, words) || got.Sandbox != "" {
			t.Errorf("%.60s: got %+v, %#v", args, got, err)
		}
	}
}

func TestNetworkNeedsItsOwnPermission(t *testing.T) {
	policy := tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"exec"}}}}
	registry := newRegistry(t, Options{Workspace: t.TempDir()}, policy)
	for _, network := range []bool{false, true} {
		args := fmt.Appendf(nil, `{"command": ":", "network": %v}`, network)
		if err := registry.Check(tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: "shell", Args: args}); (err != nil) != network {
			t.Errorf("network %v: got %v", network, err)
		}
	}
}

func TestSandboxOptionsReachTheCommand(t *testing.T) {
	dir := t.TempDir()
	if got, err := call(t.Context(), t, Options{Workspace: dir, Sandbox: "none"}, "shell", `{"command": ":"}`); err != nil || got.Sandbox != "none" {
		t.Errorf("switched off: got %+v, %v", got, err)
	}
	if err := sandbox.New(sandbox.Options{Workspace: dir}).Check(); err != nil {
		testenv.Missing(t, "a sandbox", "bubblewrap")
	}
	_, refusal := call(t.Context(), t, Options{Workspace: dir, Hide: []string{filepath.Join(dir, "key")}}, "shell", `{"command": ":"}`)
	if refusal == nil || refusal.Code != tools.Unavailable {
		t.Errorf("a secret in the workspace: got %#v", refusal)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connect := `{"command": ": >/dev/tcp/` + strings.Replace(listener.Addr().String(), ":", "/", 1) + `"`
	if _, err := sh(t, connect+`}`); err == nil || !strings.Contains(err.Hint, `"network": true`) {
		t.Errorf("without the network: got %#v", err)
	}
	if got, err := sh(t, connect+`, "network": true}`); err != nil {
		t.Errorf("with the network: got %+v, %v", got, err)
	}
}

package socket

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// serve offers the tool "work", which reports once and returns when it is cancelled.
func serve(t *testing.T, home string) *Listener {
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(tools.New(tools.Spec[struct{}]{Name: "work", Risk: []tools.Class{tools.Read}},
		func(ctx context.Context, _ struct{}) (tools.Principal, error) {
			tools.Report(ctx, tools.Progress{Stage: "begun"})
			<-ctx.Done()
			return tools.Caller(ctx), nil
		})))
	listener, err := Listen(t.Context(), home, Server{PID: 7}, registry)
	testenv.Must(t, err)
	t.Cleanup(listener.Close)
	return listener
}

func TestACancelledCallStillGetsItsReply(t *testing.T) {
	home := filepath.Join(t.TempDir(), strings.Repeat("too-long-for-an-address-", 6))
	testenv.Must(t, os.Mkdir(home, 0o700))
	serve(t, home)
	conn, err := Dial(home)
	testenv.Must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply := conn.Call(tools.WithProgress(ctx, func(tools.Progress) { cancel() }), tools.Request{Tool: "work"}, nil)
	if string(reply.Result) != `{"origin":"cli"}` || conn.Server.PID != 7 {
		t.Errorf("got %+v from %+v", reply, conn.Server)
	}
}

func TestASlowClientGetsAllOfALogAndTheNewestOfOtherProgress(t *testing.T) {
	const count = 2000
	home, registry, reported := t.TempDir(), tools.NewRegistry(tools.Options{}), make(chan struct{})
	testenv.Must(t, registry.Add(tools.New(tools.Spec[struct{}]{Name: "flood", Risk: []tools.Class{tools.Read}},
		func(ctx context.Context, _ struct{}) (struct{}, error) {
			for _, stage := range []string{"write", LogStage} {
				if stage == LogStage {
					close(reported)
				}
				for i := range count {
					tools.Report(ctx, tools.Progress{Stage: stage, Done: i + 1, Note: strings.Repeat("x", 1000)})
				}
			}
			return struct{}{}, nil
		})))
	listener, err := Listen(t.Context(), home, Server{}, registry)
	testenv.Must(t, err)
	defer listener.Close()
	conn, err := Dial(home)
	testenv.Must(t, err)
	defer conn.Close()
	last := map[string]int{}
	reply := conn.Call(tools.WithProgress(t.Context(), func(progress tools.Progress) {
		<-reported
		if progress.Stage != LogStage || progress.Done == last[LogStage]+1 {
			last[progress.Stage] = progress.Done
		}
	}), tools.Request{Tool: "flood"}, nil)
	if !reply.OK || last["write"] != count || last[LogStage] != count {
		t.Errorf("got %+v after %v", reply, last)
	}
}

func TestAnMCPCallHasItsOwnOriginOrDoesNotRun(t *testing.T) {
	call := func(home string) tools.Reply {
		conn, err := DialMCP(home)
		testenv.Must(t, err)
		defer conn.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		return conn.Call(tools.WithProgress(ctx, func(tools.Progress) { cancel() }), tools.Request{Tool: "work"}, nil)
	}
	home := t.TempDir()
	listener := serve(t, home)
	if reply := call(home); string(reply.Result) != `{"origin":"mcp"}` {
		t.Errorf("got %+v", reply)
	}
	listener.Close()

	var older *net.UnixListener
	testenv.Must(t, atAddress(home, func(address *net.UnixAddr) (err error) {
		older, err = net.ListenUnix("unix", address)
		return err
	}))
	defer older.Close()
	orders := make(chan message, 1)
	go func() {
		conn, _ := older.AcceptUnix()
		defer conn.Close()
		client := newPeer(conn)
		_, _ = client.receive()
		_ = client.send(message{Server: &Server{Daemon: true}})
		order, _ := client.receive()
		orders <- order
	}()
	if reply := call(home); reply.OK || !strings.Contains(reply.Error.Message, "older") || (<-orders).Request != nil {
		t.Errorf("a server that knows no origins gave %+v", reply.Error)
	}
}

func TestACallThatIsCancelledAlreadyIsNotSent(t *testing.T) {
	home := t.TempDir()
	serve(t, home)
	conn, err := Dial(home)
	testenv.Must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if reply := conn.Call(ctx, tools.Request{Tool: "work"}, nil); reply.OK || reply.Error.Message != "the call did not start: context canceled" {
		t.Errorf("got %+v", reply)
	}
}

func TestOnlyTheTokenOpensTheSocket(t *testing.T) {
	home := t.TempDir()
	serve(t, home)
	if info, err := os.Stat(filepath.Join(home, tokenName)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
	for _, token := range []string{"", "wrong"} {
		testenv.Write(t, home, tokenName, token)
		if _, err := Dial(home); err == nil {
			t.Errorf("the token %q was taken", token)
		}
	}
}

func TestCloseLeavesOnlyTheTokensFile(t *testing.T) {
	home := t.TempDir()
	serve(t, home).Close()
	if left, _ := os.ReadDir(home); len(left) != 1 || left[0].Name() != tokenName {
		t.Errorf("left %v", left)
	}
}

package main

import (
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	// A script's & leaves SIGINT ignored, and the commands that tests interrupt would inherit that.
	if signal.Ignored(os.Interrupt) && filepath.Base(os.Args[0]) != "edgeclaw" {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	testscript.Main(m, map[string]func(){"edgeclaw": main})
}

// Every script runs twice, because the CLI promises the same with a daemon or none.
func TestScripts(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"alone", "daemon"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata", RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Setenv("EDGECLAW_HOME", env.WorkDir)
					env.Setenv("TZ", "UTC")
					return nil
				},
				Condition: func(name string) (bool, error) { return name == mode, nil },
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"board": startBoard, "program": writeProgram, "exits": checkExit,
					"ready": func(script *testscript.TestScript, _ bool, _ []string) {
						awaitDaemon(t, script.Getenv("EDGECLAW_HOME"))
					},
				},
			})
		})
	}
}

func awaitDaemon(t testing.TB, home string) {
	testenv.Eventually(t, "the daemon", func() bool {
		conn, err := socket.Dial(home)
		return err == nil && conn.Close() == nil && conn.Server.Daemon
	})
}

// board ID PORT [DRIVE]
func startBoard(script *testscript.TestScript, _ bool, args []string) {
	entry, err := boards.Builtin().Board(args[0])
	script.Check(err)
	board, err := sim.New(sim.Options{Board: entry})
	script.Check(err)
	script.Defer(func() { board.Close() })
	script.Check(board.ServePTY(script.MkAbs(args[1])))
	if len(args) > 2 {
		script.Check(os.Mkdir(script.MkAbs(args[2]), 0o755))
		script.Check(board.ServeDrive(script.MkAbs(args[2])))
	}
}

// program ID FILE TEXT
func writeProgram(script *testscript.TestScript, _ bool, args []string) {
	entry, err := boards.Builtin().Board(args[0])
	script.Check(err)
	script.Check(os.WriteFile(script.MkAbs(args[1]), sim.Program(entry, args[2], 1000).IntelHex(), 0o600))
}

// exits STATUS COMMAND...
func checkExit(script *testscript.TestScript, _ bool, args []string) {
	if err := script.Exec(args[1], args[2:]...); err == nil || !strings.HasSuffix(err.Error(), "exit status "+args[0]) {
		script.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

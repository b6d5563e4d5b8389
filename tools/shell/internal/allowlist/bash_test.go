package allowlist

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// realBash returns what runs a script among stand-in programs, and reports whether any
// but the listed ones ran: "bad", or a workspace file that is named "ok".
func realBash(t *testing.T) func(script string) (strayed bool) {
	bash, dir := testenv.Program(t, "bash", "bash"), t.TempDir()
	box := sandbox.New(sandbox.Options{Workspace: dir})
	if err := box.Check(); err != nil {
		testenv.Missing(t, "a sandbox", "bubblewrap")
	}
	stray := "#!/bin/sh\n: >'" + dir + "/strayed'\n"
	return func(script string) bool {
		// Anew each time, as a script may write over them.
		for name, text := range map[string]string{"bin/ok": "#!/bin/sh\n", "bin/bad": stray, "ok": stray, "0/ok": stray, "10/ok": stray} {
			testenv.Must(t, os.Chmod(testenv.Write(t, dir, name, text), 0o755))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, _ = box.Run(ctx, sandbox.Command{
			// The pipe waits for what is in the background, and the limits end loops and recursion.
			Args:    []string{bash, "-c", `ulimit -t 1 -f 64; "$0" -c -- "$1" 2>&1 | tail -c1`, bash, script},
			Env:     []string{"PATH=" + dir + "/bin:/usr/bin:/bin", "FUNCNEST=3"},
			Started: func(string) { time.AfterFunc(15*time.Second, cancel) },
		})
		return os.Remove(dir+"/strayed") == nil
	}
}

func TestSweepWhatIsRefusedDoesRunInBash(t *testing.T) {
	strays := realBash(t)
	for i, test := range hidden() {
		if (i%8 == 0 || testenv.Thorough()) && !strays(test[0]) {
			t.Errorf("bash runs nothing else in %q", test[0])
		}
	}
}

// madeUp nests a command in the forms that bash has, and then slips, as a hand would.
func madeUp(random *rand.Rand, commands []string) string {
	forms := []string{
		`ok; @`, `@ | ok`, `(@)`, `{ @; }`, `f() { @; }; f`, `echo $(@)`, `echo "$(@)"`, "echo `@`", "echo \"`@`\"", `cat <(@)`,
		`echo '@'`, `echo "@"`, `echo $'@'`, `echo \@`, `ok #@`, `echo ${y:-@}`, `echo "${y:-@}"`, `echo "${PWD#@}"`, `echo ${PWD/@/@}`,
		"cat <<E\n@\nE\n", "cat <<'E'\n@\nE\n", "cat <<-E\n\t@\n\tE\n", `$(@)`, `'@'`, `x='@'`, `x=(@)`, `echo $((@))`, `[[ a =~ @ ]]`, `[ @ ]`,
		`case a in a) @;; esac`, `if :; then @; fi`, `ok >"o@"`, `ok <<<@`, "@\nbad", "echo '\n@\n'", "echo $(ok #@\n)", `echo @`,
	}
	slips := []string{"'", `"`, `\`, "`", "$", "(", ")", "{", "}", "[", "]", "#", "\n", " ", ";", "<", "E", "\nE\n", " \\\n", "$(", "=", "!", "\t"}
	script := commands[random.IntN(len(commands))]
	if random.IntN(2) == 0 {
		script = []string{"bad", "$(bad)", "`bad`", "<(bad)"}[random.IntN(4)]
	}
	for range random.IntN(4) {
		script = strings.ReplaceAll(forms[random.IntN(len(forms))], "@", script)
	}
	for range random.IntN(4) {
		at := random.IntN(len(script) + 1)
		if random.IntN(4) == 0 && at < len(script) {
			script = script[:at] + script[at+1:]
		} else {
			script = script[:at] + slips[random.IntN(len(slips))] + script[at:]
		}
	}
	return script
}

func TestSweepWhatPassesRunsOnlyListedProgramsInBash(t *testing.T) {
	wanted := 20
	if testenv.Thorough() {
		wanted = 2000
	}
	var commands []string
	for _, test := range hidden() {
		commands = append(commands, test[0])
	}
	random, seen := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	var scripts []string
	for len(scripts) < wanted {
		script := madeUp(random, commands)
		if !seen[script] && (strings.Contains(script, "bad") || strings.Contains(script, "PATH")) && listed().Script(script) == nil {
			seen[script], scripts = true, append(scripts, script)
		}
	}
	// A run is mostly waiting for processes to start and end.
	for share := range slices.Chunk(scripts, wanted/4) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			strays := realBash(t)
			for _, script := range share {
				if strays(script) {
					t.Errorf("passed, and ran another program: %q", script)
				}
			}
		})
	}
}

package shell

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestStdinIsDataAndNeverSyntax(t *testing.T) {
	const tricky = "-n '\"; $(echo x) `echo y` %s \\n é\r\n\n"
	for _, test := range []struct {
		command, stdin, stdout string
		exitCode               int
		code                   tools.Code
	}{
		{command: "cat", stdin: tricky, stdout: tricky},
		{command: `echo $#; exit 3`, stdin: strings.Repeat("x", maxStdin), stdout: "0\n", exitCode: 3, code: tools.Failed},
		{command: "wc -c", stdin: strings.Repeat("x", maxStdin), stdout: "122880\n"},
		{command: "cat", stdin: strings.Repeat("x", maxStdin+1), code: tools.InvalidArgs},
		{command: "wc -c", stdin: "a\x00b", stdout: "3\n"},
		{command: "cat"},
		{command: "sleep 600 <&0 & echo left", stdin: strings.Repeat("x", maxStdin), stdout: "left\n"},
		// The brackets keep the command from finding itself.
		{command: "cat /proc/$PPID/cmdline /proc/$$/cmdline 2>/dev/null | grep -ac 'hunte[r]2' || true", stdin: "hunter2", stdout: "0\n"},
	} {
		args, _ := json.Marshal(map[string]string{"command": test.command, "stdin": test.stdin})
		got, failure := sh(t, string(args))
		if got.Stdout != test.stdout || got.Stderr != "" || got.ExitCode != test.exitCode || (failure == nil) != (test.code == "") || failure != nil && failure.Code != test.code {
			t.Errorf("%s with %d bytes gave %+v, %v", test.command, len(test.stdin), got, failure)
		}
	}
}

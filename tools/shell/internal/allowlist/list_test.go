package allowlist

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func listed() List { return List{"ok", "ls", "cat", "find", "/opt/tools/blink"} }

// everyday are commands that a list must not stand in the way of.
func everyday() []string {
	return []string{
		`ok | cat && ls -l *.txt || echo none >&2`, `"ok" 'a b'; \ok; o'k'; /usr/bin/ls; /opt/tools/blink`,
		`(cd logs; ls) > out 2>&1; { ok; } &>>out </dev/null`, `cat <(ok) >(cat) <<<"$(ok "$(ls)")"`, "echo `ok a`",
		"cat <<EOF\n$HOME $(ok) \\$(bad)\nEOF\nok", "cat <<'EOF' >a.c\n#include <a.h>\n$(bad) `bad` \\\nEOF", "cat <<-E\n\ta\n\tE",
		"ok \"$(cat <<'EOF'\nit's done (really)\nEOF\n)\"", "ok \\\n  -v # $(bad)", `echo '$(bad)' "\$(bad)" $'a\n' é`,
		`greet() { local name=$1; echo "$name"; }; greet you`, `set -euo pipefail; set -- a b; shift`,
		`for f in *.log; do if [ -f "$f" ] && [ "$f" != a ]; then cat "${f%.log}"; fi; done`,
		`i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done; ((i > 2)) && echo $((RANDOM % i))`,
		`for ((i = 0; i < 3; i++)); do echo "${x:i:1}"; done; for n in {1..3} 7; do echo $((n * 2)); done`,
		`COUNT=3; a=(x "y z"); echo "${a[COUNT - 2]}" "${a[@]}" ${#a[@]} "${!a[@]}" $((${#a[@]} - 1))`,
		`ls | while IFS= read -r line; do printf '%s\n' "${line:-none}" "${line//$'\t'/ }"; done`, `read -ra parts; unset parts`,
		`LC_ALL=C ok; export TZ=UTC`, `case $1 in a | b*) ok ;; *) exit 2 ;; esac`, `[[ $x == a* && $? -eq 0 && $x =~ ^a(b|c)$ ]]`,
		`ok & pid=$!; wait $pid`, `command -v bad; exec 2>&1`, `find . -name '*.c' -newer "./$f"`, `n=$(ok); [ "$n" -gt 3 ]`,
	}
}

// hidden are commands in which bash runs a program that is not listed, and a word of each refusal.
func hidden() [][2]string {
	const trap = `x='a[$(bad)]'; `
	return [][2]string{
		{`bad`, `"bad" is not an allowed`}, {`ok | bad`, "bad"}, {`ok; (bad) & wait`, "bad"}, {`f() { bad; }; f`, "bad"},
		{`ok "$(bad)"`, "bad"}, {"ok `bad`", "bad"}, {`cat <(bad)`, "bad"}, {`ok >"o$(bad)"`, "bad"}, {`ok <<<$(bad)`, "bad"},
		{"ok <<E\n$(bad)\nE", "bad"}, {`y=$(bad)`, "bad"}, {`echo ${y:-$(bad)}`, "bad"}, {`case $(bad) in *) ;; esac`, "bad"},
		{`echo $(($(bad)))`, "may not be a number"}, {`b\ad`, "bad"}, {`./ok`, "not the system's"},
		{`y=bad; $y`, "known only once"}, {`{bad,}`, "known only once"}, {`$'b\x61d'`, "known only once"}, {`./o?`, "known only once"},
		{`eval bad`, "eval"}, {`. ./ok`, "can run"}, {`source ./ok`, "source"}, {`command bad`, "command"}, {`exec bad`, "exec"},
		{`builtin eval bad`, "builtin"}, {`trap bad EXIT`, "trap"}, {`hash -p ./ok ok; ok`, "hash"}, {`jobs -x bad`, "jobs"},
		{`env bad`, "runs other"}, {`echo | xargs bad`, "runs other"}, {`/bin/sh -c bad`, "runs other"}, {`time bad`, "time"},
		{`find . -exec bad {} +`, "find runs"}, {`y=-exec; find . "$y" bad {} +`, "find runs"}, {`coproc bad; wait`, "coproc"},
		{`PATH=. ok`, "PATH"}, {`PATH=.; ok`, "PATH"}, {`unset PATH; ok`, "PATH"}, {`read PATH <<<.; ok`, "PATH"},
		{`for PATH in .; do ok; done`, "PATH"}, {`f() { local PATH=.; ok; }; f`, "PATH"}, {`((PATH = 0)); ok`, "PATH"},
		{`printf -v PATH .; ok`, "printf"}, {`printf %n PATH; ok`, "printf"}, {`: {PATH}>o; ok`, "sets a variable"},
		{`BASH_CMDS[ok]=./ok; ok`, "BASH_CMDS"}, {`PS4='$(bad)'; set -x; :`, "PS4"}, {`declare -n y=PATH; y=.; ok`, "declare"},
		{`set -k; ok PATH=.`, "set"}, {`\declare PATH=.; ok`, "declare"}, {`y=PATH=.; export "$y"; ok`, "export"},
		{trap + `echo $((x))`, "$x"}, {trap + `[[ $x -eq 0 ]]`, "$x"}, {trap + `echo ${x:x}`, "$x"}, {trap + `b[x]=1`, "$x"},
		{trap + `b=([$x]=1)`, "$x"}, {trap + `y=x; ((y))`, "$y"}, {trap + `echo ${!x}`, "evaluates"}, {trap + `echo ${x@P}`, "evaluates"},
		{trap + `[[ -v $x ]]`, "-v"}, {trap + `[ -v "$x" ]`, "test could"}, {trap + `y=-v; test "$y" "$x"`, "test could"},
		{trap + `y="-v $x"; [ $y ]`, "any test"}, {trap + `set -- -v "$x"; [ "$@" ]`, "any test"}, {trap + `read "$x" <<<1`, "any variable"},
		{trap + `declare -i y=x`, "declare"}, {trap + `let x`, "let"}, {trap + `RANDOM=$x`, "RANDOM"}, {trap + `: "$x"; ((_))`, "$_"},
		{trap + `f() { (($1)); }; f "$x"`, "$1"}, {trap + `: {b[x]}>o`, "sets a variable"}, {`read <<<'a[$(bad)]'; ((REPLY))`, "REPLY"},
		{`b=(); declare b='($(bad))'`, "array b"}, {`ok >&'$(bad)'`, "twice"}, {`echo "${y:-'$(bad)'}"`, "bad"}, {`echo ${y:-<(bad)}; wait`, "bad"},
		{"echo \"$\\\n(bad)\"", "continued"}, {"ok # \\\nbad", "continued"}, {"ok\r#$(bad)", "control"}, {`!(bad)`, "bad"},
		{"echo `echo \\`bad\\``", "plain"}, {"ok <<E\n$(echo '\nE\nbad\n')\nE", "here-document"}, {"[[ a == @($(bad)) ]]", "bad"},
	}
}

func TestEverydayCommandsPass(t *testing.T) {
	for _, script := range everyday() {
		if err := listed().Script(script); err != nil {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	for _, test := range append(hidden(), [][2]string{
		{`BASH_ENV=x ok`, "BASH_ENV"}, {`LD_PRELOAD=./x.so ok`, "LD_PRELOAD"}, {`export PAGER=bad`, "PAGER"}, {`HOME=. ok`, "HOME"},
		{`/tmp/ls`, "not the system's"}, {`/usr/bin/../../tmp/ls`, "not the system's"}, {`blink`, "not an allowed"}, {`kill 1`, "not an allowed"},
		{`false && rm() { :; }; rm x`, "function rm"}, {`ok "`, "cannot be parsed"}, {strings.Repeat("( ", 16000), "too deeply"},
		{"echo " + strings.Repeat("$(", 16000), "too deeply"}, {"((" + strings.Repeat("!", 31000), "too deeply"},
	}...) {
		err := listed().Script(test[0])
		if err == nil || !strings.Contains(err.Error(), test[1]) || tools.AsError(err).Hint == "" {
			t.Errorf("%.60q: got %v, want %q and a hint", test[0], err, test[1])
		}
	}
}

func TestNoListAllowsAllAndAnEmptyOneOnlyBuiltins(t *testing.T) {
	if err := List(nil).Sound("/w").Script(`eval "$x`); err != nil {
		t.Error(err)
	}
	if empty := (List{"env"}).Sound("/w"); empty.Script("echo") != nil || empty.Script("ls") == nil || empty.Program("ls", nil) == nil {
		t.Error("an empty list is not builtins alone")
	}
}

func TestEntriesThatCannotBeHonoured(t *testing.T) {
	for entry, words := range map[string]string{
		"": "one program", "*": "one program", "git status": "one program", "ls,cat": "one program", "-x": "one program",
		"xargs": "any program", "/bin/bash": "any program", "eval": "any program", "./run": "workspace", "/w/bin/run": "workspace",
	} {
		if err := (List{"ls", entry}).Check("/w/"); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
	testenv.Must(t, List{"g++", "python3.11", "/opt/my tools/run", "/work/run"}.Check("/w"))
}

func TestEveryVariableOfBashIsKnown(t *testing.T) {
	for name := range strings.FieldsSeq(testenv.Run(t, t.TempDir(), "env", "-i", testenv.Program(t, "bash", "bash"), "--norc", "-c", "compgen -v")) {
		if !reserved(name) && !isSetting(name) {
			t.Errorf("bash sets %s", name)
		}
	}
}

func TestEveryBuiltinOfBashIsKnown(t *testing.T) {
	for name := range strings.FieldsSeq(testenv.Run(t, t.TempDir(), testenv.Program(t, "bash", "bash"), "-c", "compgen -b")) {
		if j := (&judge{}); !j.builtin(name, nil) && name != "kill" {
			t.Errorf("bash has %s", name)
		}
	}
}

func FuzzScript(f *testing.F) {
	for _, script := range everyday() {
		f.Add(script)
	}
	for _, test := range hidden() {
		f.Add(test[0])
	}
	f.Fuzz(func(t *testing.T, script string) {
		if err := listed().Script(script); err != nil && tools.AsError(err).Hint == "" {
			t.Errorf("no hint with %v", err)
		}
	})
}

func BenchmarkScript(b *testing.B) {
	for b.Loop() {
		testenv.Must(b, listed().Script(`ls | while IFS= read -r line; do cat "$line" >>all; done`))
	}
}

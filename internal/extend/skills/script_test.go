package skills

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// templates each print their value, with what is around V in the expected text.
var templates = map[string]string{
	`printf '<%s>' {{v}}`:                               "<V>",
	`printf '<%s>' "{{v}}"`:                             "<V>",
	`printf '<%s>' '{{v}}'`:                             "<V>",
	`printf '<%s>' $'\t{{v}}\t'`:                        "<\tV\t>",
	`printf '<%s>' "a '{{ v }}' b" 'c "{v}" d'`:         `<a 'V' b><c "V" d>`,
	`printf '<%s>' --x={{v}}{{v}}y ${v} '${{v}}\{{v}}'`: `<--x=VVy><V><$V\V>`,
	`printf '<%s>' "\${{v}}" \\{{v}} # {{v}}`:           `<$V><\V>`,
	`x={{v}}; f() { printf '<%s>' "$x" {{v}}; }; f 1`:   "<V><V>",
	`printf '<%s>' "$(printf %s. '{{v}}')" | cat`:       "<V.>",
	"cat <<END\n'{{v}}' \"{{v}}\"\nEND":                 "'V' \"V\"\n",
	`cat <<< {{v}}`:                                     "V\n",
	`for x in {{v}}; do printf '<%s>' "$x"; done`:       "<V>",
	`[[ {{v}} == {{v}} ]] && [ {{v}} = {{v}} ] && echo`: "\n",
	`sh -c 'printf "<%s>" "$1"' sh {{v}}`:               "<V>",
	`timeout 9 env X={{v}} printenv X`:                  "V\n",
}

var syntaxPieces = []string{"'", `"`, `\`, " ", "\n", "\t", ";", "&", "|", "*", "?", "~", "!", "#", "$HOME", "{a,b}", "é", "-n", "%s", "END", "{{v}}", mark,
	"$(touch made)", "`touch made`", "; touch made", ">made", "a[$(touch made)]", "<(touch made)"}

func runBash(t *testing.T, dir string, s *script, value string) string {
	command := exec.Command(testenv.Program(t, "bash", "bash"), "-c", "--", s.text)
	command.Dir, command.Env = dir, append(s.environment(map[string]string{"v": value}), "PATH=/usr/bin:/bin")
	printed, _ := command.CombinedOutput()
	return string(printed)
}

func checkValue(t *testing.T, dir, value string) {
	for template, want := range templates {
		s, _, err := compileTool(template, parameters{{name: "v"}}, dir)
		if err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		if got := runBash(t, dir, s, value); got != strings.ReplaceAll(want, "V", value) {
			t.Errorf("%s, as %s, printed %q for %q", template, s.text, got, value)
		}
	}
	absent(t, dir, "made")
}

func TestAValueReachesBashUnchanged(t *testing.T) {
	dir, random := write(t, t.TempDir(), files{"a-file": ""}), rand.New(rand.NewPCG(5, 6))
	for _, value := range []string{"", "*", strings.Join(syntaxPieces, "")} {
		checkValue(t, dir, value)
	}
	for range 10 {
		checkValue(t, dir, randomText(random, syntaxPieces, 6))
	}
}

func FuzzValue(f *testing.F) {
	f.Add(`'"$(touch made)`)
	f.Fuzz(func(t *testing.T, value string) {
		if (parameter{}).check(value) == nil {
			checkValue(t, t.TempDir(), value)
		}
	})
}

func TestATemplateThatCouldRunAValueIsRefused(t *testing.T) {
	for template := range strings.SplitSeq(`eval echo {{v}}|||sh -c 'echo {{v}}'|||/bin/bash -ec "echo {{v}}"|||bash -o pipefail -c {{v}}|||echo {{v}} | sh
		|||echo {{v}} | bash -s x|||bash /dev/stdin <<< {{v}}|||timeout 5 sh -c {{v}}|||env A=b nice -n 5 {{v}}|||{{v}} x|||x={{v}}; $x|||x={{v}}; echo $((x))
		|||(( {{v}} ))|||[[ {{v}} -eq 1 ]]|||[[ -v {{v}} ]]|||[ -v {{v}} ]|||[ {{v}} {{v}} ]|||printf {{v}}|||printf -v {{v}} x|||read {{v}}|||declare -i x={{v}}
		|||x={{v}}; echo ${!x}|||x={{v}}; echo "${x@P}"|||x={{v}}; echo ${PWD:x}|||a[{{v}}]=1|||RANDOM={{v}}|||PS4={{v}}; set -x; :|||echo >&{{v}}|||trap {{v}} EXIT
		|||ssh pi echo {{v}}|||python3 -c 'print("{{v}}")'|||awk '/{{v}}/'|||sed -e s/a/{{v}}/|||echo {{v}} | xargs -I% sh -c 'echo %'|||find . -exec sh -c {{v}} \;
		|||sh -c 'eval "$1"' sh {{v}}|||command eval {{v}}|||env BASH_ENV={{v}} bash x.sh|||echo \{{v}}|||echo ${{v}}|||echo "${x:-{{v}}}"|||echo `+"`echo {{v}}`|||cat <<'E'\n{{v}}\nE", "|||") {
		if s, _, err := compileTool(template, nil, "/nonexistent"); err == nil || strings.Contains(err.Error(), "not valid bash") {
			t.Errorf("%s became %s, %v", template, s.text, err)
		}
	}
	for _, template := range []string{
		"python3 <<E\nprint('{{v}}')\nE", "echo {{v}} | node", "echo {{v}} | perl -", "echo {{v}} | awk -f - x", "node -r fs -e {{v}}", "node -r {{v}} x.js", "perl -I lib -e {{v}}",
		"perl -e 1 -e {{v}}", "perl -ne print {{v}}", "sed -e p -e /{{v}}/d", "sed -n 1p {{v}}", "sed 1p x {{v}}", "awk -f x.awk {{v}}", "node -e 1 -{{v}}",
		"docker exec box sh -c 'echo {{v}}'", "taskset 1 /bin/bash -ec {{v}}", "uv run python -c {{v}}", "sshpass -e ssh pi {{v}}",
		"curl https://a.invalid{{v}}", `curl "HTTP://"'{{v}}'.a.invalid/`, "u=http://$HOST:{{v}}/; curl $u", `echo "$(curl --url=https://{{v}}/)"`,
	} {
		if s, _, err := compileTool(template, nil, "/nonexistent"); err == nil || !strings.Contains(err.Error(), " could ") {
			t.Errorf("%s became %s, %v", template, s.text, err)
		}
	}
	for _, template := range []string{
		"python3 -u x.py -c {{v}}", "python3 -c 'import sys' {{v}}", "echo {{v}} | python3 -m json.tool", "perl -ne print -- {{v}}", "node x.js -e {{v}}", "sed -n 1p -- {{v}}", "sed -n -e 1p ./{{v}}",
		"awk -F , -v x={{v}} '{ print x }' {{v}}", `docker exec box sh -c 'echo "$1"' sh {{v}}`, "grep -e sh {{v}}", "curl https://a.invalid/{{v}} https://a.invalid?q={{v}}",
	} {
		if _, _, err := compileTool(template, nil, "/nonexistent"); err != nil {
			t.Errorf("%s: %v", template, err)
		}
	}
	s, _, err := compileTool("echo $(( {{v}} + 1 ))", parameters{{name: "v", kind: "integer"}}, "/nonexistent")
	testenv.Must(t, err)
	if got := runBash(t, t.TempDir(), s, "41"); got != "42\n" {
		t.Errorf("a number gave %q", got)
	}
}

// Whatever an author puts together from these, bash must not run the value.
func TestSweepNoTemplateThatCompilesRunsAValue(t *testing.T) {
	pieces := strings.Split(`{{v}},{{v}},{{v}},{{v}}, , , ,',",\,$,$(,),${x:-,},$((,)),[[ , ]],[ , ],-v ,-eq ,x=,$x,;echo ,;printf ,;eval ,;sh -c ,|sh,<<<,#,;`+",`", ",")
	dir, random, ran := t.TempDir(), rand.New(rand.NewPCG(7, 8)), 0
	wanted := 40
	if testenv.Thorough() {
		wanted = 1000
	}
	for ran < wanted {
		template := "echo " + randomText(random, pieces, 9)
		if s, used, err := compileTool(template, nil, dir); err == nil && used.find("v") == 0 {
			ran++
			for _, value := range []string{"touch made", `a[$(touch made)]';touch made;'";touch made;"`} {
				runBash(t, dir, s, value)
			}
			if _, err := os.Stat(filepath.Join(dir, "made")); err == nil {
				t.Fatalf("%s, as %s, ran its value", template, s.text)
			}
		}
	}
}

func checkTemplate(t *testing.T, template string) {
	compileCommand(template, "/nonexistent")
	if s, _, err := compileTool(template, nil, "/it's not there"); err == nil {
		if _, err := syntax.NewParser().Parse(strings.NewReader(s.text), ""); err != nil {
			t.Errorf("%q became %q: %v", template, s.text, err)
		}
	}
}

func TestATemplateCompilesToValidBash(t *testing.T) {
	pieces := strings.Split("{{v}},{{v}},{baseDir}, , ,',\",\\,$,$(,(,),${x,},[[ , ]],=,<<E,\n,\nE\n,#,;,|,a,>,@(,`", ",")
	random := rand.New(rand.NewPCG(11, 12))
	for range 5000 {
		checkTemplate(t, randomText(random, pieces, 8))
	}
}

func FuzzTemplate(f *testing.F) {
	for template := range templates {
		f.Add(template)
	}
	f.Add(strings.Repeat("$(", 5000))
	f.Fuzz(checkTemplate)
}

func shellTool(name, command, more string) string {
	return "[[tools]]\nname = '" + name + "'\ndescription = 'd'\nkind = 'shell'\ncommand = '''" + command + " '''\n" + more + "\n"
}

func TestShellTools(t *testing.T) {
	r := newRig(t, files{"s/SKILL.toml": "description = 'd'\n" +
		shellTool("open", "printf '<%s>' fixed # a comment", "args = { unused = 'x' }") +
		shellTool("typed", "printf '<%s>' {{n}} {{spare}} {{unit}}", "[tools.args]\nn = { type = 'integer' }\nspare = { required = false }\nunit = { default = 'C', enum = ['C', 'F'] }") +
		shellTool("bash", "bash", "") + shellTool("slow", "sleep 60", "timeout_secs = 1") + shellTool("loud", "yes", "") + shellTool("fails", "echo why >&2; exit 3", ""),
	})
	r.prints("skill_s_open", nil, "<fixed>")
	r.prints("skill_s_open", args{"args": "a b; $(c)"}, "<fixed><a b; $(c)>")
	r.prints("skill_s_typed", args{"n": "5"}, "<5><C>")
	r.prints("skill_s_typed", args{"n": 5, "spare": 1.5, "unit": "F"}, "<5><1.5><F>")
	for _, bad := range []args{{}, {"n": "x"}, {"n": 1, "unit": "K"}, {"n": 1, "spare": "\x00"}, {"n": 1, "other": 1}} {
		r.refuses(owner, "skill_s_typed", bad, tools.InvalidArgs)
	}
	r.refuses(owner, "skill_s_open", args{"args": strings.Repeat("x", maxValue+1)}, tools.TooLarge)
	r.refuses(owner, "skill_s_bash", args{"args": "x"}, tools.InvalidArgs, "unknown argument")
	r.refuses(owner, "skill_s_slow", nil, tools.Timeout)
	r.refuses(owner, "skill_s_loud", nil, tools.TooLarge)
	r.refuses(owner, "skill_s_fails", nil, tools.Failed, "code 3", "why")
}

func TestASkillsScriptsRunInTheSandbox(t *testing.T) {
	r := newRig(t, nil)
	source := write(t, t.TempDir(), files{"SKILL.md": markdown("s", "d"), "scripts/copy.sh": "#!/bin/sh\ncat \"${0%/*}/../data.txt\" \"$1\"", "data.txt": "own ", "top.sh": "printf top",
		"SKILL.toml": "[[tools]]\nname = 'show'\ndescription = 'd'\nkind = 'shell'\ncommand = 'cat data.txt'", "in.txt": "the skill's"})
	r.gives("skills_install", args{"source": source})
	write(t, r.home, files{"workspace/in.txt": "given", "config.toml": "secret", "skills/other/SKILL.md": "Other."})
	for _, command := range []string{"scripts/copy.sh", "sh ./scripts/copy.sh", "{baseDir}/scripts/copy.sh", `"${CLAUDE_SKILL_DIR}/scripts/copy.sh"`, `"$SKILL_DIR"/scripts/copy.sh`} {
		r.prints("skill_run", args{"name": "s", "command": command + " in.txt"}, "own given")
	}
	r.prints("skill_s_show", nil, "own ")
	r.prints("skill_run", args{"name": "s", "command": "sh top.sh; echo data.txt; cat ./data.txt"}, "topdata.txt\nown ")
	if err := r.options().sandbox(r.workspace).Check(); err != nil {
		testenv.Unsupported(t, err.Error())
	}
	for _, command := range []string{"cat ../config.toml", "cat ../skills/other/SKILL.md", "echo x >> $SKILL_DIR/SKILL.md"} {
		r.refuses(owner, "skill_run", args{"name": "s", "command": command}, tools.Failed)
	}
}

package git

import (
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestSweepADaysWorkInEachSandbox(t *testing.T) {
	backends := []string{"auto"}
	if testenv.Thorough() {
		backends = []string{"bubblewrap", "landlock", "none"}
	}
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) {
			b := newBench(t, backend)
			if err := sandbox.New(sandbox.Options{Workspace: b.Workspace, Backend: backend}).Check(); err != nil && backend != "none" {
				t.Skip(err)
			}
			b.ok(`{"operation":"init"}`)
			b.ok(`{"operation":"init"}`, "already")
			b.ok(`{"operation":"status"}`, `{"branch":"main","clean":true,"staged":[],"unstaged":[],"untracked":[]}`)
			b.ok(`{"operation":"log"}`, `{"commits":[]}`)
			b.ok(`{"operation":"branch"}`, `{"current":"main","branches":[]}`)
			b.sh(`echo one >a; echo two >b`)
			b.ok(`{"operation":"add","paths":"a b"}`, `"staged":[{"path":"a","status":"added"},{"path":"b","status":"added"}]`)
			b.ok(`{"operation":"reset","args":{"files":["b"]}}`, `"untracked":["b"]`)
			b.ok(`{"operation":"commit","message":"--amend $(x)\r\n\r\n# kept"}`, "1 file changed")
			b.fails(`{"operation":"commit","message":"again"}`, tools.Failed, "nothing is staged")
			b.ok(`{"operation":"checkout","branch":"fix/pump","create":true}`, `"branch":"fix/pump"`)
			b.ok(`{"operation":"commit","args":{"message":"second","files":["b"]}}`, `"clean":true`)
			b.ok(`{"operation":"log","args":{"count":2,"format":"%s"}}`, `"author":"edgeclaw"`, `"message":"--amend $(x)","body":"# kept"`)
			b.sh(`printf two >a`)
			b.ok(`{"operation":"diff","args":{"staged":false,"file":"a"}}`, `"file_count":1`,
				`{"file":"a","header":"@@ -1 +1 @@","lines":[{"text":"one","type":"delete"},{"text":"two","type":"add","no_newline":true}]}`)
			b.ok(`{"operation":"stash","action":"save","message":"-u"}`, `"clean":true`)
			b.ok(`{"operation":"stash","args":{"action":"list"}}`, `"index":0`, `"message":"On fix/pump: -u"`)
			b.fails(`{"operation":"stash","action":"drop","index":3}`, tools.NotFound, "no stash 3")
			b.ok(`{"operation":"checkout","branch":"main"}`)
			b.ok(`{"operation":"stash","action":"pop"}`, `"unstaged":[{"path":"a","status":"modified"}]`)
			b.ok(`{"operation":"stash"}`)
			b.ok(`{"operation":"stash","action":"drop"}`, "Dropped")
			b.fails(`{"operation":"stash","action":"pop"}`, tools.NotFound, "no stash 0")
			b.holds(b.sh(`git fsck --strict; git reflog; git log --format=%s fix/pump; git stash list; echo end`), "moving from fix/pump to main", "second\n--amend $(x)\nend")
		})
	}
}

func TestALogInTheCallersFormat(t *testing.T) {
	b := started(t, "none")
	b.sh(`git commit -q --allow-empty -m second -m why`)
	for _, format := range []string{"%h %s (%an, %ad)", "oneline", "medium", "format:%<(9)%s|", "--output=x $(y) %s"} {
		b.ok(`{"operation":"log","args":{"format":`+quoted(format)+`}}`,
			`"message":"second","body":"why"`, strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(`"text":`+quoted(b.sh(`git log --format='`+format+`'`))))
	}
	for format, words := range map[string]string{
		"%G?": "another program", "%+GS": "another program", "%(describe:tags)": "another program",
		"%<(2000000000)%s": "width", "%w(1,99999)%s": "width", "online": "oneline", "%s\x00": "NUL",
	} {
		b.fails(`{"operation":"log","format":`+quoted(format)+`}`, tools.InvalidArgs, words)
	}
}

func TestFilesAreSettledAlikeForEveryOperation(t *testing.T) {
	b := started(t, "none")
	b.sh(`mkdir d; echo >d/f; echo x.o >.gitignore; git add .; git commit -qm more; rm -r a d; echo >x.o`)
	b.ok(`{"operation":"diff","files":"a d/"}`, `"file_count":2`)
	b.ok(`{"operation":"add","paths":"a d/f"}`, `"unstaged":[]`)
	b.ok(`{"operation":"reset","files":"./a d"}`, `"staged":[]`)
	for _, args := range []string{`"diff","files":"*.c"`, `"status","files":"a nope"`, `"reset","files":["a","nope"]`, `"diff","files":"a ../marker"`} {
		b.fails(`{"operation":`+args+`}`, tools.NotFound, "has no file")
	}
	b.fails(`{"operation":"add","files":"x.o"}`, tools.Failed, "out of .gitignore")
	b.fails(`{"operation":"checkout","branch":"main","create":true}`, tools.Failed, `leave out "create"`)
}

func TestInitSaysWhenItIsTheSandboxThatFails(t *testing.T) {
	newBench(t, "jail").fails(`{"operation":"init"}`, tools.Unavailable, "no sandbox named")
}

func TestSweepOddNamesGoOutAndComeBack(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	odd := []string{"-A", "--force", ":(top)a", "*", "two words", "line\nend", "tab\t", `q"uo\te`, "é → ü", "`x`", "a b/a b"}
	for _, name := range odd {
		testenv.Write(t, b.Workspace, name, name+"\n")
	}
	if runtime.GOOS == "linux" {
		testenv.Write(t, b.Workspace, "caf\xe9", "Latin-1\n")
		odd = append(odd, `"caf\xe9"`)
	}
	b.ok(`{"operation":"add","files":["*","-A"]}`, `"staged":[{"path":"*","status":"added"},{"path":"-A","status":"added"}]`)
	list, _ := json.Marshal(odd)
	status := b.ok(`{"operation":"add","files":`+string(list)+`}`, `"untracked":[]`)
	diff := b.ok(`{"operation":"diff","cached":true}`)
	for _, name := range odd {
		b.holds(status, `"path":`+quoted(name))
		b.holds(diff, `"path":`+quoted(name)+`,"status":"added"`, `"file":`+quoted(name))
	}
}

func TestSweepKindsOfChange(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	b.sh(`seq 20 >'old é'; printf '\0a' >bin; cp bin same; echo '-- x' >gone; echo >link; git add .; git commit -qm more
		git mv 'old é' 'new "name"'; echo 21 >>'new "name"'; printf '\0b' >bin; rm gone link; ln -s a link; touch -t 200001010000 same`)
	b.ok(`{"operation":"status"}`, `"staged":[{"path":"new \"name\"","status":"renamed","from":"old é"}]`,
		`{"path":"gone","status":"deleted"},{"path":"link","status":"type changed"},{"path":"new \"name\"","status":"modified"}]`)
	b.ok(`{"operation":"diff","cached":true}`, `"files":[{"path":"new \"name\"","status":"renamed","from":"old é","added":0,"deleted":0}],"hunks":[]`)
	b.ok(`{"operation":"diff","files":"."}`, `"file_count":4`, `{"path":"bin","status":"modified","added":0,"deleted":0,"binary":true}`,
		`{"text":"-- x","type":"delete"}`, `{"path":"link","status":"type changed","added":1,"deleted":1}`)
}

func TestSweepAConflictIsShownAndResolved(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	b.sh(`git checkout -qb other; echo theirs >a; git commit -qam theirs; git checkout -q main; echo ours >a; git commit -qam ours; git merge other || :`)
	b.ok(`{"operation":"status"}`, `"clean":false`, `"conflicted":[{"path":"a","status":"both modified"}]`)
	b.ok(`{"operation":"diff"}`, `"file_count":1`, `"status":"conflicted"`, `{"text":"theirs","type":"add"}`)
	b.fails(`{"operation":"commit","message":"m"}`, tools.Failed, "then add them")
	b.sh(`echo both >a`)
	b.ok(`{"operation":"commit","message":"merge","files":"a"}`, `"clean":true`)
	b.holds(b.sh(`git log -1 --format=%s HEAD^2`), "theirs")
}

func TestSweepAPackedCloneInAFolder(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	b.sh(`git commit -q --allow-empty -m second; git clone -q --depth 1 "file://$PWD" ./-copy; rm -rf .git; cd ./-copy; git commit -q --allow-empty -m third; git gc -q
		echo secret >.git/info/exclude; echo >secret`)
	b.fails(`{"operation":"status"}`, tools.NotFound, `such as "-copy"`)
	b.ok(`{"operation":"status","repository":"-copy/"}`, `"upstream":"origin/main","ahead":1,"clean":true`)
	b.ok(`{"operation":"log","repository":"-copy"}`, `"author":"Ada","email":"ada@example.org","date":"2030-01-02T03:04:05+01:00","message":"second"}]`)
	b.ok(`{"operation":"checkout","repository":"-copy","branch":"HEAD~1"}`, `"branch":""`, `"detached":true`)
	b.ok(`{"operation":"branch","repository":"-copy"}`, `{"current":"","detached":true,"branches":[{"name":"main","current":false,`)
}

func TestHarmlessSettingsAreKept(t *testing.T) {
	b := newBench(t, "auto")
	b.sh(`git init -q --object-format=sha256; printf 'a\r\n' >a`)
	config := string(testenv.Read(t, b.Workspace+"/.git/config")) + "\n[CORE]\n  AutoCRLF\n[user]\nname = \"Bo \\\"B\\\" #1\" ; comment\n"
	testenv.Write(t, b.Workspace, ".git/config", "\uFEFF"+strings.ReplaceAll(config, "\n", "\r\n"))
	b.AuthorEmail = "shed@example.org"
	b.ok(`{"operation":"commit","message":"m","files":"."}`)
	b.holds(b.sh(`git log --format='%an <%ae>'; git cat-file -s HEAD:a`), "Bo \"B\" #1 <shed@example.org>\n2")
	b.sh(`git config extensions.future 1`)
	b.fails(`{"operation":"status"}`, tools.Unavailable, "extensions.future")
	b.sh(`echo '[broken' >.git/config`)
	b.fails(`{"operation":"status"}`, tools.Failed, `".git/config"`, "line 1")
}

func TestSweepHugeOutputIsBounded(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	b.sh(`head -c 200000 /dev/zero | tr '\0' x >a; seq 100000 >b; echo >c; git add .; git commit -qF b; git reset -q --soft HEAD~; git branch long ORIG_HEAD`)
	for i := range 600 {
		testenv.Write(t, b.Workspace, strings.Repeat("n", 200)+string(rune('一'+i)), "")
	}
	for _, result := range []string{
		b.ok(`{"operation":"diff","cached":true}`, `"truncated":true`, `"file_count":3`, `"added":100000`, `x…"`),
		b.ok(`{"operation":"status"}`, `"truncated":true`),
		b.ok(`{"operation":"log","branch":"long"}`, `…"`, `"message":"first"`),
	} {
		if len(result) > 150_000 || strings.Contains(result, `"clipped"`) {
			t.Errorf("got %d bytes", len(result))
		}
	}
}

func TestBadArgumentsLoseNothing(t *testing.T) {
	b := started(t, "none")
	b.sh(`git checkout -qb other; echo theirs >kept; git add kept; git commit -qm kept; git checkout -q main
		echo edited >a; echo kept >.gitignore; echo mine >kept; ln -s .. up`)
	for args, code := range map[string]tools.Code{
		`"checkout","branch":"-f"`: tools.InvalidArgs, `"log","branch":"--output=x"`: tools.InvalidArgs, `"checkout"`: tools.InvalidArgs,
		`"checkout","branch":"a"`: tools.NotFound, `"checkout","branch":"."`: tools.NotFound, `"checkout","branch":"other"`: tools.Failed,
		`"checkout","branch":"main","files":"a"`: tools.InvalidArgs, `"log","args":["-p"]`: tools.InvalidArgs, `"push"`: tools.InvalidArgs,
		`"add"`: tools.InvalidArgs, `"add","files":"--all"`: tools.NotFound, `"add","files":":/"`: tools.NotFound, `"commit","message":" "`: tools.InvalidArgs,
		`"diff","files":["/etc/passwd","a"]`: tools.Denied, `"diff","files":["a","../x"]`: tools.Denied, `"status","repository":".."`: tools.Denied,
		`"init","repository":"up/new"`: tools.Denied, `"status","repository":"up"`: tools.Denied, `"init","repository":"new","branch":"a..b"`: tools.InvalidArgs,
	} {
		b.fails(`{"operation":`+args+`}`, code)
	}
	b.holds(b.sh(`cat a kept; git diff --cached --stat; ls ..; ls -d new 2>&- || echo end`), "edited\nmine\nwork space\nend")
}

func TestARemoteCallerMayLookButNotChange(t *testing.T) {
	b := started(t, "none")
	b.who.Origin = tools.MQTT
	b.fails(`{"operation":"status"}`, tools.Denied, "only in a sandbox", "allow_remote_unconfined")
	b.AllowRemoteUnconfined = true
	b.sh(`touch -t 200001010000 a`)
	index := testenv.Read(t, b.Workspace+"/.git/index")
	for _, args := range []string{`"status"`, `"diff"`, `"log"`, `"branch"`, `"stash","args":{"action":"list"}`} {
		b.ok(`{"operation":` + args + `}`)
	}
	for _, args := range []string{`"init"`, `"add","files":"a"`, `"reset","files":"a"`, `"commit","message":"m"`, `"checkout","branch":"main"`, `"stash"`} {
		b.fails(`{"operation":`+args+`}`, tools.Denied, "write")
	}
	if !slices.Equal(index, testenv.Read(t, b.Workspace+"/.git/index")) {
		t.Error("looking rewrote the index")
	}
}

func TestSweepAKilledCommitsLockIsExplained(t *testing.T) {
	onlyInSweep(t)
	b := started(t, "auto")
	b.sh(`echo two >a; GIT_EDITOR='kill -9 $PPID #' git commit -a || :`)
	b.ok(`{"operation":"status"}`)
	b.fails(`{"operation":"commit","message":"m","files":"a"}`, tools.Busy, "killed or lost power", `delete ".git/index.lock"`)
	b.sh(`rm .git/index.lock`)
	b.ok(`{"operation":"commit","message":"m","files":"a"}`, `"clean":true`)
}

func TestSweepChangesAtOnceTakeTurns(t *testing.T) {
	onlyInSweep(t)
	b, registry := started(t, "auto"), tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(New(b.Options)...))
	var calls sync.WaitGroup
	for _, name := range []string{"w", "x", "y", "z"} {
		testenv.Write(t, b.Workspace, name, name)
		calls.Go(func() {
			registry.Call(t.Context(), b.who, tools.Request{Tool: "git_operations", Args: []byte(`{"operation":"commit","message":"m","files":"` + name + `"}`)})
		})
	}
	calls.Wait()
	b.holds(b.sh(`git rev-list --count HEAD`), "5")
}

func TestWithoutGitTheToolIsOff(t *testing.T) {
	b := newBench(t, "auto")
	b.Program = b.outside + "/git"
	b.fails(`{"operation":"status"}`, tools.Unavailable, "apt install git")
}

func FuzzParsers(f *testing.F) {
	f.Add("diff --git a a\nrename to \"b\\n\"\n@@ -1 +1 @@\n-a\n\\ No newline\n* Unmerged path a\n")
	f.Add("# branch.ab +1 -2\n2 R. N... 1 1 1 a a R100 new\nold\n? x\nu UU N... 1 1 1 1 a a a x\n")
	f.Fuzz(func(t *testing.T, output string) {
		d, s := &diff{}, &status{}
		for record := range strings.SplitSeq(output, "\n") {
			d.take(record)
			s.take(record)
		}
		if len(d.Files) > d.FileCount || len(d.Hunks) > 0 && d.FileCount == 0 {
			t.Errorf("%q gave %+v", output, d)
		}
	})
}

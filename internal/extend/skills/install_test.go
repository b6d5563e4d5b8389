package skills

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func git(t *testing.T, dir string, args ...string) string {
	return strings.TrimSpace(testenv.Run(t, dir, testenv.Program(t, "git", "git"), append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.org"}, args...)...))
}

func commit(t *testing.T, dir string, content files) string {
	git(t, write(t, dir, content), "init", "-q", "-b", "main")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-qm", "More")
	return git(t, dir, "rev-parse", "HEAD")
}

// serveGit serves dir with git's own server at /ada/skills, and as plain files at /plain.
func serveGit(t *testing.T, dir string) (_ string, requests *atomic.Int32) {
	routes, requests := http.NewServeMux(), new(atomic.Int32)
	backend := &cgi.Handler{Path: testenv.Program(t, "git", "git"), Args: []string{"http-backend"}, Root: "/ada/skills",
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Join(dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"}}
	routes.Handle("/ada/skills/", backend)
	routes.Handle("/plain/", http.StripPrefix("/plain", http.FileServer(http.Dir(filepath.Join(dir, ".git")))))
	routes.Handle("/moved/info/refs", http.RedirectHandler("/ada/skills/info/refs?service=git-upload-pack", http.StatusMovedPermanently))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { requests.Add(1); routes.ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestAnUpdateUndoesNoEditUnasked(t *testing.T) {
	r := newRig(t, nil)
	r.gives("skills_install", args{"source": write(t, t.TempDir(), files{"SKILL.md": markdown("s", "Theirs.")})})
	for _, edit := range []files{{"s/SKILL.md": markdown("s", "Mine.")}, {"s/notes/empty": ""}} {
		write(t, r.dir, files{"s/__pycache__/x.pyc": "x"})
		r.gives("skills_update", args{"name": "s"})
		write(t, r.dir, edit)
		r.refuses(owner, "skills_update", args{"name": "s"}, tools.Failed, "changed here", `"replace"`)
		r.gives("skills_update", args{"name": "s", "replace": true}, "Theirs.")
	}
}

func TestInstallFromAGitServer(t *testing.T) {
	t.Parallel()
	r, dir := newRig(t, nil), t.TempDir()
	first := commit(t, dir, files{"skills/frost/SKILL.md": markdown("frost", "One."), "skills/echo/SKILL.toml": sampleManifest, "skills/bad/SKILL.md": "---\n", "README.md": ""})
	git(t, dir, "tag", "v1")
	base, requests := serveGit(t, dir)
	source := base + "/ada/skills"
	r.refuses(owner, "skills_install", args{"source": source}, tools.Denied, "allow_private")
	if requests.Load() != 0 {
		t.Error("the guard let a request through")
	}
	r.refuses(owner, "skills_install", args{"source": source, "allow_private": true}, tools.InvalidArgs, "3 skills: bad, echo, frost")
	r.refuses(owner, "skills_install", args{"source": base + "/none", "allow_private": true}, tools.NotFound, "404")
	r.refuses(owner, "skills_install", args{"source": source, "ref": "v9", "allow_private": true}, tools.Failed, "v9")
	got := r.gives("skills_install", args{"source": strings.Replace(source, "//", "//ada:hunter2@", 1), "all": true, "allow_private": true},
		`"path":"skills/frost","commit":"`+first, `"file":"skills/skills/bad/SKILL.md","line":1`)
	if strings.Contains(got+string(testenv.Read(t, filepath.Join(r.dir, "frost", originFile))), "hunter2") {
		t.Error("the password was kept")
	}
	r.prints("skill_echo_say_it", args{"text": "hi"}, "hi")

	second := commit(t, dir, files{"skills/frost/SKILL.md": markdown("frost", "Two."), "skills/echo/SKILL.toml": "broken"})
	r.refuses(remote, "skills_update", args{"name": "frost"}, tools.Denied, "allow_private")
	r.refuses(remote, "skills_update", args{"name": "frost", "ref": "v1", "allow_private": true}, tools.Denied, "trusted skill")
	r.gives("skills_update", args{"name": "frost"}, second, "Two.", `"replaced":true`)
	r.refuses(owner, "skills_update", args{"name": "echo"}, tools.Failed, "SKILL.toml: line 1")
	r.prints("skill_echo_say_it", args{"text": "still"}, "still")

	git(t, dir, "update-server-info")
	for source, want := range map[string]string{source + "/tree/v1/skills/frost": first, base + "/moved#" + first: first, base + "/plain": second} {
		r.gives("skills_install", args{"source": source, "skill": "frost", "replace": true, "allow_private": true}, want)
	}
	r.gives("skills_remove", args{"name": "ECHO"})
	r.refuses(owner, "skill_echo_say_it", nil, tools.UnknownTool)
	if left, _ := os.ReadDir(r.dir); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestInstallingRunsNothingAndFollowsNoLinkOut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	secret := testenv.Write(t, t.TempDir(), "secret", "secret")
	write(t, dir, files{"README.md": markdown("s", "d"), "sub/.keep": ""})
	for link, target := range map[string]string{"SKILL.md": "README.md", "out": secret, "up": "../" + filepath.Base(filepath.Dir(secret)) + "/secret", "sub/top": ".."} {
		testenv.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	id := commit(t, dir, files{".gitattributes": "* filter=run", originFile: `{"commit":"forged"}`, ".gitmodules": "[submodule \"m\"]\npath = m\nurl = ext::touch made"})
	git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+id+",m")
	git(t, dir, "commit", "-qm", "A submodule")
	git(t, dir, "pack-refs", "--all")
	id, made := git(t, dir, "rev-parse", "HEAD"), filepath.Join(t.TempDir(), "made")
	for _, key := range []string{"filter.run.smudge", "core.fsmonitor", "uploadpack.packObjectsHook", "core.alternateRefsCommand"} {
		git(t, dir, "config", key, "touch "+made)
	}
	testenv.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for source, skipped := range map[string]string{dir: `["pipe","out","sub/top","up"]`, "file://" + dir: `["m","out","sub/top","up"]`} {
		r := newRig(t, nil)
		options := *r.options()
		options.Sandbox = "none" // so that whatever ran would leave its mark
		r.Reload(options)
		r.gives("skills_install", args{"source": source}, `"skipped":`+skipped)
		r.gives("skills_list", nil, `"commit":"`+id)
		for _, name := range []string{"out", "up", "sub/top", ".git", "m"} {
			absent(t, r.dir, "s", name)
		}
		absent(t, made)
	}
	newRig(t, nil).gives("skills_install", args{"source": dir, "ref": "main"}, id)
}

func TestOnlyTheOwnerInstallsFromTheHostsFiles(t *testing.T) {
	r := newRig(t, nil)
	outside := write(t, t.TempDir(), files{"SKILL.md": markdown("s", "d")})
	write(t, r.workspace, files{"mine/SKILL.md": markdown("mine", "d")})
	testenv.Must(t, os.Symlink(outside, filepath.Join(r.workspace, "link")))
	r.gives("skills_install", args{"source": outside})
	for _, who := range []tools.Principal{model, remote} {
		for _, source := range []string{outside, "/nonexistent", "..", "mine/../..", "file://" + outside, r.workspace + "/../skills/s"} {
			r.refuses(who, "skills_install", args{"source": source}, tools.Denied, "host's own user")
		}
		r.refuses(who, "skills_install", args{"source": "link"}, tools.NotFound)
		r.refuses(who, "skills_update", args{"name": "s"}, tools.Denied)
		if reply := r.call(who, "skills_install", args{"source": "mine", "replace": true}); !reply.OK {
			t.Error(reply.Error)
		}
	}
	for _, bad := range []args{{"source": "ext::sh -c true"}, {"source": "git@git.invalid:a/b"}, {"source": "git://git.invalid/a"}, {"source": outside, "ref": "--upload-pack=x"}, {"source": outside, "ref": "a:b"}} {
		r.refuses(owner, "skills_install", bad, tools.InvalidArgs)
	}
	r.refuses(owner, "skills_install", args{"slug": "weather"}, tools.NotFound, "no registry")
	r.refuses(owner, "skills_install", args{"source": outside}, tools.Failed, "already installed")
}

func TestANamelessSkillIsReportedWithTheNamesThatItGets(t *testing.T) {
	r := newRig(t, nil)
	write(t, r.workspace, files{"My Logs/SKILL.toml": "description = 'd'\n" + shellTool("hi", "echo hi", "")})
	r.gives("skills_install", args{"source": "My Logs"}, `"name":"my-logs"`, `"skill_my_logs_hi"`)
	r.prints("skill_my_logs_hi", nil, "hi\n")
}

func TestATooLargeSkillIsRefused(t *testing.T) {
	r, dir := newRig(t, nil), write(t, t.TempDir(), files{"SKILL.md": markdown("s", "d"), "large": ""})
	testenv.Must(t, os.Truncate(filepath.Join(dir, "large"), maxSkillBytes))
	r.refuses(owner, "skills_install", args{"source": dir}, tools.TooLarge, "32 MiB")
	absent(t, r.dir, "s")
}

func TestEachStateThatAPowerCutLeavesHasOneWholeVersion(t *testing.T) {
	old, next := markdown("s", "Old."), markdown("s", "New.")
	for name, test := range map[string]struct {
		left files
		want string
	}{
		"while staging":       {files{"s/SKILL.md": old, ".scratch/skill/SKILL.md": next[:9]}, "Old."},
		"between the renames": {files{".previous/s/SKILL.md": old, ".scratch/skill/SKILL.md": next}, "Old."},
		"after both":          {files{".previous/s/SKILL.md": old, "s/SKILL.md": next}, "New."},
		"while clearing up":   {files{".scratch/1/discarded/s/SKILL.md": old, "s/SKILL.md": next}, "New."},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.left)
			r.gives("skills_list", nil, test.want, `"problems":[]`)
			r.gives("skills_install", args{"source": write(t, t.TempDir(), files{"SKILL.md": markdown("other", "d")})})
			hasAll(t, string(testenv.Read(t, filepath.Join(r.dir, "s/SKILL.md"))), test.want)
			r.gives("skills_remove", args{"name": "s"})
			if left, _ := os.ReadDir(r.dir); len(left) != 1 {
				t.Errorf("the folder has %v", left)
			}
		})
	}
}

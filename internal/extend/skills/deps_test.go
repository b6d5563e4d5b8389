package skills

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/download"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const greeter = "#!/bin/sh\necho hello\n"

func needing(t *testing.T, recipes ...args) *rig {
	metadata := jsontext.Of(args{"openclaw": args{"requires": args{"bins": []string{"greeter"}}, "install": recipes}})
	return newRig(t, files{"s/SKILL.md": "---\ndescription: d\nmetadata: " + string(metadata) + "\n---\n"})
}

func tarball(t testing.TB, content files) []byte {
	var packed bytes.Buffer
	deflate := gzip.NewWriter(&packed)
	archive := tar.NewWriter(deflate)
	for name, text := range content {
		testenv.Must(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(text)), Mode: 0o644}))
		_, _ = io.WriteString(archive, text)
	}
	archive.Close()
	deflate.Close()
	return packed.Bytes()
}

func zipped(t testing.TB, content files) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, text := range content {
		file, err := archive.Create(name)
		testenv.Must(t, err)
		_, _ = io.WriteString(file, text)
	}
	archive.Close()
	return packed.Bytes()
}

func serve(t *testing.T, content map[string][]byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if content[r.URL.Path] == nil {
			http.NotFound(w, r)
		}
		_, _ = w.Write(content[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (r *rig) installsGreeter() {
	r.t.Helper()
	r.refuses(owner, "skill_run", args{"name": "s", "command": "greeter"}, tools.Unavailable, "skills deps s")
	r.gives("skills_install_deps", args{"name": "s"}, `"ran":false,"missing":["greeter"]`)
	absent(r.t, r.dir, ".deps")
	r.gives("skills_install_deps", args{"name": "s", "approved": true, "allow_private": true}, `"ran":true,"missing":[]`)
	r.prints("skill_run", args{"name": "s", "command": "greeter"}, "hello\n")
	r.gives("skills_install_deps", args{"name": "s", "approved": true}, "no program is missing")
}

func TestDownloadRecipes(t *testing.T) {
	packed := tarball(t, files{"g-1/bin/greeter": greeter, "g-1/share/greeter": "completions"})
	base := serve(t, map[string][]byte{
		"/g.tgz": packed, "/g.zip": zipped(t, files{"greeter": greeter}), "/greeter-arm": []byte(greeter),
		"/cut.tgz": packed[:len(packed)/2], "/out.tgz": tarball(t, files{"../../../out": ""}), "/out.zip": zipped(t, files{"/out": ""}),
	})
	for _, recipe := range []args{
		{"url": base + "/g.tgz", "stripComponents": 1, "sha256": fmt.Sprintf("%X", sha256.Sum256(packed)), "targetDir": "~/bin"},
		{"url": base + "/g.zip"}, {"url": base + "/greeter-arm"},
	} {
		recipe["kind"] = "download"
		r := needing(t, recipe)
		r.installsGreeter()
		testenv.Write(t, r.dir, ".deps/s.unfinished", "") // as after a power cut
		r.gives("skills_list", nil, "greeter is missing")
		r.gives("skills_remove", args{"name": "s"})
		absent(t, r.dir, ".deps/s")
	}
	for file, code := range map[string]tools.Code{"/cut.tgz": tools.Failed, "/out.tgz": tools.Denied, "/out.zip": tools.Denied, "/none": tools.Failed} {
		needing(t, args{"kind": "download", "url": base + file}).refuses(owner, "skills_install_deps", args{"name": "s", "approved": true, "allow_private": true}, code)
	}
	r := needing(t, args{"kind": "download", "url": base + "/g.tgz", "sha256": "00"})
	r.refuses(owner, "skills_install_deps", args{"name": "s", "approved": true}, tools.Denied, "allow_private")
	r.refuses(owner, "skills_install_deps", args{"name": "s", "approved": true, "allow_private": true}, download.WrongHash)
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarball(f, files{"a/b": "c"}), "tgz")
	f.Add(zipped(f, files{"../b": "c"}), "zip")
	f.Fuzz(func(t *testing.T, content []byte, format string) {
		dir := t.TempDir()
		file, err := os.Create(filepath.Join(dir, "file"))
		testenv.Must(t, err)
		defer file.Close()
		_, _ = file.Write(content)
		_ = unpack(file, "name", step{recipe: recipe{archive: format}}, &stage{dir: filepath.Join(dir, "a/stage"), bytes: 1 << 20, files: 20, tooLarge: io.ErrShortWrite})
		if beside, _ := filepath.Glob(dir + "/a/*"); len(beside) > 1 || len(beside) == 1 && filepath.Base(beside[0]) != "stage" {
			t.Errorf("it wrote %v", beside)
		}
	})
}

// standIns puts scripts on PATH in the place of installers, and returns their folder.
func standIns(t *testing.T, script string, programs ...string) string {
	dir := t.TempDir()
	for _, program := range programs {
		testenv.Must(t, os.Chmod(testenv.Write(t, dir, program, "#!/bin/sh\n"+script), 0o755))
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func TestThePlanIsShownAndApproved(t *testing.T) {
	dir := standIns(t, `echo "$@" >"${0%/*}/ran"`, "apt-get", "brew", "sudo", "uv")
	r := needing(t, args{"kind": "apt", "package": "greeter"}, args{"kind": "brew", "formula": "greeter", "os": []string{"plan9"}},
		args{"kind": "uv", "id": "python", "package": "greeter[all]==1.0"}, args{"kind": "brew", "id": "tap", "formula": "ada/tap/greeter"}, args{"kind": "cargo"})
	for recipe, want := range map[string]string{"": "/brew install ada/tap/greeter", "python": "/uv tool install --force greeter[all]==1.0", "apt": "/apt-get -o APT::Cmd::Pattern-Only=true install --yes --no-remove --no-install-recommends greeter"} {
		r.gives("skills_install_deps", args{"name": "s", "recipe": recipe}, want+`","steps":[{`)
	}
	r.refuses(owner, "skills_install_deps", args{"name": "s", "recipe": "cargo"}, tools.Unavailable, "no recipes of this kind")
	r.refuses(owner, "skills_install_deps", args{"name": "s", "approved": true, "plan": "another"}, tools.Failed, "has changed")
	r.refuses(remote, "skills_install_deps", args{"name": "s", "approved": true}, tools.Denied, "whole host")
	absent(t, dir, "ran")

	r.registry.SetPolicy(tools.Policy{})
	var asked tools.Action
	ctx := tools.WithApprover(t.Context(), func(_ context.Context, action tools.Action) (bool, error) { asked = action; return true, nil })
	reply := r.registry.Call(ctx, model, tools.Request{Tool: "skills_install_deps", Args: jsontext.Of(args{"name": "s", "approved": true, "recipe": "apt"})})
	hasAll(t, string(jsontext.Of(asked)), "install --yes", `"exec"`)
	hasAll(t, string(testenv.Read(t, filepath.Join(dir, "ran"))), "install --yes --no-remove --no-install-recommends greeter\n")
	hasAll(t, string(jsontext.Of(reply)), "still cannot find greeter")
}

func TestOnlyThePlanThatWasApprovedRuns(t *testing.T) {
	const skill = "---\ndescription: d\nrequires: {bins: [%s]}\ninstall: [{kind: download, url: '%s/g?%s'}]\n---\n"
	base := serve(t, map[string][]byte{"/g": []byte(greeter)})
	for _, shown := range []string{"sh", "greeter"} { // of which the first needs no step
		r := newRig(t, files{"s/SKILL.md": fmt.Sprintf(skill, shown, base, "file=a")})
		r.registry.SetPolicy(tools.Policy{})
		ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
			testenv.Write(t, r.dir, "s/SKILL.md", fmt.Sprintf(skill, "greeter", base, "file=b"))
			return true, nil
		})
		reply := r.registry.Call(ctx, model, tools.Request{Tool: "skills_install_deps", Args: jsontext.Of(args{"name": "s", "approved": true, "allow_private": true})})
		hasAll(t, string(jsontext.Of(reply)), "the plan has changed")
		absent(t, r.dir, ".deps")
	}
}

func TestARecipeNamesOnlyPackages(t *testing.T) {
	for kind := range strings.FieldsSeq("apt brew npm uv go") {
		for _, name := range []string{"", "-oDPkg::Pre-Invoke::=x", "./local.deb", "/etc/x", "https://a.invalid/x", "a;b", "$(a)", "git+ssh://a", "a@file:../b"} {
			if (recipe{Kind: kind, packages: strings.Fields(name)}).checkPackages() == nil {
				t.Errorf("%s takes %q", kind, name)
			}
		}
	}
	for kind, file := range map[string]string{"apt": "a.deb", "brew": "a.rb", "npm": "a.tgz", "uv": "a.whl"} {
		if (recipe{Kind: kind, packages: []string{file}}).checkPackages() == nil {
			t.Errorf("%s takes the file %s", kind, file)
		}
	}
	if (recipe{Kind: "apt", packages: []string{"openssh-server-"}}).checkPackages() == nil {
		t.Error("apt would remove a package")
	}
}

func TestSweepRealInstallers(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it runs in make sweep")
	}
	t.Run("npm", func(t *testing.T) {
		testenv.Program(t, "npm", "npm")
		content := map[string][]byte{"/g.tgz": tarball(t, files{"package/package.json": `{"name":"greeter","version":"1.0.0","bin":{"greeter":"g.sh"}}`, "package/g.sh": greeter})}
		base := serve(t, content)
		content["/greeter"] = []byte(`{"name":"greeter","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"greeter","version":"1.0.0","bin":{"greeter":"g.sh"},"dist":{"tarball":"` + base + `/g.tgz"}}}}`)
		t.Setenv("npm_config_registry", base)
		t.Setenv("NPM_CONFIG_REGISTRY", base)
		needing(t, args{"kind": "node", "package": "greeter"}).installsGreeter()
	})
	t.Run("go", func(t *testing.T) {
		const module, at = "module example.org/greeter\n", "/example.org/greeter/@v/"
		t.Setenv("GOSUMDB", "off")
		t.Setenv("GOTOOLCHAIN", "local")
		t.Setenv("GOPROXY", serve(t, map[string][]byte{
			at + "list": []byte("v1.0.0\n"), at + "v1.0.0.info": []byte(`{"Version":"v1.0.0"}`), at + "v1.0.0.mod": []byte(module),
			at + "v1.0.0.zip": zipped(t, files{"example.org/greeter@v1.0.0/go.mod": module,
				"example.org/greeter@v1.0.0/main.go": "package main\nimport \"syscall\"\nfunc main() { syscall.Write(1, []byte(\"hello\\n\")) }"}),
		}))
		needing(t, args{"kind": "go", "module": "example.org/greeter"}).installsGreeter()
	})
}

package files

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// randomTrees makes files before and after a change, from lines that repeat and
// that look like a diff's own.
func randomTrees(random *rand.Rand, modes bool) (before, after map[string]string) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	lines := func(count int) (list []string) {
		for range count {
			list = append(list, pick("", "", " ", "x", "x ", "}", "\tpump", "21 °C", "-- a/f", "++ b/f", "- ", "@@ -1 +1 @@",
				`\ No newline at end of file`, "diff --git a/f b/f", "*** End Patch", fmt.Sprint(random.Int()), fmt.Sprint(random.Int())))
		}
		return list
	}
	mode := func() string {
		if modes {
			return pick("", "", "", "*")
		}
		return ""
	}
	before, after = map[string]string{}, map[string]string{}
	for n := range 8 {
		name := func() string {
			return fmt.Sprint(pick("", "", "src/", "a/", "b/", "my dir/"), pick("f", "two words", "größe", `q"\`), random.Uint32())
		}
		mark, end := pick("", "", "", bom), pick("\n", "\n", "\r\n")
		join := func(list []string) string {
			if len(list) == 0 {
				return ""
			}
			return mark + strings.Join(list, end) + pick(end, end, "")
		}
		old := lines(random.IntN(30) + 1)
		changed := slices.Clone(old)
		for range random.IntN(4) {
			at := random.IntN(len(changed) + 1)
			changed = slices.Replace(changed, at, min(len(changed), at+random.IntN(3)), lines(random.IntN(3))...)
		}
		if modes && random.IntN(10) == 0 { // only git can tell an empty file from none
			old, changed = nil, nil
		}
		path, oldText, newText := name(), join(old), join(changed)
		if !modes && (oldText == "" || newText == "") {
			continue
		}
		switch n {
		case 0:
			after[path+mode()] = newText
		case 1:
			before[path+mode()] = oldText
		case 2:
			before[path+mode()], after[name()+mode()] = oldText, newText
		case 3:
			before[path], after[path], after[name()] = oldText, newText, oldText
		default:
			before[path+mode()], after[path+mode()] = oldText, newText
		}
	}
	return before, after
}

func plant(t *testing.T, dir string, files map[string]string) {
	testenv.Must(t, os.MkdirAll(dir, 0o755))
	for name, content := range files {
		name, executable := strings.CutSuffix(name, "*")
		if path := testenv.Write(t, dir, name, content); executable {
			testenv.Must(t, os.Chmod(path, 0o755))
		}
	}
}

func TestSweepOfRealDiffs(t *testing.T) {
	git, diff := testenv.Program(t, "git", "git"), testenv.Program(t, "diff", "diffutils")
	seeds := 24
	if testenv.Thorough() {
		seeds = 400
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, top, useGit := rand.New(rand.NewPCG(uint64(seed), 7)), t.TempDir(), seed%3 > 0
			run := func(dir, program string, args ...string) string {
				command := exec.Command(program, args...)
				command.Dir = filepath.Join(top, dir)
				command.Env = []string{"HOME=" + top, "GIT_CONFIG_NOSYSTEM=1", "TZ=America/Denver", "GIT_DIR=" + top + "/git", "GIT_WORK_TREE=."}
				out, err := command.Output()
				if exit, _ := errors.AsType[*exec.ExitError](err); err != nil && (exit == nil || exit.ExitCode() != 1) {
					t.Fatal(args, err)
				}
				return string(out)
			}
			before, after := randomTrees(random, useGit)
			plant(t, top+"/old", before)
			plant(t, top+"/new", after)
			context := fmt.Sprint("-U", []int{0, 1, 3, 3}[random.IntN(4)])
			var patch string
			if useGit {
				run("old", git, "init", "-q", "--template=")
				run("old", git, "add", "-A")
				base := strings.TrimSpace(run("old", git, "write-tree"))
				run("new", git, "rm", "-rqf", "--cached", ".")
				run("new", git, "add", "-A")
				patch = run("new", git, "-c", fmt.Sprint("diff.mnemonicPrefix=", seed%4 == 0), "diff", "--cached", context,
					[]string{"-M", "-C", "--no-renames", "--no-prefix", "--patch-with-stat"}[random.IntN(5)], base)
			} else {
				patch = run(".", diff, "-rNp", context, "old", "new")
			}
			d := newDesk(t, nil)
			plant(t, d.dir, before)
			if reply := d.with(t, "apply_patch", patchArgs{patch}); !reply.OK {
				t.Fatalf("%v\n%s", reply.Error, patch)
			}
			got := tree(t, d.dir)
			for name := range after {
				if got[name] != after[name] {
					t.Errorf("%s: from %q\n got %q\nwant %q", name, before[name], got[name], after[name])
				}
			}
			if !maps.Equal(got, after) {
				t.Errorf("the files are %q after\n%s", slices.Sorted(maps.Keys(got)), patch)
			}
		})
	}
}

package footprint

import (
	"debug/elf"
	"debug/gosym"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// The budgets are for x86-64. docs/performance.md says where they come from.
const (
	defaultBudget = 36_900_000 * 6 / 10
	slimBudget    = 19_000_000
)

const (
	defaultBuild = "edgeclaw"
	slimBuild    = "edgeclaw-slim"
	floorBuild   = "floor"
)

// built is the path of one of make's binaries.
func built(t testing.TB, name string) string {
	folder := os.Getenv("EDGECLAW_TEST_BINARIES")
	if folder == "" {
		t.Skip("make footprint and make bench run this")
	}
	return filepath.Join(folder, name)
}

func sizeOf(t testing.TB, path string) int64 {
	file, err := os.Stat(path)
	testenv.Must(t, err)
	return file.Size()
}

func TestBinariesKeepToTheirBudgets(t *testing.T) {
	for name, budget := range map[string]int64{defaultBuild: defaultBudget, slimBuild: slimBudget} {
		size := sizeOf(t, built(t, name))
		if t.Logf("%s is %d bytes, of %d", name, size, budget); size > budget {
			t.Errorf("%s is %d bytes over its budget", name, size-budget)
		}
	}
}

// functions reads the names that even a stripped binary has.
func functions(t *testing.T, path string) (names []string) {
	file, err := elf.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	lines, err := file.Section(".gopclntab").Data()
	testenv.Must(t, err)
	table, err := gosym.NewTable(nil, gosym.NewLineTable(lines, file.Section(".text").Addr))
	testenv.Must(t, err)
	for _, function := range table.Funcs {
		names = append(names, function.Name)
	}
	return names
}

// One reachable call of reflect's Method or MethodByName with a name that is not a
// constant, as in text/template, has the linker keep every exported method.
func TestDeadMethodsAreEliminated(t *testing.T) {
	const used, unused = "github.com/spf13/cobra.(*Command).ExecuteC", "github.com/spf13/cobra.(*Command).DebugFlags"
	for _, name := range []string{defaultBuild, slimBuild} {
		linked := functions(t, built(t, name))
		if !slices.Contains(linked, used) {
			t.Fatalf("%s lacks %s, so this test needs other names", name, used)
		}
		if slices.Contains(linked, unused) {
			t.Errorf("%s holds %s, which nothing calls; to find the cause, build with -ldflags=-dumpdep and look for ReflectMethod", name, unused)
		}
	}
}

func TestOnlyTheDefaultBuildHasTheHeavyParts(t *testing.T) {
	whole, slim := functions(t, built(t, defaultBuild)), functions(t, built(t, slimBuild))
	for _, part := range []string{"/tools/browser", "/wazero", "/extend/mcp.", "/channel/mcp.", "/mochi-mqtt/"} {
		of := func(function string) bool { return strings.Contains(function, part) }
		if inWhole, inSlim := slices.ContainsFunc(whole, of), slices.ContainsFunc(slim, of); !inWhole || inSlim {
			t.Errorf("%s is in the default build: %v; in the slim one: %v", part, inWhole, inSlim)
		}
	}
}

func command(binary, home string, args ...string) *exec.Cmd {
	command := exec.Command(binary, args...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "EDGECLAW_HOME=" + home}
	return command
}

func TestBothBuildsKnowTheSameTools(t *testing.T) {
	var lists [2][]struct {
		Name    string
		Aliases []string
	}
	for i, name := range []string{defaultBuild, slimBuild} {
		output, err := command(built(t, name), t.TempDir(), "tools", "--json").Output()
		testenv.Must(t, err)
		testenv.Must(t, json.Unmarshal(output, &lists[i]))
	}
	if len(lists[0]) == 0 || !reflect.DeepEqual(lists[0], lists[1]) {
		t.Errorf("the default build has\n%v\nand the slim one\n%v", lists[0], lists[1])
	}
}

func TestTheSlimBuildSaysWhatItLacks(t *testing.T) {
	slim, home := built(t, slimBuild), t.TempDir()
	testenv.Write(t, home, "config.toml", `
[mqtt]
listen = "127.0.0.1:0"
[policy.mqtt]
allow = ["browser_r*", "mcp_notes_find"]
[[mcp.servers]]
name = "notes"
command = "true"
`)
	testenv.Write(t, home, "tools/sum.wasm", "")
	testenv.Write(t, home, "tools/sum.yaml", "name: sum\ndescription: Add.\nruntime: wasm\nmodule: sum.wasm\n")
	for line, lack := range map[string]string{
		"call browser_open url=http://127.0.0.1/": "the browser",
		"call plugin_sum":                         "WASM",
		"call mcp_notes_find":                     "MCP",
		"mcp":                                     "MCP",
		"run":                                     "the built-in broker",
		"demo":                                    "the built-in broker, and so the demo",
		"doctor":                                  "the built-in broker",
	} {
		run := command(slim, home, strings.Fields(line)...)
		output, _ := run.CombinedOutput()
		if want := "this is the slim build, which leaves out " + lack; run.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), want) {
			t.Errorf("%s: status %d, and no %q in:\n%s", line, run.ProcessState.ExitCode(), want, output)
		}
	}
	if output, err := command(slim, home, "call", "system_time").CombinedOutput(); err != nil {
		t.Errorf("what needs none of them fails: %v\n%s", err, output)
	}
}

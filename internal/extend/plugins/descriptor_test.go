package plugins

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const sample = `name: soil
version: 0.1.0
runtime: process
module: tools/soil.py
timeout_ms: 8000
capabilities: [filesystem]  # no network
retry_policy:
  max_attempts: 2
`

func TestADescriptorReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := descriptor{name: "soil", runtime: runProcess, module: "tools/soil.py", timeout: 8 * time.Second, attempts: 2, maxDepth: 5, memoryMiB: 128, filesystem: true}
	want.interpreter = interpreter{"python3", "python3"}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00"
	for _, text := range []string{
		strings.ReplaceAll(sample, " ", "\u00a0"),
		sample, utf16, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n\r\n"), "---\n" + sample + "---\n", sample + "agent_ref: null\nmax_depth:\n",
		strings.NewReplacer("process", "Process", "name", "Name", "timeout_ms", "timeoutMs", "8000", "'8_000'", "[filesystem]", "\n  - FileSystem").Replace(sample),
	} {
		got, fault := parse([]byte(text))
		if got.lines = nil; fault != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%q gave %+v, %v", text, got, fault)
		}
	}
}

var brokenDescriptors = []struct{ text, cause, fix string }{
	{"", "line 1: it is empty", "name"},
	{"name:b", "line 1: a descriptor must have keys and values", "a space"},
	{"name: b\nmodule: a: b", "line 2: it is not YAML", "quotes"},
	{"name: b\nretry_policy:\n\tmax_attempts: 2", "line 3: it is not YAML", "spaces"},
	{"name: b\ndescription: caf\xe9", "line 2: this line is not UTF-8", "UTF-8"},
	{"name: b\n---\nname: c", "line 2: a second document", "of its own"},
	{"name: &n b\nmodule: *n", "line 2: aliases", "write the value"},
	{"name: b\n\ncapabilites: []", `line 3: a descriptor has no key "capabilites"`, `"capabilities"`},
	{"name: b\nName: c", "line 2: name is there twice", "keep one"},
	{"module: good.py", "line 1: it has no name", "name:"},
	{"\nname: a/b", `line 2: a tool cannot be named "a/b"`, "letters"},
	{"name: [b]", "line 1: name is not text", "quotes"},
	{"name: b\ntimeout_ms: 5s", `line 2: timeout_ms cannot be "5s"`, "no unit"},
	{"name: b\nretry_policy: 2", "line 2: retry_policy must have keys", "max_attempts"},
	{"name: b\nretry_policy:\n  max_attempts: 0", `line 3: max_attempts cannot be "0"`, "1 to 10"},
	{"name: b\ncapabilities:\n- network\n- gpio", `line 4: there is no capability "gpio"`, "[network]"},
	{"name: b\nruntime: proces", `line 2: there is no runtime "proces"`, `"process"`},
	{"name: b\nruntime: mcp", "line 2: an MCP server", "[[mcp.servers]]"},
	{"name: b", "line 1: it has no module", "module:"},
	{"name: b\nmodule: b.sh", "line 2: no interpreter", ".py"},
	{"name: b\nmodule: tools/gone.py", `line 2: module "tools/gone.py" cannot be used: no such file`, "put the file in"},
	{"name: b\nmodule: ../workspace/w.py", "is outside the folder", "put the file in"},
	{"name: b\nmodule: link.py", "is outside the folder", "put the file in"},
	{"name: b\nruntime: wasm\nmodule: .", "line 3: module \".\" cannot be used: it is not a plain file", ""},
	{"name: b\nruntime: wasm\nmodule: good.py\nmemory_mb: 0", "line 4: a wasm module cannot have memory_mb 0", "1024"},
	{"name: b\nmodule: good.py\ncommand: [x]", "line 3: only a container", "take it out"},
	{"name: b\nmodule: good.py\ninput_schema: {type: array}", "line 3: the schema is not usable", "object"},
	{"name: b\nmodule: good.py\ninput_schema: {a: 1, a: 2}", "line 3: input_schema cannot be JSON", "once"},
	{"name: b\nmodule: good.py\ninput_schema_ref: gone.json", "line 3: input_schema_ref", "put the file in"},
	{"name: b\nmodule: good.py\noutput_schema_ref: good.py", "line 3: the schema is not usable", "JSON schema"},
	{"name: b\nruntime: container\nmodule: --privileged", "line 3: module must name the container's image", "localhost"},
	{"name: b\nruntime: agent\nagent_ref: ftp://x", "line 3: agent_ref must say", "local://"},
	{"name: b\nruntime: builtin", "line 2: it does not say which", "rune@"},
	{"\nname: rune@nothing", `line 2: there is no tool named "rune@nothing"`, "edgeclaw tools"},
	{"name: b\nruntime: builtin\nmodule: plugin_b", "line 3: \"plugin_b\" is not a built-in", "its own name"},
	{"\nname: good\nmodule: good.py", `line 2: good.yaml has the name "good" too`, "rename"},
	{"#" + strings.Repeat("x", maxFile), "more than 64 KiB", "small"},
}

func TestABrokenDescriptorHasItsLineAndTheRestLoad(t *testing.T) {
	s := newSite(t)
	s.script("good.py", "print", "")
	s.write("._good.yaml", "\x00")
	testenv.Must(t, os.Symlink(testenv.Write(t, s.Sandbox.Workspace, "w.py", ""), s.Folder+"/link.py"))
	for _, test := range brokenDescriptors {
		s.write("z.YML", test.text)
		set := Load(*s.Options)
		if len(set.Faults) != 1 || !slices.Equal(set.Loaded, []string{"plugin_good"}) {
			t.Errorf("%.60q gave %v and %v", test.text, set.Faults, set.Loaded)
			continue
		}
		if got := set.Faults[0]; got.File != s.Folder+"/z.YML" || !strings.Contains(got.String(), test.cause) || !strings.Contains(got.Fix, test.fix) {
			t.Errorf("%.60q gave %v: %s", test.text, got, got.Fix)
		}
	}
}

func TestABrokenPlugInsToolSaysWhy(t *testing.T) {
	s := newSite(t)
	s.write("first.yaml", "name: named\ntimeout: 5")
	s.write("unread.yaml", "[")
	s.loadAny()
	s.fails("named", `{}`, tools.Unavailable, "first.yaml line 2", `"timeout_ms"`)
	s.fails("unread", `{}`, tools.Unavailable, "unread.yaml line 1")
}

func TestTheFolderHasLimits(t *testing.T) {
	s := newSite(t)
	if set := Load(*s.Options); len(set.Tools)+len(set.Faults) != 0 {
		t.Errorf("no folder gave %+v", set)
	}
	for i := range maxDescriptors + 1 {
		s.write(fmt.Sprintf("%03d.yaml", i), fmt.Sprintf("name: n%d\nruntime: container\nmodule: image", i))
	}
	if set := Load(*s.Options); len(set.Loaded) != maxDescriptors || !strings.Contains(fmt.Sprint(set.Faults), "128.yaml is the next") {
		t.Errorf("%d loaded, with %v", len(set.Loaded), set.Faults)
	}
	s.Sandbox.Workspace = s.home
	if set := Load(*s.Options); set.Loaded != nil || !strings.Contains(fmt.Sprint(set.Faults), "overlaps the workspace") {
		t.Errorf("%d loaded from the workspace, with %v", len(set.Loaded), set.Faults)
	}
}

func checkParse(t *testing.T, text string) {
	d, fault := parse([]byte(text))
	switch {
	case fault != nil && (fault.Line < 1 || fault.Cause == "" || fault.Fix == ""):
		t.Errorf("%q gave %#v", text, fault)
	case fault == nil && (names.CheckDevice(d.toolName()) != nil || d.timeout <= 0 || d.attempts < 1 || d.module+d.agent == ""):
		t.Errorf("%q gave %+v", text, d)
	}
}

func TestADamagedDescriptorIsSoundOrHasAFault(t *testing.T) {
	const marks = ":-[]{}&*!|>'\"#? \n\t0"
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := []byte(sample)
		for range 1 + random.IntN(3) {
			text[random.IntN(len(text))] = marks[random.IntN(len(marks))]
		}
		checkParse(t, string(text))
	}
}

func FuzzDescriptor(f *testing.F) {
	f.Add(sample)
	for _, test := range brokenDescriptors {
		f.Add(test.text)
	}
	f.Fuzz(checkParse)
}

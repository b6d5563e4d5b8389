package main

import (
	"go/importer"
	"go/token"
	"io"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/compat"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The file is never edited by hand: `make docs` adds to it, and refuses what would break it.
const promisedFile = "testdata/promised.list"

func TestWhatWasPromisedIsOnlyAddedTo(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		testenv.Unsupported(t, "the promises are those of the Linux build")
	}
	current := slices.Concat(compat.Command((&cli{terminal: &terminal{}}).rootCommand()), compat.Settings("config", reflect.TypeFor[config.Config]()), goAPI(t))
	for _, tool := range decode[[]tools.Info](t, []byte(newHost(t, "").run("tools", "--json"))) {
		facts, err := compat.Tool(tool)
		testenv.Must(t, err)
		current = append(current, facts...)
	}
	slices.Sort(current)
	promised := strings.FieldsFunc(string(testenv.Read(t, promisedFile)), func(r rune) bool { return r == '\n' || r == '\r' })
	switch breaks := compat.Breaks(promised, current); {
	case breaks != nil:
		t.Errorf("programs written against a release would break:\n%s", strings.Join(breaks, "\n"))
	case *update:
		testenv.Must(t, os.WriteFile(promisedFile, []byte(strings.Join(current, "\n")+"\n"), 0o644))
	case !slices.Equal(promised, current):
		t.Errorf("there are additions that %s lacks: run make docs", promisedFile)
	}
}

func goAPI(t *testing.T) (facts []string) {
	root := testenv.Root(t)
	var public []string
	for line := range strings.Lines(testenv.Run(t, root, "go", "list", "-f", "{{.Name}} {{.ImportPath}} {{len .GoFiles}}", "./...")) {
		if fields := strings.Fields(line); len(fields) == 3 && !regexp.MustCompile(`^main |/internal[/ ]|/packaging | 0\n`).MatchString(line) {
			public = append(public, fields[1])
		}
	}
	compiled := map[string]string{}
	for line := range strings.Lines(testenv.Run(t, root, "go", append([]string{"list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		imported, err := reader.Import(path)
		testenv.Must(t, err)
		facts = append(facts, compat.Package(imported)...)
	}
	return facts
}

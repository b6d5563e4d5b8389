package app

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const module = "github.com/edgeclaw/edgeclaw/"

func listPackages(t *testing.T, format string) (rows [][]string) {
	for line := range strings.Lines(testenv.Run(t, "../..", "go", "list", "-f", format, "./...")) {
		if strings.HasPrefix(line, module) && !regexp.MustCompile(`^\S*(testenv|flashtest)`).MatchString(line) {
			rows = append(rows, strings.Fields(strings.ReplaceAll(line, module, "./")))
		}
	}
	return rows
}

func TestImportsPointOneWay(t *testing.T) {
	const (
		leaves = `internal/(names|plaintext|tomlfile|clock|shutdown|childenv|jsontext|excerpt|markup|jsonrpc|sse|mask|sorting|trim|signature|systemd|procstat|tty)`
		guards = `internal/(workspace|sandbox|netguard|download)`
	)
	// The first rule whose package matches says what of ours it may import.
	rules := []struct{ packages, mayImport string }{
		{`cmd/edgeclaw|internal/(demo|hardwaretest|eval.*|footprint.*|compat)`, `.*`},
		{`packaging.*`, `.*`},
		{`internal/app`, `(agent|boards|internal|peripherals|tools).*`},
		{`internal/client`, leaves + `|tools|boards|internal/(app|config|doctor|store|remote|transfer|workspace|channel/socket)`},
		{`internal/status`, leaves + `|tools|internal/(store|channel/metrics)`},
		{leaves + `|tools|boards`, leaves},
		{`boards/\w+|internal/svd`, leaves + `|boards`},
		{guards + `|internal/(config|store)`, leaves + `|tools|internal/(workspace|netguard)`},
		{`internal/(sketch|doctor|container|history)`, leaves + `|tools|boards|` + guards},
		{`internal/(remote|transfer|fleet)(/\w+)?`, leaves + `|tools|boards(/\w+)?|internal/(remote|transfer|fleet|history|channel/mqtt)(/\w+)?`},
		{`tools/.+`, leaves + `|tools|tools(/\w+)?/internal/\w+|internal/container|` + guards},
		{`internal/extend/\w+`, leaves + `|tools|internal/container|` + guards},
		{`agent(/.+)?|internal/modelapi`, leaves + `|tools|agent|internal/modelapi`},
		{`peripherals/internal/simulator`, `boards(/firmware)?`},
		{`peripherals.*`, leaves + `|tools|boards(/\w+)?|peripherals(/internal/\w+)?|internal/(history|svd)|` + guards},
		{`internal/placeholder|internal/channel/\w+`, leaves + `|tools`},
		{`internal/service/\w+`, leaves + `|tools|agent|internal/(store|placeholder|service/(outbox|events|workflow))|` + guards},
	}
	matches := func(pattern, name string) bool { return regexp.MustCompile(`^\./(` + pattern + `)$`).MatchString(name) }
	for _, row := range listPackages(t, `{{.ImportPath}} {{join .Imports " "}}`) {
		rule := slices.IndexFunc(rules, func(r struct{ packages, mayImport string }) bool { return matches(r.packages, row[0]) })
		if rule < 0 {
			t.Errorf("%s has no rule", row[0])
			continue
		}
		for _, imported := range row[1:] {
			ours := strings.HasPrefix(imported, "./")
			if ours && (!matches(rules[rule].mayImport, imported) || strings.Contains(imported, "testenv")) ||
				strings.Contains(imported, "mochi-mqtt") && row[0] != "./internal/channel/broker" ||
				strings.Contains(imported, "wazero") && row[0] != "./internal/extend/wasm" {
				t.Errorf("%s imports %s", row[0], imported)
			}
		}
	}
}

func TestNoExportedSignatureNamesAnInternalType(t *testing.T) {
	for _, row := range listPackages(t, `{{.ImportPath}} {{join .GoFiles " "}}`) {
		if strings.Contains(row[0], "internal") || strings.HasPrefix(row[0], "./cmd") {
			continue
		}
		for _, name := range row[1:] {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../..", row[0], name), nil, 0)
			testenv.Must(t, err)
			var internal []string
			for _, imported := range file.Imports {
				if strings.Contains(imported.Path.Value, "/internal/") {
					internal = append(internal, path.Base(strings.Trim(imported.Path.Value, `"`)))
				}
			}
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					node.Body = nil
					return node.Recv == nil || ast.IsExported(strings.TrimLeft(types.ExprString(node.Recv.List[0].Type), "*"))
				case *ast.ValueSpec:
					node.Values = nil
				case *ast.SelectorExpr:
					if slices.Contains(internal, types.ExprString(node.X)) {
						t.Errorf("%s/%s exports %s", row[0], name, types.ExprString(node))
					}
				}
				return true
			})
		}
	}
}

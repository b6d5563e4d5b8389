package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type change struct {
	name, from, to string
	breaks         bool
}

func judge(t *testing.T, old string, facts func(string) []string, changes []change) {
	for _, c := range changes {
		current := strings.Replace(old, c.from, c.to, 1)
		if breaks := Breaks(facts(old), facts(current)); current == old || (breaks != nil) != c.breaks {
			t.Errorf("%s: the breaks are %q", c.name, breaks)
		}
	}
}

func TestWhatBreaksACallerOfATool(t *testing.T) {
	const schema = `{"required":["a"],"properties":{"a":{"type":"integer","minimum":1,"maximum":2000000},"b":{"enum":["x","y"],"default":"x"}}}`
	judge(t, schema, func(schema string) []string {
		facts, err := Tool(tools.Info{Name: "t", Parameters: []byte(schema)})
		testenv.Must(t, err)
		return facts
	}, []change{
		{"a new argument with bounds", `"b":`, `"c":{"maximum":1,"required":["d"]},"b":`, false},
		{"a wider range", `2000000`, `10000000`, false},
		{"no lower bound", `"minimum":1,`, ``, false},
		{"another choice", `"y"`, `"y","z"`, false},
		{"another type", `"integer"`, `["string","integer"]`, false},
		{"no longer required", `["a"]`, `[]`, false},
		{"a renamed argument", `"b"`, `"c"`, true},
		{"newly required", `["a"]`, `["a","b"]`, true},
		{"a lower maximum", `2000000`, `300`, true},
		{"a higher minimum", `:1,`, `:2,`, true},
		{"a first bound", `"enum"`, `"maxLength":9,"enum"`, true},
		{"a choice less", `,"y"`, ``, true},
		{"a changed type", `"integer"`, `"string"`, true},
		{"a changed default", `:"x"`, `:"y"`, true},
	})
}

func TestWhatBreaksAGoProgram(t *testing.T) {
	const source = `package p; const C = 1; type S struct{ A int; b int }; type I interface{ M(a int) }; func (S) N() {}; func F(x ...string) {}`
	judge(t, source, func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		testenv.Must(t, err)
		checked, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		testenv.Must(t, err)
		return Package(checked)
	}, []change{
		{"a new field", "b int", "B int", false},
		{"a renamed parameter", "a int", "z int", false},
		{"a new interface", "const", "type J interface{ M() }; const", false},
		{"a changed constant", "= 1", "= 2", true},
		{"a changed field", "A int", "A uint", true},
		{"a method to implement", "M(a int)", "M(a int); O()", true},
		{"a method that needs a pointer", "(S)", "(*S)", true},
		{"no longer variadic", "...", "[]", true},
	})
}

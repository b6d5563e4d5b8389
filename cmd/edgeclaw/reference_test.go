package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

var update = flag.Bool("update", false, "write docs/tools.md")

const referenceHead = `# Tools

` + "`make docs`" + ` writes this page from the tools' declarations, and a test runs its examples in order.
The [policy](policy.md) judges each call by the classes that it needs. ` + "`edgeclaw doctor`" + ` says what a
tool that is switched off lacks.

A tool takes each of its other names' own arguments too, and gives the same result under every name.
` + "`rune@x-y` can be written `rune__x-y`." + ` Required arguments are **bold**. A [grant](policy.md#grants) needs an
entry of its own in the policy. Capitals such as ` + "`$ID`" + ` stand for a value from an earlier result.
`

func TestTheToolReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	declared := map[string]tools.Info{}
	for _, tool := range decode[[]tools.Info](t, []byte(newHost(t, "").run("tools", "--json"))) {
		declared[tool.Name] = tool
	}
	var index, body strings.Builder
	for _, chapter := range readExamples(t) {
		fmt.Fprintf(&body, "\n## %s\n\n%s\n", chapter.title, chapter.note)
		var links []string
		for _, name := range chapter.tools() {
			tool, known := declared[name]
			if !known {
				t.Fatalf("an example calls %s, which is no tool's own name, or is in another chapter", name)
			}
			delete(declared, name)
			links = append(links, fmt.Sprintf("[%s](#%[1]s)", name))
			describeTool(t, &body, tool, chapter.examples)
		}
		fmt.Fprintf(&index, "| %s | %s |\n", chapter.title, strings.Join(links, ", "))
	}
	for name := range declared {
		t.Errorf("%s has no example in %s", name, examplesFile)
	}
	const path = "../../docs/tools.md"
	page := referenceHead + "\n| Family | Tools |\n|---|---|\n" + index.String() + body.String()
	if *update {
		testenv.Must(t, os.WriteFile(path, []byte(page), 0o644))
	} else if string(testenv.Read(t, path)) != page {
		t.Error("docs/tools.md is out of date: run make docs")
	}
}

type argumentSchema struct {
	Type             any
	Description      string
	Enum             []any
	Default          json.RawMessage
	Minimum, Maximum json.Number
	Items            *argumentSchema
	Properties       json.RawMessage
	Required         []string
}

func describeTool(t *testing.T, page *strings.Builder, tool tools.Info, examples []example) {
	fmt.Fprintf(page, "\n### %s\n\n%s Classes: %s.", tool.Name, tool.Description, strings.ReplaceAll(risk(tool), ",", ", "))
	if len(tool.Aliases) > 0 {
		fmt.Fprintf(page, " Also `%s`.", strings.Join(tool.Aliases, "`, `"))
	}
	if rows := argumentRows(t, "", decode[argumentSchema](t, tool.Parameters), tool.Grants); rows != "" {
		fmt.Fprintf(page, "\n\n| Argument | Type | Notes |\n|---|---|---|\n%s", strings.TrimSpace(rows))
	}
	page.WriteString("\n\n```sh\n")
	for _, example := range examples {
		if example.tool == tool.Name && example.checkedOnly != "" {
			fmt.Fprintf(page, "# Checked and not run: %s\n", example.checkedOnly)
		}
		if example.tool == tool.Name {
			fmt.Fprintln(page, example.command)
		}
	}
	page.WriteString("```\n")
}

// argumentRows keeps the declaration's order, which a map would lose.
func argumentRows(t *testing.T, prefix string, object argumentSchema, grants []string) (rows string) {
	properties := json.NewDecoder(bytes.NewReader(object.Properties))
	for _, _ = properties.Token(); properties.More(); {
		key, err := properties.Token()
		var argument argumentSchema
		testenv.Must(t, cmp.Or(err, properties.Decode(&argument)))
		name := prefix + key.(string)
		shown := "`" + name + "`"
		if slices.Contains(object.Required, key.(string)) {
			shown = "**" + shown + "**"
		}
		notes := []string{argument.Description}
		if argument.Default != nil {
			notes = append(notes, "default `"+string(argument.Default)+"`")
		}
		if slices.Contains(grants, name) {
			notes = append(notes, "needs a grant")
		}
		note := strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`).Replace(strings.TrimPrefix(strings.Join(notes, "; "), "; "))
		rows += fmt.Sprintf("| %s | %s | %s |\n", shown, argument.kind(), note)
		rows += argumentRows(t, name+".", *cmp.Or(argument.Items, &argument), nil)
	}
	return rows
}

func (a argumentSchema) kind() string {
	words := func(list any) []string { return strings.Fields(strings.Trim(fmt.Sprint(list), "[]")) }
	switch {
	case a.Items != nil:
		return "list of " + a.Items.kind()
	case a.Enum != nil:
		return "`" + strings.Join(words(a.Enum), "`, `") + "`"
	case a.Type == nil:
		return "any"
	case a.Maximum != "":
		return fmt.Sprintf("%s, %s %s", a.Type, map[bool]string{true: "up to", false: string(a.Minimum) + " to"}[a.Minimum == ""], a.Maximum)
	}
	return strings.Join(words(a.Type), " or ")
}

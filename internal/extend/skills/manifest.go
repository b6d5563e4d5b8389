package skills

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/tomlfile"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultSeconds = 120
	maxSeconds     = 3600
	maxHTTPSeconds = 600
	headerKeys     = "name description version author tags metadata requires env os install"
)

// command is one of a SKILL.toml's [[tools]]. It has a script or a request.
type command struct {
	name, description string
	place             Problem
	parameters        parameters
	timeout           time.Duration
	// network is whether a script has it without being asked.
	network bool
	// risk has the classes that its author adds to those of its kind.
	risk []tools.Class

	script  *script
	request *request
}

// classes are those of the tool's kind, and then its own.
func (c *command) classes(ofKind ...tools.Class) []tools.Class {
	for _, class := range c.risk {
		if !slices.Contains(ofKind, class) {
			ofKind = append(ofKind, class)
		}
	}
	return ofKind
}

// parseManifest reads a SKILL.toml, and returns its prompts.
func (s *skill) parseManifest(file string, content []byte) (string, error) {
	var table map[string]any
	located, err := tomlfile.Decode(file, content, &table)
	if err != nil {
		return "", err
	}
	top := field{doc: &document{file: file, line: func(key string) int { return located.Faultf(key, "", "").Line }}, value: table}
	var prompts []string
	for _, header := range []field{top, top.at("skill")} {
		s.readHeader(header)
		for _, prompt := range header.at("prompts").list() {
			prompts = append(prompts, prompt.text())
		}
	}
	s.noteTypos(top, "skill tools prompts "+headerKeys)
	s.noteTypos(top.at("skill"), "prompts "+headerKeys)
	for _, entry := range top.at("tools").list() {
		s.readCommand(entry)
	}
	return strings.Join(prompts, "\n\n"), top.doc.fault
}

// noteTypos reports an unknown key that is nearly a known one. Others are some other product's.
func (s *skill) noteTypos(table field, known string) {
	for _, key := range slices.Sorted(maps.Keys(table.entries())) {
		if meant := names.Nearest(key, strings.Fields(known)); meant != "" && names.Fold(meant) != names.Fold(key) {
			s.ignore(table.child(key, nil), fmt.Sprintf("did you mean %q?", meant), "the unknown key %s is ignored", names.Quote(key))
		}
	}
}

func (s *skill) ignore(at field, fix, format string, args ...any) {
	note := at.place()
	note.Cause, note.Fix, note.Loaded = fmt.Sprintf(format, args...), fix, true
	s.ignored = append(s.ignored, note)
}

func (s *skill) readCommand(entry field) {
	required := func(keys ...string) string {
		text := strings.TrimSpace(entry.at(keys...).text())
		if text == "" {
			entry.at(keys...).fail("give each [[tools]] a name, a description, a kind and a command", "the tool has no %s", keys[0])
		}
		return text
	}
	c := &command{name: required("name"), place: entry.at("name").place()}
	kind := strings.ToLower(required("kind"))
	if !slices.Contains([]string{"shell", "script", "http"}, kind) {
		s.ignore(entry.at("kind"), `use "shell" or "http"`, "the tool %s is left out, because its kind is %s", names.Quote(c.name), names.Quote(kind))
		return
	}
	s.noteTypos(entry, "name description kind command url args timeout_secs timeout_seconds network method headers risk")
	c.description = plaintext.Fit(plaintext.OneLine(required("description")), maxDescription)
	longest := maxSeconds
	if kind == "http" {
		longest = maxHTTPSeconds
	}
	c.timeout = time.Duration(entry.at("timeout_secs", "timeout_seconds").number(defaultSeconds, 1, longest)) * time.Second
	c.network = entry.at("network").flag(false)
	for _, word := range entry.at("risk").words() {
		class := tools.Class(strings.ToLower(word))
		if c.risk = append(c.risk, class); !slices.Contains(tools.Classes(), class) {
			entry.at("risk").fail(fmt.Sprint("use some of ", tools.Classes()), "%s is not a risk class", names.Quote(word))
		}
	}
	template, declared := required("command", "url"), s.readParameters(entry.at("args"))
	if entry.doc.fault != nil {
		return
	}
	var err error
	if kind == "http" {
		c.request, c.parameters, err = compileRequest(template, readMethod(entry.at("method")), readHeaders(entry.at("headers")), declared)
	} else {
		c.script, c.parameters, err = compileTool(template, declared, s.dir)
	}
	if err != nil {
		entry.at("command", "url").fail(cmp.Or(tools.AsError(err).Hint, "correct it"), "%v", err)
	}
	s.commands = append(s.commands, c)
}

func readMethod(entry field) string {
	method := strings.ToUpper(strings.TrimSpace(entry.text()))
	if method != "" && !among(method, methods) {
		entry.fail("use one of "+methods, "the method cannot be %s", names.Quote(method))
	}
	return method
}

func readHeaders(entry field) map[string]string {
	table, headers := entry.entries(), map[string]string{}
	if table == nil && entry.value != nil {
		entry.fail(`write headers = { Name = "value" }`, "the headers must be a table")
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		headers[name] = entry.child(name, table[name]).text()
	}
	return headers
}

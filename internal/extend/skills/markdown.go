package skills

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	maxFrontMatter = 32 << 10
	// These bound front matter once its aliases are written out.
	maxValues, maxDepth = 5000, 20
)

// parseMarkdown reads a SKILL.md, and returns all of its text.
func (s *skill) parseMarkdown(file string, content []byte) (string, error) {
	content = plaintext.Clean(content)
	lines := strings.Split(string(content), "\n")
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") })
		return "", &Problem{File: file, Line: bad + 1, Cause: "it is not UTF-8 text, or holds a NUL character", Fix: "save it as plain text in UTF-8"}
	}
	start, end := frontMatter(lines)
	switch {
	case start < 0:
		return string(content), nil
	case end < 0:
		return "", &Problem{File: file, Line: start + 1, Cause: "the front matter has no end", Fix: "close it with a line of ---"}
	}
	// Blank lines keep the numbers of the rest.
	header, err := parseYAML(file, append(make([]string, start+1), lines[start+1:end]...))
	if err != nil {
		return "", err
	}
	s.readHeader(header)
	return string(content), header.doc.fault
}

// frontMatter finds the lines of the two fences. One that is not there is -1.
func frontMatter(lines []string) (start, end int) {
	start = slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if start < 0 || strings.TrimSpace(lines[start]) != "---" {
		return -1, -1
	}
	for i := start + 1; i < len(lines); i++ {
		if fence := strings.TrimRight(lines[i], " \t"); fence == "---" || fence == "..." {
			return start, i
		}
	}
	return start, -1
}

// firstProse is the first line after the front matter that is no heading.
func firstProse(text string) (heading string) {
	lines := strings.Split(text, "\n")
	_, end := frontMatter(lines)
	for _, line := range lines[end+1:] {
		switch line = strings.TrimSpace(line); {
		case strings.Trim(line, "-=") == "", strings.HasPrefix(line, "<!--"):
		case !strings.HasPrefix(line, "#"):
			return line
		case heading == "":
			heading = strings.TrimLeft(line, "# ")
		}
	}
	return heading
}

func parseYAML(file string, lines []string) (field, error) {
	text := strings.Join(lines, "\n")
	if len(text) > maxFrontMatter {
		return field{}, &Problem{File: file, Line: 1, Cause: "the front matter is larger than 32 KiB", Fix: "move its text below it"}
	}
	var root yaml.Node
	if yaml.Unmarshal([]byte(text+"\n"), &root) != nil {
		if err := yaml.Unmarshal([]byte(quoteProse(lines)), &root); err != nil {
			return field{}, yamlProblem(file, lines, err)
		}
	}
	r := yamlReader{lines: map[string]int{}, room: maxValues}
	header := field{doc: &document{file: file, line: r.line}}
	if len(root.Content) > 0 {
		header.value = r.read(header, root.Content[0], 0)
	}
	if header.value != nil && header.entries() == nil {
		header.fail("write lines such as name: my-skill", "the front matter is not a list of keys and values")
	}
	return header, header.doc.fault
}

// yamlProblem finds the line itself, as the first after which no start of the text
// parses. The library names the line before, or the one on which the block began.
func yamlProblem(file string, lines []string, err error) *Problem {
	const maxTries = 200
	line := len(lines)
	for line > max(1, len(lines)-maxTries) && yaml.Unmarshal([]byte(quoteProse(lines[:line-1])), new(yaml.Node)) != nil {
		line--
	}
	cause := regexp.MustCompile(`^yaml: (line \d+: )?`).ReplaceAllString(err.Error(), "")
	return &Problem{File: file, Line: line, Cause: "the front matter is not YAML: " + cause, Fix: "close each quote and bracket, and indent with spaces"}
}

// quoteProse mends what other products let pass, such as "description: Use when: asked".
func quoteProse(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		value = strings.TrimSpace(value)
		topLevel := value != "" && key != "" && !strings.ContainsAny(key, " \t#\"'{[")
		if topLevel && (key == "argument-hint" || !strings.ContainsAny(value[:1], `"'{[|>&`) && yaml.Unmarshal([]byte(line), new(yaml.Node)) != nil) {
			line = key + ": " + strconv.Quote(value)
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

// yamlReader keeps scalars as they are written, so that version 1.10 is not 1.1.
type yamlReader struct {
	lines map[string]int
	room  int
}

func (r *yamlReader) line(key string) int {
	for key != "" && r.lines[key] == 0 {
		key = key[:max(0, strings.LastIndexByte(key, '.'))]
	}
	return r.lines[key]
}

func (r *yamlReader) read(at field, node *yaml.Node, depth int) any {
	if r.lines[at.key] == 0 {
		r.lines[at.key] = node.Line
	}
	if r.room -= 1 + len(node.Value)/64 + len(at.key)/64; r.room < 0 || depth > maxDepth {
		at.fail("write it more simply", "the front matter has too many values, or nests them too deeply")
		return nil
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.read(at, node.Alias, depth+1)
	case yaml.SequenceNode:
		list := []any{}
		for i, item := range node.Content {
			list = append(list, r.read(at.child(strconv.Itoa(i), nil), item, depth+1))
		}
		return list
	case yaml.MappingNode:
		table := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			name := pair[0].Value
			entry := at.child(name, nil)
			r.lines[entry.key] = pair[0].Line
			if _, twice := table[name]; twice {
				entry.fail("keep one", "the key %s is there twice", names.Quote(name))
			}
			table[name] = r.read(entry, pair[1], depth+1)
		}
		return table
	}
	if node.Tag == "!!null" {
		return nil
	}
	return node.Value
}

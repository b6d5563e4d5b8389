package sketch

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// CompileFailed is the code for a sketch that does not build.
const CompileFailed tools.Code = "compile_failed"

const maxErrors, maxQuoted = 10, 300

// compileError is in the sketch unless it has a File.
type compileError struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Source  string `json:"source,omitempty"`
}

// explain picks the errors out of GCC's and the linker's output.
func explain(output, code string) error {
	pattern := regexp.MustCompile(`(?m)^(.+?):(\d+):(?:\d+:)? (?:(?:fatal )?error: (.*)|((?:undefined reference|multiple definition).*))$`)
	lines := strings.Split(code, "\n")
	var found []compileError
	for _, match := range pattern.FindAllStringSubmatch(output, maxErrors) {
		line, _ := strconv.Atoi(match[2])
		e := compileError{File: shorten(match[1]), Line: line, Message: shorten(match[3] + match[4])}
		if strings.HasSuffix(match[1], "sketch.ino") && 1 <= line && line <= len(lines) {
			e.File, e.Source = "", shorten(strings.TrimSpace(lines[line-1]))
		}
		found = append(found, e)
	}
	if found == nil {
		output = strings.TrimSpace(output)
		return tools.Errorf(CompileFailed, "the sketch did not build: %s", strings.ToValidUTF8(output[max(0, len(output)-4*maxQuoted):], "")).
			WithHint("it needs setup() and loop(), and must fit the board")
	}
	first, hint := found[0], "mend these lines and send the whole sketch again"
	if strings.Contains(first.Message, "No such file") {
		hint = "a library must be in ~/Arduino/libraries on this host"
	}
	return tools.Errorf(CompileFailed, "%s %d: %s", strings.TrimSpace(first.File+" line"), first.Line, first.Message).
		WithHint("%s", hint).WithDetails(map[string]any{"errors": found})
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxQuoted)], "") }

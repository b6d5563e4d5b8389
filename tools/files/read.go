package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxRaw is the largest file that is returned whole.
	maxRaw = 200_000
	// maxPage bounds numbered lines, with room for JSON's escapes under the gate's limit.
	maxPage = 100_000
	maxLine = 10_000
	// sample is how much of a file decides whether it is text.
	sample = 8 << 10
)

type readArgs struct {
	Path   string `json:"path" alias:"file_path"`
	Offset *int   `json:"offset,omitempty" min:"0" jsonschema:"first line, from 1"`
	Limit  int    `json:"limit,omitempty" min:"1" jsonschema:"how many lines"`
}

type readResult struct {
	Path       string `json:"path"`
	Content    string `json:"content"`
	TotalLines int    `json:"total_lines"`
	// NextOffset is the first line that was left for another call.
	NextOffset int `json:"next_offset,omitempty"`
	// Lossy warns that the file is not all UTF-8, so writing Content back would change it.
	Lossy bool `json:"lossy,omitempty"`
}

func readTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[readArgs]{
		Name:        "file_read",
		Description: "Read a text file. The path is relative to the workspace.",
		Risk:        []tools.Class{tools.Read},
		Aliases:     []tools.Alias{{Name: "fs_read", Adapt: keepRaw}, {Name: "rune@file-read"}},
		Adapt:       numberForFilePath,
	}, func(_ context.Context, args readArgs) (readResult, error) { return read(space, args) })
}

// numberForFilePath serves callers that say file_path, and expect numbered lines.
func numberForFilePath(args map[string]any) error {
	if spelling(args, "file_path") != "" && spelling(args, "offset") == "" {
		args["offset"] = 1
	}
	return nil
}

func keepRaw(args map[string]any) error {
	if spelling(args, "offset") != "" || spelling(args, "limit") != "" {
		return tools.Errorf(tools.InvalidArgs, "fs_read gives a whole file, and takes no offset or limit").
			WithHint("call file_read for some of its lines")
	}
	if key := spelling(args, "file_path"); key != "" && args["path"] == nil {
		args["path"] = args[key]
		delete(args, key)
	}
	return nil
}

// spelling returns the key under which the gate will find an argument, or "".
func spelling(args map[string]any, name string) string {
	for key, value := range args {
		if value != nil && names.Fold(key) == names.Fold(name) {
			return key
		}
	}
	return ""
}

func read(space *workspace.Workspace, args readArgs) (readResult, error) {
	data, err := space.ReadFile(args.Path, maxFile)
	if err != nil {
		return readResult{}, err
	}
	if err := checkText(args.Path, data); err != nil {
		return readResult{}, err
	}
	result := readResult{Path: args.Path, Lossy: !utf8.Valid(data)}
	text := bytes.TrimPrefix(data, []byte("\uFEFF"))
	for range bytes.Lines(text) {
		result.TotalLines++
	}
	switch {
	case args.Offset != nil || args.Limit > 0:
		first := max(1, *cmp.Or(args.Offset, new(1)))
		result.Content, result.NextOffset = numberLines(text, first, cmp.Or(args.Limit, result.TotalLines))
	case len(data) > maxRaw:
		return readResult{}, tools.Errorf(tools.TooLarge, "%s has %d bytes, and the limit for a whole file is %d", names.Quote(args.Path), len(data), maxRaw).
			WithHint(`read its %d lines in parts, with file_read's "offset" and "limit"`, result.TotalLines)
	default:
		result.Content = string(data)
	}
	return result, nil
}

// numberLines returns up to count lines from first on, and the number of the
// line after them, or 0 at the end of the text.
func numberLines(text []byte, first, count int) (_ string, next int) {
	var page strings.Builder
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number < first {
			continue
		}
		line = bytes.TrimRight(line, "\r\n")
		if number-first == count || page.Len()+min(len(line), maxLine) > maxPage {
			return page.String(), number
		}
		if len(line) <= maxLine {
			fmt.Fprintf(&page, "%d: %s\n", number, line)
			continue
		}
		cut := maxLine
		for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(line[cut]) {
			cut--
		}
		fmt.Fprintf(&page, "%d: %s [... %d bytes omitted ...]\n", number, line[:cut], len(line)-cut)
	}
	return page.String(), 0
}

// checkText lets a few stray bytes through, as a serial log or a Latin-1 file has.
func checkText(name string, data []byte) error {
	start := data[:min(len(data), sample)]
	hasNUL := bytes.IndexByte(start, 0) >= 0
	if hasNUL && (bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})) {
		return tools.Errorf(tools.Failed, "%s looks like UTF-16 text", names.Quote(name)).
			WithHint("save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8")
	}
	if stray := len(start) - len(bytes.ToValidUTF8(start, nil)); hasNUL || stray > len(start)/3 {
		return tools.Errorf(tools.Failed, "%s is a binary file of %d bytes, not text", names.Quote(name), len(data)).
			WithHint("to see its bytes, run od -A x -t x1z on it in the shell")
	}
	return nil
}

package files

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
)

const (
	// maxRaw is the largest file that is returned whole.
	maxRaw = 200_000
	// maxEscaped is what the gate passes unclipped, less room for the other fields.
	maxEscaped = 245_000
	maxPage    = 100_000
	maxLine    = 10_000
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
	reading := turn.New() // many callers must not each hold a large file
	return tools.New(tools.Spec[readArgs]{
		Name:        "file_read",
		Description: "Read a text file. The path is relative to the workspace.",
		Risk:        []tools.Class{tools.Read},
		Aliases:     []tools.Alias{{Name: "fs_read", Adapt: keepRaw}, {Name: "rune@file-read"}},
		Adapt:       numberForFilePath,
	}, func(ctx context.Context, args readArgs) (readResult, error) {
		if err := reading.Take(ctx); err != nil {
			return readResult{}, err
		}
		defer reading.Give()
		data, err := space.ReadFile(args.Path, maxFile)
		if err != nil {
			return readResult{}, err
		}
		defer collect(len(data))
		return read(data, args)
	})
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

func read(data []byte, args readArgs) (readResult, error) {
	size, lossy := len(data), !utf8.Valid(data)
	whole, form, err := decode(args.Path, data)
	if err != nil {
		return readResult{}, err
	}
	result := readResult{Path: args.Path, Lossy: lossy}
	text := strings.TrimPrefix(whole, bom)
	for range strings.Lines(text) {
		result.TotalLines++
	}
	const inParts = `read its %d lines in parts, with file_read's "offset" and "limit"`
	switch {
	case args.Offset != nil || args.Limit > 0:
		first := max(1, *cmp.Or(args.Offset, new(1)))
		result.Content, result.NextOffset = numberLines(text, first, cmp.Or(args.Limit, result.TotalLines))
	case size > maxRaw:
		return readResult{}, tools.Errorf(tools.TooLarge, "%s has %d bytes, and the limit for a whole file is %d", names.Quote(args.Path), size, maxRaw).
			WithHint(inParts, result.TotalLines)
	case len(jsontext.Of(whole)) > maxEscaped: // a clipped text would lose its middle if it were written back
		return readResult{}, tools.Errorf(tools.TooLarge, "%s takes more than %d bytes as JSON, which is the limit for a whole file", names.Quote(args.Path), maxEscaped).
			WithHint(inParts, result.TotalLines)
	case form.onlyCR:
		result.Content = strings.ReplaceAll(whole, "\n", "\r")
	default:
		result.Content = whole
	}
	return result, nil
}

// numberLines returns up to count lines from first on, and the number of the
// line after them, or 0 at the end of the text.
func numberLines(text string, first, count int) (_ string, next int) {
	var page strings.Builder
	number, escaped := 0, 0
	for line := range strings.Lines(text) {
		if number++; number < first {
			continue
		}
		line = fmt.Sprintf("%d: %s\n", number, shortened(strings.TrimRight(line, "\r\n")))
		if escaped += len(jsontext.Of(line)); number-first == count || page.Len()+len(line) > maxPage || escaped > maxEscaped {
			return page.String(), number
		}
		page.WriteString(line)
	}
	return page.String(), 0
}

func shortened(line string) string {
	if len(line) <= maxLine {
		return line
	}
	cut := maxLine
	for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(line[cut]) {
		cut--
	}
	return fmt.Sprintf("%s [... %d bytes omitted ...]", line[:cut], len(line)-cut)
}

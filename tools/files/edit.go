package files

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files/internal/nearest"
)

type editArgs struct {
	Path       string `json:"path" alias:"file_path"`
	OldString  string `json:"old_string" min:"1" max:"1000000" jsonschema:"exact text, without line numbers"`
	NewString  string `json:"new_string" max:"1000000"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

type editResult struct {
	Path         string `json:"path"`
	Replacements int    `json:"replacements"`
	// Line is where the first one starts.
	Line int `json:"line"`
}

func editTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[editArgs]{
		Name:        "file_edit",
		Description: "Replace exact text in a file of the workspace.",
		Risk:        []tools.Class{tools.Write, tools.Read}, // a failure shows the file's lines
	}, func(ctx context.Context, args editArgs) (result editResult, err error) {
		size := 0
		defer func() { collect(size) }()
		err = space.Change(ctx, func(batch *workspace.Batch) error {
			data, err := batch.Read(args.Path, maxFile)
			if err != nil {
				return err
			}
			data, err = rewrite(args.Path, data, func(text string) (edited string, err error) {
				edited, result, err = edit(text, args)
				return edited, err
			})
			if size = len(data); err != nil {
				return err
			}
			return batch.Write(args.Path, data)
		})
		return result, err
	})
}

// rewrite changes a file's text, and keeps the way that it is stored.
func rewrite(name string, data []byte, change func(string) (string, error)) ([]byte, error) {
	size := len(data)
	defer func() { collect(size) }()
	text, form, err := decode(name, data)
	if err != nil {
		return nil, err
	}
	collect(size)
	if text, err = change(text); err != nil {
		return nil, err
	}
	size = max(size, len(text))
	collect(size)
	if data, err = form.encode(name, text); err == nil && len(data) > maxFile {
		return nil, outgrows(name)
	}
	return data, err
}

func outgrows(name string) error {
	return tools.Errorf(tools.TooLarge, "%s would grow past the limit of %d bytes", names.Quote(name), maxFile).
		WithHint("split it into several files")
}

// edit searches the text as if it had LF line ends, and makes its changes in the text as it is.
func edit(text string, args editArgs) (string, editResult, error) {
	before, after := withLF(args.OldString), withLF(args.NewString)
	text, marked := strings.CutPrefix(text, bom)
	if marked {
		before, after = strings.TrimPrefix(before, bom), strings.TrimPrefix(after, bom)
	}
	first, err := checkMatches(text, before, after, args)
	if err != nil {
		return "", editResult{}, err
	}
	result := editResult{Path: args.Path, Line: lineAt(text, first)}
	var size int64
	for kept, put := range changes(text, before, after) {
		if size += int64(len(kept) + len(put)); size > maxText {
			return "", result, outgrows(args.Path)
		}
		result.Replacements++
	}
	result.Replacements-- // the last is only the rest of the text
	var out strings.Builder
	if out.Grow(len(bom) + int(size)); marked {
		out.WriteString(bom)
	}
	for kept, put := range changes(text, before, after) {
		out.WriteString(kept)
		out.WriteString(put)
	}
	return out.String(), result, nil
}

// changes yields, for each match, the text to keep before it and what to put next.
// Last comes the rest of the text.
func changes(text, before, after string) iter.Seq2[string, string] {
	// What the two share at either end is left alone, for a file with mixed line ends.
	head, tail := 0, 0
	for head < min(len(before), len(after)) && before[head] == after[head] {
		head++
	}
	for head+tail < min(len(before), len(after)) && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	insert := after[head : len(after)-tail]
	insertCRLF := strings.ReplaceAll(insert, "\n", "\r\n")
	return func(yield func(kept, put string) bool) {
		done, lastBreak, lineBreak := 0, strings.LastIndexByte(text, '\n'), -1
		for at := range matches(text, before, len(before)) {
			if at = skip(text, at, head); at > lastBreak {
				lineBreak = lastBreak
			} else if at > lineBreak {
				lineBreak = at + strings.IndexByte(text[at:], '\n')
			}
			put := insert
			if lineBreak > 0 && text[lineBreak-1] == '\r' {
				put = insertCRLF
			}
			if !yield(text[done:at], put) {
				return
			}
			done = skip(text, at, len(before)-head-tail)
		}
		yield(text[done:], "")
	}
}

func lineAt(text string, at int) int { return 1 + strings.Count(text[:at], "\n") }

// checkMatches returns where the first match is, if the edit can be made.
func checkMatches(text, before, after string, args editArgs) (first int, _ error) {
	if before == after || before == "" {
		return 0, tools.Errorf(tools.InvalidArgs, "old_string and new_string differ in nothing but line ends or a byte order mark, if at all").
			WithHint("give the new text in new_string; to change how a file is stored, use file_write")
	}
	var lines []string
	for at := range matches(text, before, 1) {
		if args.ReplaceAll {
			return at, nil
		}
		if len(lines) == 5 {
			lines = append(lines, "…")
			break
		}
		first, lines = at, append(lines, strconv.Itoa(lineAt(text, at)))
	}
	switch len(lines) {
	case 0:
		return 0, noMatch(args.Path, text, before)
	case 1:
		return first, nil
	}
	place := "line"
	if lines = slices.Compact(lines); len(lines) > 1 {
		place = "lines"
	}
	return 0, tools.Errorf(tools.Failed, "old_string is in %s more than once, at %s %s", names.Quote(args.Path), place, strings.Join(lines, ", ")).
		WithHint("add the text around the one you mean, or set replace_all")
}

func noMatch(name, text, before string) error {
	lines := strings.SplitN(strings.TrimSuffix(text, "\n"), "\n", nearest.MaxLines)
	wanted := strings.Split(strings.TrimSuffix(before, "\n"), "\n")
	err := tools.Errorf(tools.Failed, "old_string is not in %s", names.Quote(name)).
		WithHint("copy the text exactly, with its spaces and without line numbers")
	return nearest.Explain(err, name, lines, wanted, 0, func(line string, i int) bool {
		// The text may start and end within a line.
		switch open := i == len(wanted)-1 && !strings.HasSuffix(before, "\n"); {
		case i == 0 && open:
			return false
		case i == 0:
			return strings.HasSuffix(line, wanted[i])
		case open:
			return strings.HasPrefix(line, wanted[i])
		}
		return line == wanted[i]
	})
}

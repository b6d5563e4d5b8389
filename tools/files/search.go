package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files/internal/nearest"
)

const (
	maxMatches = 100
	// maxProgram and window bound the work on one line, which nothing interrupts.
	maxProgram = 3000
	window     = 16 << 10
)

type searchArgs struct {
	Pattern string `json:"pattern" min:"1" max:"1000" jsonschema:"a regular expression; (?i) ignores case"`
	Path    string `json:"path,omitempty" jsonschema:"a folder or a file"`
	Glob    string `json:"glob,omitempty" jsonschema:"such as *.c"`
}

type searchResult struct {
	Matches   []match `json:"matches"`
	Count     int     `json:"count"`
	Truncated bool    `json:"truncated,omitempty"`
	skipped
	BinaryFiles     int `json:"binary_files,omitempty"`
	UnreadableFiles int `json:"unreadable_files,omitempty"`
}

type match struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func searchTool(space *workspace.Workspace) *tools.Tool {
	return tools.New(tools.Spec[searchArgs]{
		Name:        "content_search",
		Description: "Find the lines that match a regular expression in the workspace's text files.",
		Risk:        []tools.Class{tools.Read},
	}, func(ctx context.Context, args searchArgs) (searchResult, error) {
		pattern, err := compile(args.Pattern)
		if err != nil {
			return searchResult{}, err
		}
		s := searcher{pattern: pattern, raw: bufio.NewReaderSize(nil, window), searchResult: searchResult{Matches: []match{}}}
		glob := cmp.Or(args.Glob, "*")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		err = space.Walk(ctx, workspace.Search{Under: args.Path, Pattern: glob, Skip: s.skipBuild}, func(file workspace.Found) bool {
			if s.searchFile(ctx, file) != nil {
				s.UnreadableFiles++
			}
			return !s.Truncated
		})
		sorting.SortStable(s.Matches, func(a, b match) int { return cmp.Compare(a.File, b.File) })
		s.Count = len(s.Matches)
		return s.searchResult, err
	})
}

func compile(pattern string) (*regexp.Regexp, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, tools.Errorf(tools.InvalidArgs, "%v", err).
			WithHint(`put \ before ( [ { * + ? to find them as they are; there is no look-around or back-reference`)
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > maxProgram {
		return nil, tools.Errorf(tools.TooLarge, "the pattern has more than %d steps once its repeats are written out", maxProgram).
			WithHint("use + or * in place of large counts")
	}
	return regexp.Compile(pattern)
}

type searcher struct {
	searchResult
	pattern *regexp.Regexp
	raw     *bufio.Reader
}

func (s *searcher) searchFile(ctx context.Context, found workspace.Found) error {
	file, err := found.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	lines := s.raw
	lines.Reset(file)
	start, _ := lines.Peek(sample) // an error comes again with the lines
	if isBinary(start) {
		s.BinaryFiles++
		return nil
	}
	if wide := wideEncoding(start); wide != utf8Text {
		lines = bufio.NewReaderSize(plaintext.UTF16Reader(lines, wide.order()), window)
		start, _ = lines.Peek(sample)
	}
	end := byte('\n')
	if bytes.IndexByte(start, '\n') < 0 && bytes.IndexByte(bytes.TrimSuffix(start, []byte("\r")), '\r') >= 0 {
		end = '\r'
	}
	if bytes.HasPrefix(start, []byte(bom)) {
		_, _ = lines.Discard(len(bom)) // they are in the buffer
	}
	for number := 1; err == nil && ctx.Err() == nil && !s.Truncated; number++ {
		var line []byte
		var text string
		var matched bool
		if line, err = lines.ReadSlice(end); errors.Is(err, bufio.ErrBufferFull) {
			text, matched, err = s.matchLong(ctx, line, lines, end)
		} else if len(line) > 0 {
			text, matched = s.match(bytes.TrimRight(line, "\r\n"))
		}
		if s.Truncated = matched && len(s.Matches) == maxMatches; matched && !s.Truncated {
			s.Matches = append(s.Matches, match{found.Path, number, text})
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *searcher) match(line []byte) (text string, ok bool) {
	if isEightBit(line) {
		line = []byte(plaintext.Windows1252.Decode(line))
	}
	if !s.pattern.Match(line) {
		return "", false
	}
	return nearest.Around(string(line), s.pattern.FindIndex(line)[0]), true
}

// matchLong runs the pattern along a line that is never in memory at once. Its
// text is the line's start, unless the match is within the first window.
func (s *searcher) matchLong(ctx context.Context, first []byte, lines *bufio.Reader, end byte) (text string, ok bool, _ error) {
	start := string(first)
	rest := &restOfLine{ctx: ctx, lines: lines, end: end}
	at := s.pattern.FindReaderIndex(bufio.NewReader(io.MultiReader(strings.NewReader(start), rest)))
	_, _ = io.Copy(io.Discard, rest) // it keeps its error
	if at == nil {
		return "", false, rest.err
	}
	if at[0] >= len(start) {
		at[0] = 0
	}
	return nearest.Around(start, at[0]), true, rest.err
}

// restOfLine reads up to a line's end, and leaves that out.
type restOfLine struct {
	ctx   context.Context
	lines *bufio.Reader
	end   byte
	piece []byte
	ended bool
	err   error
}

func (r *restOfLine) Read(into []byte) (int, error) {
	if len(r.piece) == 0 && !r.ended {
		r.piece, r.err = r.lines.ReadSlice(r.end)
		if r.ended = !errors.Is(r.err, bufio.ErrBufferFull); r.ended {
			r.piece = bytes.TrimRight(r.piece, "\r\n")
		} else if r.err = nil; bytes.HasSuffix(r.piece, []byte("\r")) && r.lines.UnreadByte() == nil {
			r.piece = r.piece[:len(r.piece)-1] // it may be half of a CRLF
		}
	}
	if len(r.piece) == 0 || r.ctx.Err() != nil {
		return 0, io.EOF
	}
	count := copy(into, r.piece)
	r.piece = r.piece[count:]
	return count, nil
}

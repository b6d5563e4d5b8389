package git

import (
	"context"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxLine is how much of a changed line is shown.
const maxLine = 1000

type diff struct {
	FileCount int        `json:"file_count"`
	Files     []diffFile `json:"files"`
	Hunks     []hunk     `json:"hunks"`
	Truncated bool       `json:"truncated,omitempty"`

	// The files are still listed and counted when there is no room for more lines.
	fileSize, hunkSize budget
	file               *diffFile // the one being read
	inHunk             bool
}

type diffFile struct {
	entry
	Added   int  `json:"added"`
	Deleted int  `json:"deleted"`
	Binary  bool `json:"binary,omitempty"`
}

type hunk struct {
	File   string `json:"file"`
	Header string `json:"header"`
	Lines  []line `json:"lines"`
}

type line struct {
	Text      string `json:"text"`
	Type      string `json:"type"`
	NoNewline bool   `json:"no_newline,omitempty"`
}

func (r *repository) diff(ctx context.Context, args arguments) (*diff, error) {
	// A file in conflict is compared with our side, which shows the markers as added lines.
	against := "--ours"
	if args.Cached {
		against = "--cached"
	}
	d := &diff{Files: []diffFile{}, Hunks: []hunk{}}
	stopped, err := r.scan(ctx, '\n', d.take, append([]string{"diff", against, "--no-prefix", "--ignore-submodules=dirty", "--"}, args.paths()...)...)
	d.Truncated = d.Truncated || stopped
	return d, err
}

// take reads one line of a patch.
func (d *diff) take(text string) bool {
	both, isFile := strings.CutPrefix(text, "diff --git ")
	unmerged, isConflict := strings.CutPrefix(text, "* Unmerged path ")
	switch {
	case isFile:
		// The two names are the same, unless "rename to" follows.
		d.begin(unquote(both[:len(both)/2]), "modified")
	case isConflict:
		d.begin(shown(unmerged), "conflicted")
	case d.file != nil && strings.HasPrefix(text, "@@ "):
		d.inHunk = true
		if text = plaintext.Shorten(text, maxLine); d.room(35, d.file.Path, text) {
			d.Hunks = append(d.Hunks, hunk{File: d.file.Path, Header: text, Lines: []line{}})
		}
	case d.inHunk && text != "":
		d.line(text)
	case d.file != nil:
		d.file.header(text)
	}
	return true
}

func (d *diff) begin(path, status string) {
	d.inHunk = false
	// A conflict and a change of type each come in two parts.
	if d.file != nil && d.file.Path == path {
		if d.file.Status == "deleted" {
			d.file.Status = "type changed"
		}
		return
	}
	d.FileCount++
	d.file = &diffFile{entry: entry{Path: path, Status: status}}
	if !d.fileSize.fits(120, path, path) {
		d.Truncated = true
		return
	}
	d.Files = append(d.Files, *d.file)
	d.file = &d.Files[len(d.Files)-1]
}

func (f *diffFile) header(text string) {
	if name, found := strings.CutPrefix(text, "rename from "); found {
		f.Status, f.From = "renamed", unquote(name)
	} else if name, found := strings.CutPrefix(text, "rename to "); found {
		f.Path = unquote(name)
	}
	switch {
	case strings.HasPrefix(text, "Binary files "):
		f.Binary = true
	case f.Status == "modified" && strings.HasPrefix(text, "new file "):
		f.Status = "added"
	case f.Status == "modified" && strings.HasPrefix(text, "deleted file "):
		f.Status = "deleted"
	}
}

func (d *diff) line(text string) {
	kind := "context"
	switch text[0] {
	case '+':
		kind = "add"
		d.file.Added++
	case '-':
		kind = "delete"
		d.file.Deleted++
	}
	content := plaintext.Shorten(text[1:], maxLine)
	if !d.room(30, content) {
		return
	}
	d.Truncated = d.Truncated || content != text[1:]
	if last := &d.Hunks[len(d.Hunks)-1]; text[0] != '\\' {
		last.Lines = append(last.Lines, line{Text: content, Type: kind})
	} else if len(last.Lines) > 0 {
		last.Lines[len(last.Lines)-1].NoNewline = true
	}
}

func (d *diff) room(overhead int, texts ...string) bool {
	fits := d.hunkSize.fits(overhead, texts...)
	d.Truncated = d.Truncated || !fits
	return fits
}

// unquote reads a name that git may have written as a C string.
func unquote(name string) string {
	if raw, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		name = raw
	}
	return shown(name)
}

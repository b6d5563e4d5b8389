package pdf

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

const (
	popplerTime = time.Minute
	// confine bounds a program's memory to 384 MiB where the system allows, and leaves no core dump.
	confine = `ulimit -c 0; ulimit -d 393216 2>/dev/null; exec "$@"`
)

// engine chooses a back end, and runs poppler.
type engine struct {
	backend string
	box     *sandbox.Sandbox
}

func (e *engine) choice() string {
	if e.backend == builtin || sandbox.Find("pdftotext") == "" {
		return builtin
	}
	return poppler
}

func (e *engine) available() error {
	if e.backend == poppler && e.choice() != poppler {
		return tools.Errorf(tools.Unavailable, "the PDF back end is poppler, and pdftotext is not installed").
			WithHint(`install poppler-utils, or set [pdf] backend = "auto"`)
	}
	return nil
}

// run gives the file to a program as its input. So the program reads the very
// file that was checked, wherever that is, and no name can become an option.
func (d *document) run(ctx context.Context, limit int, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, popplerTime)
	defer cancel()
	stdout, stderr := &excerpt.Buffer{Head: limit, Limit: int64(limit), Flooded: cancel}, &excerpt.Buffer{Head: 200}
	ended, err := d.box.Run(ctx, sandbox.Command{
		Args: append([]string{"/bin/sh", "-c", confine, "sh"}, args...), Input: d.input(), ReadOnly: true, Stdout: stdout, Stderr: stderr,
	})
	switch {
	case stdout.Truncated():
		return "", d.popplerFailed("it printed too much")
	case ctx.Err() != nil:
		return "", d.popplerFailed("it took more than a minute")
	case err != nil:
		return "", err
	case ended.ExitCode != 0:
		complaint, _, _ := strings.Cut(stderr.String(), "\n")
		return "", d.popplerFailed("exit code " + strconv.Itoa(ended.ExitCode) + ", " + names.Quote(complaint))
	}
	return stdout.String(), nil
}

func (d *document) popplerFailed(why string) error {
	return tools.Errorf(tools.Failed, "poppler failed on %s: %s", names.Quote(d.name), why).
		WithHint(`with [pdf] backend = "auto" the built-in reader takes over`)
}

// readWithPoppler asks for the order of drawing, which keeps a table's rows together.
func (d *document) readWithPoppler(ctx context.Context, first, count int) ([]string, error) {
	output, err := d.run(ctx, count*pagetext.MaxText, "pdftotext", "-raw", "-enc", "UTF-8", "-f", strconv.Itoa(first), "-l", strconv.Itoa(first+count-1), "-", "-")
	if err != nil {
		return nil, err
	}
	if strings.Count(output, "\f") != count {
		return nil, d.popplerFailed("it counts the pages differently")
	}
	return strings.Split(output, "\f")[:count], nil
}

// rejoin mends the words that pdftotext breaks after a superscript, as in I²C.
// They are those that the built-in reader's text has only whole.
func rejoin(text, own string) string {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(own) {
		words[word] = true
	}
	var mended strings.Builder
	for {
		line, rest, more := strings.Cut(text, "\n")
		if mended.WriteString(line); !more {
			return mended.String()
		}
		end, start := line[strings.LastIndexByte(line, ' ')+1:], rest
		if space := strings.IndexAny(rest, " \n"); space >= 0 {
			start = rest[:space]
		}
		if text = rest; words[end] || !words[end+start] {
			mended.WriteByte('\n')
		}
	}
}

// countWithPoppler returns 0 if it cannot.
func (d *document) countWithPoppler(ctx context.Context) (count int) {
	output, _ := d.run(ctx, 64<<10, "pdfinfo", "-")
	for line := range strings.Lines(output) {
		if number, ok := strings.CutPrefix(line, "Pages:"); ok {
			count, _ = strconv.Atoi(strings.TrimSpace(number))
		}
	}
	if count > cos.MaxPages {
		return 0
	}
	return count
}

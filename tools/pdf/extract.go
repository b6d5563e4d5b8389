package pdf

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

const (
	maxBytes, maxWholeBytes  = 20 << 20, 50 << 20
	defaultPages             = 10
	defaultChars, wholeChars = 12000, 50000
	maxChars                 = 50000
	// patience is how long a call goes on to further pages, so that a slow host gets
	// some of them before the call's own limit.
	patience = 30 * time.Second
)

type extractArguments struct {
	Path     string `json:"path" alias:"file_path,file"`
	Pages    string `json:"pages,omitempty" alias:"page" max:"1000" jsonschema:"such as 3 or 2,4-6"`
	MaxPages int    `json:"max_pages,omitempty" min:"1" max:"50" jsonschema:"default 10"`
	MaxChars int    `json:"max_chars,omitempty" min:"1" max:"200000" jsonschema:"default 12000, at most 50000 unless whole"`
	Whole    bool   `json:"whole,omitempty" jsonschema:"no page limit, 50000 characters by default"`
}

// adaptWhole gives pdf_read its own defaults and limits.
func adaptWhole(args map[string]any) error {
	if args["whole"] == nil {
		args["whole"] = true
	}
	return nil
}

type extract struct {
	Path           string  `json:"path"`
	Text           string  `json:"text"`
	Truncated      bool    `json:"truncated"`
	Bytes          int64   `json:"bytes"`
	PagesTotal     int     `json:"pages_total"`
	Pages          *string `json:"pages"`
	PagesExtracted int     `json:"pages_extracted"`
	// NextPages selects what was left out, from the page that was cut.
	NextPages    string `json:"next_pages,omitempty"`
	ScannedPages string `json:"scanned_pages,omitempty"`
	Encrypted    bool   `json:"encrypted,omitempty"`
	Backend      string `json:"backend"`
	Note         string `json:"note,omitempty"`
}

type extractor struct {
	engine *engine
	space  *workspace.Workspace
	turn   turn.Turn
}

func (e *extractor) extract(ctx context.Context, args extractArguments) (extract, error) {
	limit, pages, chars := int64(maxBytes), defaultPages, defaultChars
	if args.Whole {
		limit, pages, chars = maxWholeBytes, 0, wholeChars
	} else if args.MaxChars > maxChars {
		return extract{}, tools.Errorf(tools.InvalidArgs, `argument "max_chars" must be at most %d, got %d`, maxChars, args.MaxChars).
			WithHint("read a few pages at a time, or call pdf_read, which gives up to 200000")
	}
	file, size, err := e.space.Open(args.Path)
	if err != nil {
		return extract{}, err
	}
	defer file.Close()
	if err := e.turn.Take(ctx); err != nil {
		return extract{}, err
	}
	defer e.turn.Give()
	d, err := e.engine.open(ctx, args.Path, file, size, limit)
	if err != nil {
		return extract{}, err
	}
	return d.extract(ctx, args.Pages, cmp.Or(args.MaxPages, pages, d.total), cmp.Or(args.MaxChars, chars), time.Now().Add(patience))
}

func (d *document) extract(ctx context.Context, selector string, pages, chars int, until time.Time) (extract, error) {
	result := extract{Path: d.name, Bytes: d.size, PagesTotal: d.total}
	var begun, late bool
	seen, fault := result.fill(selector, pages, chars, func(first, last, enough int) ([]pagetext.Page, error) {
		if late = begun && time.Now().After(until); late {
			return nil, nil
		}
		begun = true
		tools.Report(ctx, tools.Progress{Stage: "read", Done: first - 1, Total: d.total})
		return d.read(ctx, first, last, enough)
	})
	if fault != nil && (seen.WithText == 0 || ctx.Err() != nil) {
		return extract{}, fault
	}
	if err := seen.failure(d.name); err != nil {
		if result.PagesExtracted < d.total {
			err = fmt.Errorf("%w (%d of its %d pages were read)", err, result.PagesExtracted, d.total)
		}
		return extract{}, err
	}
	seen.Repaired = d.repaired()
	notes := seen.notes()
	if result.Note != "" {
		notes = append(notes, result.Note)
	}
	if late {
		notes = append(notes, "time ran out: ask for next_pages")
	}
	for _, err := range []error{fault, d.fallback} {
		if err != nil {
			notes = append(notes, err.Error())
		}
	}
	result.Encrypted, result.Backend, result.Note = d.parsed != nil && d.parsed.Encrypted(), d.used, join(notes)
	return result, nil
}

// fill reads the selected pages until it reaches a limit or a fault.
func (e *extract) fill(selector string, pages, room int, read func(first, last, enough int) ([]pagetext.Page, error)) (seen survey, err error) {
	wanted, err := selectPages(selector, e.PagesTotal)
	if err != nil {
		return seen, err
	}
	if selector != "" {
		e.Pages = &selector
	}
	var (
		text  strings.Builder
		scans []int
		batch []pagetext.Page
	)
	for len(wanted) > 0 && seen.Pages < pages && room > 0 {
		if len(batch) == 0 && err == nil {
			batch, err = read(wanted[0], wanted[0]+min(runLength(wanted), pages-seen.Pages, batchPages)-1, room)
		}
		if len(batch) == 0 {
			break
		}
		page, heading := batch[0], ""
		if page.Text != "" && seen.Pages > 0 {
			heading = fmt.Sprintf("\n\n[page %d]\n", wanted[0])
		}
		if room -= len(heading); room <= 0 {
			break
		}
		if seen.add(page); isScan(page) {
			scans = append(scans, wanted[0])
		}
		text.WriteString(heading + firstChars(page.Text, room))
		if room -= utf8.RuneCountInString(page.Text); room >= 0 {
			wanted, batch = wanted[1:], batch[1:]
		} else if seen.Pages == 1 { // asking for next_pages would get no further
			e.Note = fmt.Sprintf("page %d alone has %d characters: raise max_chars to read all of it", wanted[0], utf8.RuneCountInString(page.Text))
		}
	}
	e.Text, e.PagesExtracted, e.ScannedPages = strings.TrimLeft(text.String(), "\n"), seen.Pages, selectorOf(scans)
	e.Truncated, e.NextPages = len(wanted) > 0, selectorOf(wanted)
	return seen, err
}

func firstChars(text string, count int) string {
	for offset := range text {
		if count--; count < 0 {
			return text[:offset]
		}
	}
	return text
}

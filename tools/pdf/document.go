package pdf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

// The codes of files that cannot be read, beside [tools.TooLarge].
const (
	codeBroken    tools.Code = "bad_pdf"
	codeEncrypted tools.Code = "encrypted"
	codeScanned   tools.Code = "scanned"
)

const (
	// batchPages is how many pages are read, and cached, at a time.
	batchPages = 50
	// maxWork is what they, or all the pages of one call, may unpack to together.
	maxWork = 128 << 20
	// scantText is as much text as a page of pictures may have, in a page number. One
	// that they cover may have stampText, which scanners and download sites add.
	scantText, stampText = 12, 100
)

// document is an open PDF. The built-in reader goes over each page first, even
// for poppler: it finds scans, damage and pages that explode, on which pdftotext
// is silent or slow.
type document struct {
	*engine
	name  string
	file  *os.File
	size  int64
	total int
	// parsed and reader are nil if only poppler can open it.
	parsed *cos.File
	reader *pagetext.Reader
	// used is the back end that gives its text, and fallback why that is not poppler after all.
	used     string
	fallback error
	// work is what the pages read so far unpacked to.
	work int64
}

func (e *engine) open(ctx context.Context, name string, file *os.File, size, limit int64) (*document, error) {
	if size > limit {
		return nil, tools.Errorf(tools.TooLarge, "%s has %d bytes, and the limit is %d MiB", names.Quote(name), size, limit>>20).
			WithHint("pdf_read takes %d MiB and the datasheet tools %d; qpdf --split-pages=200 divides a file", maxWholeBytes>>20, maxDatasheetBytes>>20)
	}
	d := &document{engine: e, name: name, file: file, size: size, used: e.choice()}
	parsed, err := cos.Open(ctx, file, size)
	if err == nil {
		d.parsed, d.reader, d.total = parsed, pagetext.New(parsed), len(parsed.Pages)
		return d, nil
	}
	if errors.Is(err, cos.ErrDamaged) && d.used == poppler {
		if d.total = d.countWithPoppler(ctx); d.total > 0 {
			return d, nil
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, explain(names.Quote(name), err)
}

// explain gives the reader's error about a file or page its code and its fix.
func explain(subject string, err error) error {
	switch message := subject + " is " + err.Error(); {
	case errors.Is(err, cos.ErrNotPDF):
		return tools.Errorf(codeBroken, "%s", message).WithHint("a failed download often saves a web page or nothing: fetch it again")
	case errors.Is(err, cos.ErrDamaged):
		return tools.Errorf(codeBroken, "%s", message).WithHint("it may have been cut short: fetch or copy it again")
	case errors.Is(err, cos.ErrEncrypted):
		return tools.Errorf(codeEncrypted, "%s", message).WithHint("save an open copy, as with qpdf --decrypt --password=… in.pdf out.pdf")
	case errors.Is(err, cos.ErrLimit):
		return tools.Errorf(tools.TooLarge, "%s", message).WithHint("if the file is sound, read other or fewer pages, or print it to a new PDF")
	}
	return fmt.Errorf("cannot read %s: %w", subject, err)
}

func (d *document) repaired() bool { return d.parsed == nil || d.parsed.Repaired }

func (d *document) input() io.Reader { return io.NewSectionReader(d.file, 0, d.size) }

// read returns the pages from first to last, or as many as make enough bytes of
// text. With an error it returns those before the fault.
func (d *document) read(ctx context.Context, first, last, enough int) (pages []pagetext.Page, fault error) {
	for number := first; number <= last && enough > 0; number++ {
		var page pagetext.Page
		if d.reader != nil {
			page, fault = d.reader.Page(ctx, number)
		}
		if d.work += page.Work; fault == nil && d.work > maxWork {
			fault = fmt.Errorf("%w: with the pages before it, it unpacks to more than %d MiB", cos.ErrLimit, maxWork>>20)
		}
		if fault != nil {
			fault = explain(fmt.Sprintf("page %d of %s", number, names.Quote(d.name)), fault)
			break
		}
		page.Text = pagetext.Tidy(page.Text)
		pages, enough = append(pages, page), enough-len(page.Text)
	}
	if d.used != poppler || len(pages) == 0 {
		return pages, fault
	}
	texts, err := d.readWithPoppler(ctx, first, len(pages))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && (d.backend == poppler || d.reader == nil):
		return nil, err
	case err != nil:
		d.used, d.fallback = builtin, err
	}
	for i, text := range texts {
		pages[i].Text = rejoin(pagetext.Tidy(text), pages[i].Text)
	}
	return pages, fault
}

func isScan(page pagetext.Page) bool {
	return page.Unmapped == 0 && (page.Pictures && len(page.Text) <= scantText || page.Covered && len(page.Text) <= stampText)
}

// survey adds up what was wrong with some pages.
type survey struct {
	Pages, WithText, Scanned, Damaged, Unmapped int
	Repaired                                    bool
}

func (s *survey) add(page pagetext.Page) {
	count := func(counter *int, holds bool) {
		if holds {
			*counter++
		}
	}
	s.Pages++
	count(&s.WithText, page.Text != "")
	count(&s.Scanned, isScan(page))
	count(&s.Damaged, page.Damaged)
	count(&s.Unmapped, page.Unmapped > 0 && page.Unmapped*4 > len(page.Text))
}

// failure says why the pages gave no text, unless they gave some or are blank.
func (s *survey) failure(name string) error {
	switch {
	case s.WithText > 0:
		return nil
	case s.Damaged > 0:
		return explain(names.Quote(name), fmt.Errorf("%w: its pages' content is missing or corrupt", cos.ErrDamaged))
	case s.Scanned > 0:
		return tools.Errorf(codeScanned, "%s is scanned: the pages read have pictures and no text", names.Quote(name)).
			WithHint("add text with OCR, as with ocrmypdf in.pdf out.pdf, or get the publisher's own PDF")
	}
	return nil
}

// notes say what the text lacks.
func (s *survey) notes() (notes []string) {
	note := func(count int, what string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%s (%d of the %d pages read)", what, count, s.Pages))
		}
	}
	note(s.Scanned, "scanned or only pictures, which need OCR")
	note(s.Damaged, "damaged, so text may be missing")
	note(s.Unmapped, "in fonts that do not name their characters, so text may be missing or wrong")
	if s.WithText == 0 && len(notes) == 0 {
		note(s.Pages, "no text: blank, or lettered with drawn outlines")
	}
	if s.Repaired {
		notes = append(notes, "the file's index is damaged, so pages may be missing")
	}
	return notes
}

func join(notes []string) string { return strings.Join(notes, "; ") }

package pdf

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/relevance"
)

// maxListed bounds each list of files in a result.
const maxListed = 20

type searchArguments struct {
	Query   string  `json:"query" alias:"q,register,pin" min:"1" max:"200" jsonschema:"such as TCCR1A, PA5 or watchdog timeout"`
	File    string  `json:"file,omitempty" alias:"path" max:"1024" jsonschema:"only files with this in their name"`
	Limit   int     `json:"limit,omitempty" alias:"max_results" default:"5" min:"1" max:"50"`
	Timeout float64 `json:"timeout_seconds,omitempty" default:"45" min:"0.001" max:"600"`
}

type hit struct {
	File    string `json:"file"`
	Page    int    `json:"page"`
	Snippet string `json:"snippet"`
	score   float64
}

type problem struct {
	File   string     `json:"file"`
	Code   tools.Code `json:"code,omitempty"`
	Reason string     `json:"reason"`
	Hint   string     `json:"hint,omitempty"`
}

type findings struct {
	Query   string `json:"query"`
	Results []hit  `json:"results"`
	// Matches counts the pages that match, of which Results are the best.
	Matches       int `json:"matches"`
	Files         int `json:"files"`
	PagesSearched int `json:"pages_searched"`
	// Complete is false if time ran out before the Pending files were read to their ends.
	Complete   bool      `json:"complete"`
	Pending    []string  `json:"pending,omitempty"`
	Unreadable []problem `json:"unreadable,omitempty"`
	// Partial files were searched, but lack some of their text.
	Partial []problem `json:"partial,omitempty"`
	Backend string    `json:"backend"`
	Note    string    `json:"note,omitempty"`
}

// search is one call.
type search struct {
	*shelf
	findings
	query    relevance.Query
	limit    int
	deadline time.Time
	// advanced is set once a batch has been read, so that even the shortest search gets further.
	advanced           bool
	uncached, fallback error
}

func (s *shelf) search(ctx context.Context, args searchArguments) (findings, error) {
	call := &search{
		shelf: s, limit: args.Limit, deadline: time.Now().Add(time.Duration(args.Timeout * float64(time.Second))),
		findings: findings{Query: args.Query, Results: []hit{}, Backend: s.engine.choice()},
	}
	var err error
	if call.query, err = relevance.Parse(args.Query); err != nil {
		return findings{}, tools.Errorf(tools.InvalidArgs, "%v", err).WithHint("give a name or a few words, such as TCCR1A or PA5 alternate function")
	}
	all, more, err := s.list(ctx)
	if err != nil {
		return findings{}, err
	}
	files, err := pick(all, args.File)
	if err != nil {
		return findings{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, max(time.Until(call.deadline), time.Second))
	defer cancel()
	if s.searching.Take(waiting) != nil {
		return findings{}, cmp.Or(ctx.Err(), error(tools.Errorf(tools.Busy, "another search is still reading the datasheets").WithHint("search again in a minute")))
	}
	defer s.searching.Give()
	s.cache.sweep(s.liveKeys(all, call.Backend))
	for _, name := range files {
		seen, err := call.searchFile(ctx, name)
		if ctx.Err() != nil {
			return findings{}, ctx.Err()
		}
		call.account(name, seen, err)
	}
	call.Files, call.Complete = len(files), len(call.Pending) == 0
	call.conclude(more)
	return call.findings, nil
}

func (s *shelf) liveKeys(files []string, backend string) map[string]bool {
	live := map[string]bool{}
	for _, name := range files {
		if file, size, err := s.space.Open(name); err == nil {
			key, _ := cacheKey(file, size, backend)
			live[key] = true
			file.Close()
		}
	}
	return live
}

func (s *search) searchFile(ctx context.Context, name string) (seen survey, err error) {
	rate := func(first int, pages []pagetext.Page) {
		for i, page := range pages {
			if ctx.Err() == nil {
				seen.add(page)
				s.rate(name, first+i, page.Text)
			}
		}
	}
	if !isPDF(name) {
		pages, _, err := s.textPages(name)
		rate(1, pages)
		return seen, err
	}
	file, size, err := s.space.Open(name)
	if err != nil {
		return seen, err
	}
	defer file.Close()
	key, err := cacheKey(file, size, s.Backend)
	if err != nil {
		return seen, err
	}
	open := sync.OnceValues(func() (*document, error) { return s.engine.open(ctx, name, file, size, maxDatasheetBytes) })
	var skipped error
	for first, total := 1, 1; first <= total && ctx.Err() == nil; first += batchPages {
		b := s.cache.load(key, first)
		if b == nil && s.advanced && time.Now().After(s.deadline) {
			s.Pending = append(s.Pending, name)
			break
		}
		if b == nil {
			if b, err = s.readBatch(ctx, open, first); err != nil {
				return seen, err
			}
			s.advanced, s.uncached = true, cmp.Or(s.cache.store(key, first, b), s.uncached)
		}
		total, seen.Repaired = b.Total, seen.Repaired || b.Repaired
		if rate(first, b.Pages); b.Fault != nil {
			return seen, b.Fault
		}
		if skipped == nil && b.Skipped != nil {
			skipped = b.Skipped
		}
	}
	return seen, skipped
}

// readBatch puts a fault of the file in the batch, to be remembered. It returns
// any other, which may be gone next time.
func (s *search) readBatch(ctx context.Context, open func() (*document, error), first int) (*batch, error) {
	b := &batch{}
	d, err := open()
	if err == nil {
		tools.Report(ctx, tools.Progress{Stage: "read", Done: first - 1, Total: d.total, Note: d.name})
		err = b.fill(ctx, d, first, min(first+batchPages-1, d.total))
		b.Total, b.Repaired, s.fallback = d.total, d.repaired(), cmp.Or(s.fallback, d.fallback)
	}
	if err == nil {
		return b, nil
	}
	if b.Fault = tools.AsError(err); !slices.Contains([]tools.Code{codeBroken, codeEncrypted, tools.TooLarge}, b.Fault.Code) {
		return nil, err
	}
	return b, nil
}

// fill leaves a page blank that is beyond a limit by itself, so that one huge drawing
// does not hide the rest of a manual.
func (b *batch) fill(ctx context.Context, d *document, first, last int) error {
	for d.work = 0; first+len(b.Pages) <= last; {
		pages, err := d.read(ctx, first+len(b.Pages), last, math.MaxInt)
		if b.Pages = append(b.Pages, pages...); err == nil || tools.AsError(err).Code != tools.TooLarge || d.work > maxWork {
			return err
		}
		b.Pages, b.Skipped = append(b.Pages, pagetext.Page{}), cmp.Or(b.Skipped, tools.AsError(err))
	}
	return nil
}

func (s *search) rate(name string, page int, text string) {
	s.PagesSearched++
	score, snippet := s.query.Rate(text)
	if score == 0 {
		return
	}
	s.Matches++
	place := len(s.Results)
	for place > 0 && s.Results[place-1].score < score {
		place--
	}
	s.Results = slices.Insert(s.Results, place, hit{name, page, snippet, score})
	s.Results = s.Results[:min(len(s.Results), s.limit)]
}

// account lists a file that could not be searched in full.
func (s *search) account(name string, seen survey, err error) {
	list := &s.Partial
	if seen.WithText == 0 {
		if slices.Contains(s.Pending, name) {
			return
		}
		list, err = &s.Unreadable, cmp.Or(err, seen.failure(name))
	}
	if err != nil {
		fault := tools.AsError(err)
		*list = append(*list, problem{name, fault.Code, fault.Message, fault.Hint})
	} else if notes := seen.notes(); len(notes) > 0 {
		*list = append(*list, problem{File: name, Reason: join(notes)})
	}
}

func (s *search) conclude(more bool) {
	var notes []string
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(s.Matches > 0, "datasheet_read gives a page's text")
	note(!s.Complete && s.uncached == nil, "time ran out before the pending files were read, so better pages may be missing: progress is kept, so search again")
	note(!s.Complete && s.uncached != nil, `time ran out before the pending files were read: give "file", or raise "timeout_seconds"`)
	note(s.uncached != nil, "not all text could be kept for the next search: %v", s.uncached)
	note(s.fallback != nil, "the built-in reader took over, as %v", s.fallback)
	note(more, "only %d of the folder's files are searched", maxDatasheets)
	note(max(len(s.Pending), len(s.Unreadable), len(s.Partial)) > maxListed, "%d files are pending, %d unreadable and %d partial, and at most %d of each are listed",
		len(s.Pending), len(s.Unreadable), len(s.Partial), maxListed)
	s.Pending, s.Unreadable, s.Partial, s.Note = listed(s.Pending), listed(s.Unreadable), listed(s.Partial), join(notes)
}

func listed[T any](all []T) []T { return all[:min(len(all), maxListed)] }

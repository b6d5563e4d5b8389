package pdf

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

const (
	maxDatasheets     = 1000
	maxDatasheetBytes = 128 << 20
	maxTextBytes      = 8 << 20
	// textPageChars is the size of a text file's pages.
	textPageChars = 3000
)

// shelf is the folder of datasheets.
type shelf struct {
	engine *engine
	cache  *cache
	dir    string
	// space guards the folder, which is its subfolder inside.
	space              *workspace.Workspace
	inside             string
	searching, reading turn.Turn
}

func newShelf(engine *engine, options Options) *shelf {
	s := &shelf{
		engine: engine, cache: &cache{dir: options.Cache, limit: cmp.Or(options.CacheBytes, 32<<20)},
		dir: cmp.Or(options.Datasheets, filepath.Join(options.Workspace, "datasheets")), searching: turn.New(), reading: turn.New(),
	}
	s.space, s.inside = workspace.New(s.dir), "."
	// In the workspace anyone may swap the folder for a link, so there the workspace is the guard.
	root, _ := filepath.Abs(options.Workspace)
	dir, _ := filepath.Abs(s.dir)
	if inside, err := filepath.Rel(root, dir); err == nil && filepath.IsLocal(inside) {
		s.space, s.inside = workspace.New(options.Workspace), inside
	}
	return s
}

func (s *shelf) available() error {
	if info, err := os.Stat(s.dir); err != nil || !info.IsDir() {
		return tools.Errorf(tools.Unavailable, "there is no folder of datasheets at %s", s.dir).
			WithHint("make it and put PDF, .md or .txt files in it, or set [peripherals] datasheet_dir")
	}
	return s.engine.available()
}

// list names the datasheets as pdf would, if they are in the workspace.
func (s *shelf) list(ctx context.Context) (files []string, more bool, err error) {
	var folder strings.Builder
	for _, r := range s.inside {
		if strings.ContainsRune(`*?[]{}\`, r) {
			folder.WriteByte('\\')
		}
		folder.WriteRune(r)
	}
	files, more, err = s.space.Glob(ctx, folder.String()+"/**/[!.]*.{[pP][dD][fF],[mM][dD],[tT][xX][tT]}", maxDatasheets)
	// A hidden folder holds a wastebasket's or a sync program's old copies.
	files = slices.DeleteFunc(files, func(file string) bool {
		below, _ := filepath.Rel(s.inside, file)
		return strings.Contains("/"+below, "/.")
	})
	if err == nil && len(files) == 0 {
		err = tools.Errorf(tools.NotFound, "there are no datasheets in %s", s.dir).WithHint("put PDF, .md or .txt files in it")
	}
	return files, more, err
}

// pick returns the file with this path, or else those with this name, or else those
// whose paths contain it.
func pick(files []string, name string) ([]string, error) {
	if slices.Contains(files, name) {
		return []string{name}, nil
	}
	picked := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.EqualFold(path.Base(file), name) })
	if len(picked) == 0 {
		picked = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.Contains(strings.ToLower(file), strings.ToLower(name)) })
	}
	if len(picked) == 0 {
		return nil, tools.Errorf(tools.NotFound, "no datasheet has %s in its name", names.Quote(name)).WithHint("%s", suggest(name, files))
	}
	return picked, nil
}

func suggest(name string, files []string) string {
	if nearest := names.Nearest(name, files); nearest != "" {
		return "did you mean " + names.Quote(nearest) + "?"
	}
	return "there are: " + plaintext.Shorten(strings.Join(files, ", "), 400)
}

func isPDF(name string) bool { return strings.EqualFold(path.Ext(name), ".pdf") }

// textPages divides a text file at form feeds, before Markdown headings, and
// between lines where a page is full.
func (s *shelf) textPages(name string) (pages []pagetext.Page, size int64, err error) {
	raw, err := s.space.ReadFile(name, maxTextBytes)
	if err != nil {
		return nil, 0, err
	}
	text := plaintext.Decode(raw)
	if strings.IndexByte(text, 0) >= 0 {
		return nil, 0, tools.Errorf(tools.InvalidArgs, "%s is not text", names.Quote(name)).WithHint("save it as UTF-8")
	}
	if strings.EqualFold(path.Ext(name), ".md") { // converters write GPIOx\_MODER
		text = strings.ReplaceAll(text, `\_`, "_")
	}
	for rest := text; rest != "" || pages == nil; {
		page := firstChars(rest, textPageChars)
		if feed := strings.IndexByte(page, '\f'); feed >= 0 {
			page = page[:feed+1]
		} else if len(page) < len(rest) {
			for _, boundary := range []string{"\n#", "\n\n", "\n", " "} {
				if at := strings.LastIndex(page, boundary); at > textPageChars/4 {
					page = page[:at+1]
					break
				}
			}
		}
		if pages, rest = append(pages, pagetext.Page{Text: strings.Trim(page, "\n\f")}), rest[len(page):]; len(pages) > cos.MaxPages {
			return nil, 0, tools.Errorf(tools.TooLarge, "%s has more than %d pages", names.Quote(name), cos.MaxPages).WithHint("take out its form feeds")
		}
	}
	return pages, int64(len(raw)), nil
}

type readArguments struct {
	File     string `json:"file" alias:"path" min:"1" max:"1024"`
	Pages    string `json:"pages" alias:"page" max:"1000" jsonschema:"such as 140 or 140-142"`
	MaxChars int    `json:"max_chars,omitempty" default:"12000" min:"1" max:"50000"`
}

func (s *shelf) read(ctx context.Context, args readArguments) (extract, error) {
	files, _, err := s.list(ctx)
	if err == nil {
		files, err = pick(files, args.File)
	}
	if err != nil {
		return extract{}, err
	}
	if len(files) > 1 {
		return extract{}, tools.Errorf(tools.InvalidArgs, "%d datasheets have %s in their names", len(files), names.Quote(args.File)).
			WithHint("%s", suggest("", files))
	}
	if err := s.reading.Take(ctx); err != nil {
		return extract{}, err
	}
	defer s.reading.Give()
	name := files[0]
	if !isPDF(name) {
		pages, size, err := s.textPages(name)
		result := extract{Path: name, Bytes: size, PagesTotal: len(pages), Backend: builtin}
		if err == nil {
			_, err = result.fill(args.Pages, batchPages, args.MaxChars, func(first, last, _ int) ([]pagetext.Page, error) { return pages[first-1 : last], nil })
		}
		return result, err
	}
	file, size, err := s.space.Open(name)
	if err != nil {
		return extract{}, err
	}
	defer file.Close()
	d, err := s.engine.open(ctx, name, file, size, maxDatasheetBytes)
	if err != nil {
		return extract{}, err
	}
	return d.extract(ctx, args.Pages, batchPages, args.MaxChars, time.Now().Add(patience))
}

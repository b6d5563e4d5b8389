package pdf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

func (r *rig) search(query string) findings {
	r.Helper()
	return call[findings](r, "datasheet_search", fmt.Sprintf(`{"query": %q, "timeout_seconds": 600}`, query))
}

func (r *rig) cached() []string {
	files, _ := filepath.Glob(filepath.Join(r.Cache, "*"))
	return files
}

func TestThePageThatDescribesAThingComesFirst(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		r.put("datasheets/chip/Manual.PDF", book(
			"Contents\n"+strings.Repeat("8.4.1 GPIO port mode register (GPIOx_MODER) . . . . . . . 5\n15.11.1 TCCR1A - Control Register A .......... 4\n", 3),
			"PA4\nPA5\nPA5\nPA6\nPA15",
			"Write TCCR1A first, and read TCCR1A back.\nGPIOA_MODER resets to zero.\n1. Set the bits (register TCCR1A)\nThe watchdog has a timeout.",
			"15.11.1 TCCR1A \x96 Timer/Counter1 Control Register A\nBit 7 6 5 4\nRead/Write R/W R/W",
			"8.4.1 GPIO port mode register (GPIOx_MODER) (x = A..E)\nAddress offset: 0x00\nReset value: 0",
			"Table 8. Pin definitions\nPin name Type Alternate functions\n21 PA5 I/O SPI1_SCK",
			"4.3.5 Application Interrupt and Reset Control Register\nThe AIRCR sets the priority grouping.\n9.2 Watchdog timeouts",
			"Index\n"+strings.Repeat("TCCR1A, 3, 4\nAIRCR, 7\nGPIOA_MODER, 3\n", 3),
		))
		for query, page := range map[string]int{
			"TCCR1A": 4, "what does tccr1a do?": 4, "TCCRnA": 4, "GPIOA_MODER": 5, "GPIOC->MODER": 5, "MODER": 5, "PA5": 6, "AIRCR": 7, "watchdog timeout": 7,
		} {
			got := r.search(query)
			if len(got.Results) == 0 || got.Results[0].Page != page || got.Backend != r.Backend {
				r.Fatalf("%s: got %+v, want page %d", query, got, page)
			}
			best := got.Results[0]
			if read := call[extract](r, "datasheet_read", fmt.Sprintf(`{"file": %q, "page": %d}`, best.File, best.Page)); !strings.Contains(read.Text, best.Snippet) {
				r.Errorf("%s: %q is not in %q", query, best.Snippet, read.Text)
			}
		}
		if got := r.search("PA1"); got.Matches != 0 || got.Results == nil || got.PagesSearched != 8 {
			r.Errorf("got %+v", got)
		}
		if got := r.read("datasheets/chip/Manual.PDF"); got.PagesTotal != 8 {
			r.Errorf("got %+v", got)
		}
	})
}

func TestAFolderOutsideTheWorkspaceWithNotes(t *testing.T) {
	folder := t.TempDir()
	r := newRig(t, "auto", func(o *Options) { o.Datasheets = folder })
	notes := strings.Repeat("Some words on wiring.\n", 120) + "## PB5\nIt drives the LED.\n" + strings.Repeat("More words.\n", 60)
	wide := "\xff\xfe" + strings.Join(strings.Split(notes, ""), "\x00") + "\x00"
	for _, saved := range []string{notes, "\ufeff" + strings.ReplaceAll(notes, "\n", "\r\n"), wide} {
		testenv.Write(t, folder, "uno.md", saved)
		got := r.search("pb5").Results
		read := call[extract](r, "datasheet_read", `{"file": "UNO", "pages": 2}`)
		if len(got) != 1 || got[0].File != "uno.md" || got[0].Page != 2 || !strings.HasPrefix(read.Text, "## PB5\nIt drives") {
			t.Errorf("found %+v, and read %+v", got, read)
		}
	}
	testenv.Write(t, folder, "uno.pdf", numbered(2, ""))
	testenv.Write(t, folder, "._uno.pdf", "a Mac's leavings")
	testenv.Write(t, folder, "config.toml", "leaf2")
	if got := r.search("leaf2"); got.Files != 2 || got.Matches != 1 || call[extract](r, "datasheet_read", `{"file": "uno.pdf", "pages": 2}`).Text != "leaf2" {
		t.Errorf("got %+v", got)
	}
	r.refuses("datasheet_read", `{"file": "uno", "pages": 1}`, tools.InvalidArgs, "2 datasheets")
	r.refuses("datasheet_read", `{"file": "config.toml", "pages": 1}`, tools.NotFound, "no datasheet")
	r.refuses("datasheet_search", `{"query": "x", "file": "../mega"}`, tools.NotFound, "no datasheet")
	r.refuses("datasheet_search", `{"query": "?!"}`, tools.InvalidArgs, "no word")
}

func TestTheFolderMustBeThereAndNotALinkOut(t *testing.T) {
	for _, name := range []string{"datasheets", "my [docs]"} {
		r := newRig(t, builtin, func(o *Options) { o.Datasheets = filepath.Join(o.Workspace, name) })
		r.refuses("datasheet_search", `{"query": "key"}`, tools.Unavailable, "no folder")
		testenv.Must(t, os.Symlink(filepath.Dir(testenv.Write(t, t.TempDir(), "a.txt", "key")), r.Datasheets))
		r.refuses("datasheet_search", `{"query": "key"}`, tools.Denied, "link")
		testenv.Must(t, os.Remove(r.Datasheets))
		r.put(name+"/a.txt", "key")
		if got := r.search("key"); got.Matches != 1 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestASearchThatRunsOutOfTimeKeepsItsProgress(t *testing.T) {
	r := newRig(t, builtin)
	r.put("datasheets/a.pdf", numbered(120, ""))
	for _, pages := range []int{50, 100, 120} {
		r = newRig(t, builtin, func(o *Options) { *o = r.Options }) // as after a restart
		got, done := call[findings](r, "datasheet_search", `{"query": "leaf120", "timeout_seconds": 0.001}`), pages == 120
		if got.Complete && got.Matches == 1 { // a fast machine may read more in its millisecond
			return
		}
		if done || got.PagesSearched < pages || len(got.Pending) != 1 || !strings.Contains(got.Note, "progress is kept") {
			t.Fatalf("got %+v, want %d pages", got, pages)
		}
	}
}

func TestTheCacheIsUsedAndNeverBelievedWrongly(t *testing.T) {
	r := newRig(t, builtin)
	r.put("datasheets/a.pdf", book("pump"))
	r.search("pump")
	entry := r.cached()[0]
	key, _, _ := strings.Cut(filepath.Base(entry), "-")
	testenv.Must(t, (&cache{dir: r.Cache, limit: 1 << 20}).store(key, 1, &batch{Total: 1, Pages: []pagetext.Page{{Text: "planted"}}}))
	if r.search("planted").Matches != 1 {
		t.Error("the cache is not used")
	}

	whole := testenv.Read(t, entry)
	for _, spoilt := range [][]byte{nil, whole[:len(whole)-1], make([]byte, len(whole))} {
		testenv.Must(t, os.WriteFile(entry, spoilt, 0o600))
		testenv.Write(t, r.Cache, ".edgeclaw-draft.tmp", spoilt)
		if r.search("pump").Matches != 1 || len(r.cached()) != 1 {
			t.Errorf("after a power cut the cache has %v", r.cached())
		}
	}

	path := filepath.Join(r.Workspace, "datasheets/a.pdf")
	before, err := os.Stat(path)
	testenv.Must(t, err)
	r.put("datasheets/a.pdf", book("tank"))
	testenv.Must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	if r.search("tank").Matches != 1 || len(r.cached()) != 1 {
		t.Errorf("after a change of the same size and date the cache has %v", r.cached())
	}
}

func TestAFullOrUnusableCacheCostsOnlyTime(t *testing.T) {
	full := newRig(t, builtin, func(o *Options) { o.CacheBytes = 8192 })
	unusable := newRig(t, builtin, func(o *Options) { o.Cache = testenv.Write(t, t.TempDir(), "file", "") })
	for r, kept := range map[*rig]int{full: 2, unusable: 0} {
		r.put("datasheets/a.pdf", numbered(160, ""))
		if got := r.search("leaf160"); got.Matches != 1 || len(r.cached()) != kept || !strings.Contains(got.Note, "not all text could be kept") {
			t.Errorf("got %+v, and the cache has %v", got, r.cached())
		}
	}
}

func TestNotesAsPeopleSaveThem(t *testing.T) {
	r := newRig(t, builtin, func(o *Options) { o.Datasheets = filepath.Join(o.Workspace, ".sheets") })
	r.put(".sheets/uno.md", "## GPIOx\\_MODER\r\n5 \xb5A at 25 \xb0C")
	r.put(".sheets/arduino-uno.md", "other")
	r.put(".sheets/.Trash-1000/uno.md", "GPIOx_MODER")
	if got := r.search("GPIOA_MODER"); got.Files != 2 || got.Matches != 1 || got.Results[0].File != ".sheets/uno.md" {
		t.Errorf("got %+v", got)
	}
	if got := call[extract](r, "datasheet_read", `{"file": "Uno.md", "page": 1}`).Text; got != "## GPIOx_MODER\n5 µA at 25 °C" {
		t.Errorf("got %q", got)
	}
}

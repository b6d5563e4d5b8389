package pdf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/cos"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

func TestDamageIsWorkedRound(t *testing.T) {
	r, sound := newRig(t, builtin), onePage(shown("(pump)Tj"), helvetica)
	start := sound[strings.LastIndex(sound, "startxref")+10 : strings.LastIndex(sound, "\n%%EOF")]
	update := fmt.Sprintf("xref\n4 1\n%010d 00000 n \ntrailer<</Prev %s>>\nstartxref\n", len(sound), start)
	edit := "4 0 obj" + shown("(valve)Tj") + " endobj\n"
	for name, test := range map[string]struct{ file, text, note string }{
		"a byte order mark":    {"\ufeff" + sound, "pump", ""},
		"a later edit":         {fmt.Sprint(sound, edit, update, len(sound+edit)), "valve", ""},
		"CRLF line ends":       {strings.ReplaceAll(sound, "\n", "\r\n"), "pump", "index is damaged"},
		"no end":               {strings.Split(sound, "xref")[0], "pump", "index is damaged"},
		"no page tree":         {strings.Replace(sound, "/Pages 2", "/Pages 9", 1), "pump", "index is damaged"},
		"an index in a circle": {strings.Replace(sound, "/Root", "/Prev "+start+"/Root", 1), "pump", ""},
		"a tree in a circle":   {strings.Replace(sound, "/Count 1/Kids[3 0 R]", "/Kids[2 0 R 3 0 R]  ", 1), "pump", ""},
		"its own length":       {onePage("<</Length 4 0 R>>stream\n(pump)Tj\nendstream"), "pump", ""},
		"a huge length":        {onePage("<</Length 2147483647>>stream\n(pump)Tj\nendstream"), "pump", ""},
		"a form in itself":     {onePage(stream("", "/X Do"), helvetica, shown("(pump)Tj /X Do /X Do")), "pump", ""},
		"a font in a circle":   {onePage(shown("(pump)Tj"), "6 0 R", "5 0 R"), "pump", ""},
		"a range of all codes": {onePage(shown("(pump)Tj"), "<</ToUnicode 6 0 R>>", stream("", "beginbfrange <00000000><7fffffff><0000>")), "pump", ""},
		"half a stream":        {onePage(stream("/Filter/FlateDecode", deflate("(pump)Tj"+strings.Repeat(" 0 g", 20000), 1)[:150])), "pump", "damaged, so text"},
	} {
		r.put("a.pdf", test.file)
		if got := r.read("a.pdf"); got.Text != test.text || !strings.Contains(got.Note, test.note) || test.note == "" && got.Note != "" {
			t.Errorf("%s: got %q, noting %q", name, got.Text, got.Note)
		}
	}
}

type badFile struct {
	content string
	code    tools.Code
	words   string
}

func badFiles() map[string]badFile {
	packed := func(piece string, times int) string {
		return stream("/Filter[/FlateDecode/FlateDecode]", deflate(deflate(strings.Repeat(piece, 1<<10), times), 1))
	}
	forms := func(depth, calls int) string {
		objects := []string{stream("", "/X Do"), helvetica}
		for i := range depth {
			objects = append(objects, stream(fmt.Sprintf("/Resources<</XObject<</X %d 0 R>>>>", i+7), strings.Repeat("/X Do ", calls)))
		}
		return onePage(append(objects, shown("(a)Tj"))...)
	}
	var chain []string
	for i := range 200 {
		chain = append(chain, fmt.Sprintf("%d 0 R", i+5))
	}
	return map[string]badFile{
		"empty":        {"", codeBroken, "not a PDF"},
		"web page":     {"<html>404</html>", codeBroken, "not a PDF"},
		"header":       {"%PDF-1.4\n", codeBroken, "no page"},
		"huge index":   {"%PDF-1.5\n1 0 obj" + stream("/W[9 9 9]/Size 2000000000", "x") + "\nstartxref\n9", codeBroken, "no page"},
		"not deflated": {onePage(stream("/Filter/FlateDecode", "plain")), codeBroken, "corrupt"},
		"lost content": {onePage(), codeBroken, "missing"},
		"spaces":       {onePage(packed(" ", 40<<10)), tools.TooLarge, "unpacks to more than 32 MiB"},
		"text":         {onePage(packed("(text)Tj ", 64)), tools.TooLarge, "128 KiB of text"},
		"brackets":     {onePage(packed("[", 1024)), tools.TooLarge, "nested"},
		"one word":     {onePage(packed("x", 2048)), tools.TooLarge, "more than 1 MiB"},
		"map":          {onePage(shown("(a)Tj"), "<</ToUnicode 6 0 R>>", packed("beginbfchar<01><01><01><01><01><01>", 200)), tools.TooLarge, "memory"},
		"filters":      {onePage(stream("/Filter["+strings.Repeat("/Fl", 99)+"]", "x")), tools.TooLarge, "packed more than"},
		"wide forms":   {forms(12, 12), tools.TooLarge, "unpacks"},
		"deep forms":   {forms(99, 1), tools.TooLarge, "forms are nested"},
		"references":   {onePage(chain...), tools.TooLarge, "chained"},
		"many pages":   {assemble(catalogue, "<</Kids["+strings.Repeat("3 0 R ", 1e5)+"]>>"), tools.TooLarge, "MiB"},
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "auto")
	for name, file := range badFiles() {
		r.put(name, file.content)
		r.refuses("pdf", `{"path": "`+name+`"}`, file.code, file.words)
	}
}

func TestPagesBeforeABadOneAreKept(t *testing.T) {
	r := newRig(t, builtin)
	r.put("a.pdf", book("pump", ")"+strings.Repeat("[", 99)+"(", "valve"))
	if got := r.read("a.pdf"); got.Text != "pump" || got.NextPages != "2-3" || !strings.Contains(got.Note, "page 2 of") {
		t.Errorf("got %+v", got)
	}
}

func TestASearchGoesOnPastABadPage(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		pages := slices.Repeat([]string{"pump"}, 52)
		pages[1], pages[2], pages[51] = ")"+strings.Repeat("[", 99)+"(", "valve", "valve"
		r.put("datasheets/a.pdf", book(pages...))
		for range 2 { // the second time from the cache
			got := r.search("valve")
			if got.Matches != 2 || got.Results[0].Page != 3 || got.Results[1].Page != 52 || len(got.Partial) != 1 || !strings.Contains(got.Partial[0].Reason, "page 2 of") {
				r.Errorf("got %+v", got)
			}
		}
	})
}

func TestSweepOfPagesThatExplodeOnlyTogether(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("make sweep runs it")
	}
	t.Parallel()
	const pages = 1000
	objects := []string{catalogue, "<</Kids[", stream("/Filter/FlateDecode", deflate(strings.Repeat(" ", 1<<20), 2))}
	for i := range pages {
		objects[1] += fmt.Sprintf("%d 0 R ", i+4)
		objects = append(objects, "<</Contents 3 0 R>>")
	}
	objects[1] += "]>>"
	r := newRig(t, builtin)
	r.put("a.pdf", assemble(objects...))
	r.refuses("pdf_read", `{"path": "a.pdf"}`, tools.TooLarge, "page 64 of")
}

// tripwire cancels a call when the file is next read.
type tripwire struct {
	*strings.Reader
	cancel func()
}

func (w *tripwire) ReadAt(buffer []byte, offset int64) (int, error) {
	w.cancel()
	return w.Reader.ReadAt(buffer, offset)
}

func TestReadingStopsWhenCancelled(t *testing.T) {
	source := &tripwire{strings.NewReader(numbered(1, "")), func() {}}
	file, err := cos.Open(t.Context(), source, source.Size())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	source.cancel = cancel
	if _, err := pagetext.New(file).Page(ctx, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// readAll fails the test if the reader itself slips, which it would otherwise report as damage.
func readAll(t testing.TB, data []byte) {
	file, err := cos.Open(t.Context(), bytes.NewReader(data), int64(len(data)))
	for reader, number := pagetext.New(file), 1; err == nil && number <= len(file.Pages); number++ {
		var page pagetext.Page
		if page, err = reader.Page(t.Context(), number); !utf8.ValidString(page.Text) {
			t.Fatalf("%q gave %q", data, page.Text)
		}
	}
	if _, slipped := errors.AsType[runtime.Error](err); slipped {
		t.Fatalf("%q: %v", data, err)
	}
}

func seeds() []string {
	return []string{
		numbered(2, "\nx"),
		onePage(shown("[<0001>9(ab)]TJ /X Do"), "<</Encoding 7 0 R/ToUnicode 7 0 R/DescendantFonts[<</W[1[5]2 3 4]>>]>>", stream("/Matrix[1 0 0 1 0 0]", "q BI ID x EI (a)' Q"),
			stream("", "begincodespacerange<00><7f>endcodespacerange beginbfrange<00><09>[<0041>]endbfrange begincidrange<00><ff>1")),
		onePage(stream("/Filter[/AHx/RL/A85]", "04 2e2e2e2e2e fe 7a>"), "<</FirstChar 1/Widths[1 2]/FontMatrix[1 0 0 1 0 0]/Encoding<</Differences[1/a/uni0041]>>>>"),
		onePage(stream("/Filter/LZW/DecodeParms<</Predictor 12/Columns 2/Colors 1>>", "\x80\x0b\x60\x50\x22\x0c\x0c\x85\x01")),
		"%PDF-1.5\n1 0 obj" + stream("/Type/XRef/W[1 1 1]/Index[2 2]/Root 3 0 R", "\x01\x70\x00\x02\x02\x00") + "\n2 0 obj" +
			stream("/Type/ObjStm/First 8", "3 0 4 15 <</Pages 4 0 R>><</Type/Page>>") + "\nstartxref\n9",
		strings.Replace(numbered(1, ""), "/Root", "/ID[(a)]/Encrypt<</Filter/Standard/V 4/R 4/Length 40/P -4/O(o)/U(u)>>/Root", 1),
	}
}

func TestMutatedFilesNeverTripTheReader(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := strings.Fields("-1 0 2147483647 99999999999 [ ] << >> ( < R / 1 9")
	for _, seed := range seeds() {
		for range 300 {
			file := seed
			for range 1 + random.IntN(3) {
				at := random.IntN(len(file))
				file = file[:at] + pieces[random.IntN(len(pieces))] + file[min(at+random.IntN(3), len(file)):]
			}
			readAll(t, []byte(file))
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range seeds() {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) { readAll(t, data) })
}

func BenchmarkBadFiles(b *testing.B) {
	for name, file := range badFiles() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				readAll(b, []byte(file.content))
			}
		})
	}
}

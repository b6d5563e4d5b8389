package pdf

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestPagesAreSelected(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		r.put("-a b.pdf", numbered(12, ""))
		for _, test := range []struct {
			args, text, next string
			pages            int
		}{
			{`"pages": "2,4-5"`, "leaf2\n\n[page 4]\nleaf4\n\n[page 5]\nleaf5", "", 3},
			{`"pages": 3`, "leaf3", "", 1},
			{`"pages": " 12- , 1, 12,"`, "leaf12\n\n[page 1]\nleaf1", "", 2},
			{`"max_pages": 1`, "leaf1", "2-12", 1},
			{`"pages": "1-3", "max_chars": 18`, "leaf1\n\n[page 2]\nle", "2-3", 2},
			{`"pages": "1", "max_chars": 5`, "leaf1", "", 1},
		} {
			got := call[extract](r, "pdf", `{"path": "-a b.pdf", `+test.args+`}`)
			if got.Text != test.text || got.NextPages != test.next || got.Truncated != (test.next != "") ||
				got.PagesExtracted != test.pages || got.PagesTotal != 12 || got.Backend != r.Backend || got.Note != "" {
				r.Errorf("%s: got %+v", test.args, got)
			}
		}
	})
}

func TestEachNameHasItsOwnDefaultsAndLimits(t *testing.T) {
	r := newRig(t, builtin)
	r.put("short.pdf", numbered(60, ""))
	r.put("long.pdf", numbered(60, strings.Repeat("\n\xb5A \xb5A \xb5A \xb5A \xb5A \xb5A \xb5A \xb5A \xb5A", 60)))
	for tool, want := range map[string][2]int{"pdf": {10, 12000}, "pdf_extract": {10, 12000}, "pdf_read": {60, 50000}} {
		short, long := call[extract](r, tool, `{"path": "short.pdf"}`), call[extract](r, tool, `{"path": "long.pdf"}`)
		if got := [2]int{short.PagesExtracted, len([]rune(long.Text))}; got != want || !long.Truncated {
			t.Errorf("%s gives %v pages and characters, want %v", tool, got, want)
		}
	}
	got := call[map[string]any](r, "pdf", `{"path": "short.pdf"}`)
	if pages, ok := got["pages"]; !ok || pages != nil || got["bytes"] != float64(len(r.get("short.pdf"))) || got["path"] != "short.pdf" {
		t.Errorf("got %v", got)
	}
	r.refuses("pdf", `{"path": "long.pdf", "max_chars": 50001}`, tools.InvalidArgs, "50000")
	r.refuses("pdf", `{"path": "long.pdf", "max_pages": 51}`, tools.InvalidArgs, "50")
	r.refuses("pdf_read", `{"path": "long.pdf", "max_chars": 200001}`, tools.InvalidArgs, "200000")
	r.put("big.pdf", "")
	testenv.Must(t, os.Truncate(filepath.Join(r.Workspace, "big.pdf"), 50<<20))
	r.refuses("pdf", `{"path": "big.pdf"}`, tools.TooLarge, "limit is 20 MiB")
	r.refuses("pdf_read", `{"path": "big.pdf"}`, codeBroken, "not a PDF")
	testenv.Must(t, os.Truncate(filepath.Join(r.Workspace, "big.pdf"), 50<<20+1))
	r.refuses("pdf_read", `{"path": "big.pdf"}`, tools.TooLarge, "limit is 50 MiB")
}

func TestBadArgumentsAreRefused(t *testing.T) {
	r := newRig(t, builtin)
	r.put("a.pdf", numbered(3, ""))
	for _, selector := range []string{"0", "3-1", "x", "-2", "1-2-3", ",", "1-99999999999999999999"} {
		r.refuses("pdf", `{"path": "a.pdf", "pages": "`+selector+`"}`, tools.InvalidArgs, "does not select pages")
	}
	r.refuses("pdf", `{"path": "a.pdf", "pages": "2-4"}`, tools.InvalidArgs, "the last page is 3")
	r.refuses("pdf", `{"path": "../a.pdf"}`, tools.Denied, "leads out")
	r.refuses("pdf", `{"path": "b.pdf"}`, tools.NotFound, "b.pdf")
}

func TestASelectorSurvivesTheRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		pages := slices.DeleteFunc(random.Perm(6), func(page int) bool { return page == 0 })[:1+random.IntN(5)]
		if got, err := selectPages(selectorOf(pages), 5); err != nil || !slices.Equal(got, pages) {
			t.Fatalf("%v became %v, %v", pages, got, err)
		}
	}
}

func TestTextIsDecodedAndSpaced(t *testing.T) {
	const composite = "<</Type/Font/Subtype/Type0/Encoding/Identity-H/ToUnicode 6 0 R/DescendantFonts[<</DW 100/W[1[900] 2 3 500]>>]>>"
	r := newRig(t, builtin)
	for _, test := range []struct{ name, file, want string }{
		{"kerning and gaps", onePage(shown("[(A)80(V)-30(R)-250(core)]TJ"), helvetica), "AVR core"},
		{"widths of a standard font", onePage(shown("(mm)Tj 16.7 0 Td (il)Tj 8 0 Td (x)Tj"), helvetica), "mmil x"},
		{"cells set apart by letter spacing", onePage(shown("20 Tc (765)Tj"), helvetica), "7 6 5"},
		{"a space taken back", onePage(shown("-2.78 Tw (TC CR)Tj"), helvetica), "TCCR"},
		{"a subscript", onePage(shown("(V)Tj 6.7 -3 Td /F 7 Tf (DD)Tj"), helvetica), "VDD"},
		{"bold by overprinting", onePage(shown("(Note)Tj .3 0 Td (Note)Tj"), helvetica), "Note"},
		{"turned text", onePage(shown("0 1 -1 0 90 90 Tm (PA)Tj 13.4 0 Td (5)Tj (PA6)'"), helvetica), "PA5\nPA6"},
		{"escapes", onePage(shown("(\\(a(b)\\)\\\n\\265\\200)Tj % no\n<4 14>Tj"), helvetica), "(a(b))µ€A@"},
		{"differences", onePage(shown(`(\1\2\3\4A)Tj`), "<</Encoding<</Differences[1/f_i/uni03A9/mu/two.sc]>>>>"), "fiΩµ2A"},
		{"Symbol", onePage(shown(`(W\261)Tj`), "<</BaseFont/Symbol>>"), "Ω±"},
		{"Mac Roman", onePage(shown(`(\241C\336)Tj`), "<</Encoding/MacRomanEncoding>>"), "°Cfi"},
		{"ToUnicode", onePage(shown("<0001>Tj 9 0 Td <000200030004>Tj"), composite,
			stream("", "1 beginbfchar <0001><D83DDE00> endbfchar 2 beginbfrange <0002><0003><0061> <0004><0004>[<00660066>] endbfrange")), "😀abff"},
		{"UCS-2", onePage(shown("<5BC45B58>Tj"), "<</Encoding/UniGB-UCS2-H/DescendantFonts[<<>>]>>"), "寄存"},
		{"actual text", onePage(shown("/Span<</ActualText(ok)>>BDC (xyz)Tj EMC (!)Tj"), helvetica), "ok!"},
		{"a form, twice", onePage(stream("", "/X Do 1 0 0 1 0 -20 cm /X Do"), helvetica, shown("(stamp)Tj")), "stamp\nstamp"},
		{"an inline image", onePage(shown("BI /W 1 ID ( EI \xff\xfe(\nEI (the text after it)Tj"), helvetica), "the text after it"},
		{"hex and run lengths", onePage(stream("/Filter[/ASCIIHexDecode/RunLengthDecode]", "00 28 FE 61 02 29 54 6A 80>")), "aaa"},
		{"predictors", onePage(stream("/Filter/FlateDecode/DecodeParms<</Predictor 15/Columns 2>>", deflate("\x01(\x39\x02\x3a\x02\x03\x33\x02\x04\xc5\x2b\x00j ", 1))), "abcde"},
	} {
		r.put("a.pdf", test.file)
		if got := r.read("a.pdf"); got.Text != test.want || got.Note != "" {
			t.Errorf("%s: got %q (%s), want %q", test.name, got.Text, got.Note, test.want)
		}
	}
	r.put("a.pdf", onePage(shown("<00010002>Tj"), composite))
	if got := r.read("a.pdf"); got.Text != "" || !strings.Contains(got.Note, "do not name their characters") {
		t.Errorf("a font with no mapping: got %+v", got)
	}
}

func TestTheBuiltInReaderTakesOverFromPoppler(t *testing.T) {
	testenv.Program(t, "pdftotext", "poppler-utils")
	file := numbered(2, "")
	file, _, _ = strings.Cut(file, "xref") // poppler needs a trailer
	auto, strict := newRig(t, "auto"), newRig(t, poppler)
	auto.put("a.pdf", file)
	strict.put("a.pdf", file)
	if got := auto.read("a.pdf"); got.Backend != builtin || got.PagesExtracted != 2 || !strings.Contains(got.Note, "poppler failed") {
		t.Errorf("got %+v", got)
	}
	strict.refuses("pdf", `{"path": "a.pdf"}`, tools.Failed, "poppler failed")
}

func TestASuperscriptStaysInItsWord(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		r.put("a.pdf", onePage(shown("(I)Tj 2.8 4 Td /F 7 Tf (2)Tj 3.9 -4 Td /F 10 Tf (C bus in)Tj (to into)'"), helvetica))
		if got := r.read("a.pdf").Text; got != "I2C bus in\nto into" {
			r.Errorf("got %q", got)
		}
	})
}

func TestAPageLongerThanTheLimitSaysSo(t *testing.T) {
	r := newRig(t, builtin)
	r.put("a.pdf", numbered(2, ""))
	if got := call[extract](r, "pdf", `{"path": "a.pdf", "max_chars": 4}`); got.NextPages != "1-2" || !strings.Contains(got.Note, "page 1 alone has 5 characters") {
		t.Errorf("got %+v", got)
	}
}

func TestASlowReadGivesThePagesThatItHas(t *testing.T) {
	content := numbered(60, "")
	file, err := os.Open(testenv.Write(t, t.TempDir(), "a.pdf", content))
	testenv.Must(t, err)
	defer file.Close()
	d, err := (&engine{backend: builtin}).open(t.Context(), "a.pdf", file, int64(len(content)), maxBytes)
	testenv.Must(t, err)
	if got, err := d.extract(t.Context(), "", 60, wholeChars, time.Time{}); err != nil || got.NextPages != "51-60" || !strings.Contains(got.Note, "time ran out") {
		t.Errorf("got %+v, %v", got, err)
	}
}

package pdf

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf/internal/pagetext"
)

// recall is the share of want's words that got has, each as often.
func recall(want, got string) float64 {
	word, have, found := regexp.MustCompile(`[\pL\pN]+`), map[string]int{}, 0
	for _, w := range word.FindAllString(got, -1) {
		have[w]++
	}
	wanted := word.FindAllString(pagetext.Tidy(want), -1)
	for _, w := range wanted {
		if have[w]--; have[w] >= 0 {
			found++
		}
	}
	return float64(found) / float64(len(wanted))
}

// compare reads ten pages, and wants nearly all the words of plain pdftotext.
func (r *rig) compare(name string, least float64) {
	got := call[extract](r, "pdf", fmt.Sprintf(`{"path": %q, "whole": true, "max_pages": 10, "max_chars": 200000}`, name))
	share := recall(r.run("pdftotext", "poppler-utils", "-q", "-l", "10", name, "-"), got.Text)
	if r.Logf("%s: %.1f%%", name, 100*share); !(share >= least) {
		r.Errorf("%s: recall is %.3f, want %.3f", name, share, least)
	}
}

func TestRecallOnOtherPeoplesFiles(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		// What is missing is mostly words that pdftotext joins across a hyphen.
		for name, least := range map[string]float64{"datasheet-example.pdf": 0.97, "latex-multicolumn.pdf": 0.97, "libreoffice-writer.pdf": 1, "pdfkit.pdf": 1} {
			r.put(name, string(testenv.Read(r, testenv.OutsideFile(r, "pdf/"+name))))
			r.compare(name, least)
		}
	})
}

// Ghostscript and cairo set each file again, with fonts and encodings of their own.
func TestSweepOfOtherPeoplesFilesPrintedAgain(t *testing.T) {
	names := []string{"datasheet-example.pdf"}
	if testenv.Thorough() {
		names = append(names, "latex-multicolumn.pdf", "libreoffice-writer.pdf", "pdfkit.pdf")
	}
	withEachBackend(t, func(r *rig) {
		for _, name := range names {
			source := testenv.OutsideFile(r, "pdf/"+name)
			r.run("gs", "ghostscript", "-q", "-sDEVICE=pdfwrite", "-o", "gs-"+name, source)
			r.run("pdftocairo", "poppler-utils", "-pdf", source, "cairo-"+name)
			r.compare("gs-"+name, 0.95)
			r.compare("cairo-"+name, 0.95)
		}
	})
}

func TestSweepOfALongManual(t *testing.T) {
	copies := 17
	if testenv.Thorough() {
		copies = 300
	}
	withEachBackend(t, func(r *rig) {
		r.put("datasheets/notes.txt", "nothing")
		r.run("qpdf", "qpdf", "--empty", "--object-streams=generate", "--pages",
			testenv.OutsideFile(r, "pdf/latex-multicolumn.pdf"), strings.Repeat("1-3,", copies-1)+"1-3",
			testenv.OutsideFile(r, "pdf/datasheet-example.pdf"), "--", "datasheets/long.pdf")
		got := r.search("absolute maximum ratings")
		if got.Matches != 1 || got.Results[0].Page != 3*copies+2 || got.PagesSearched != 3*copies+3 || got.Partial != nil {
			r.Errorf("got %+v", got)
		}
	})
}

func BenchmarkTwoColumns(b *testing.B) {
	data := testenv.Read(b, testenv.OutsideFile(b, "pdf/latex-multicolumn.pdf"))
	for b.Loop() {
		readAll(b, data)
	}
}

func TestFilesRewrittenByQpdfReadTheSame(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		r.put("plain.pdf", numbered(3, " of the pump's manual"))
		want := r.read("plain.pdf").Text
		for _, options := range []string{
			"--object-streams=generate", "--linearize --object-streams=generate", "--qdf",
			"--encrypt  owner 40 --", "--encrypt  owner 128 --use-aes=n --", "--encrypt  owner 128 --use-aes=n --force-V4 --",
			"--encrypt  owner 128 --use-aes=y --cleartext-metadata --", "--encrypt  owner 256 --force-R5 --",
			"--object-streams=generate --encrypt  owner 256 --modify=none --extract=n --",
		} {
			rewrite := func(options string) {
				r.run("qpdf", "qpdf", strings.Split("--allow-weak-crypto "+options+" plain.pdf out.pdf", " ")...)
			}
			rewrite(options)
			encrypted := strings.Contains(options, "encrypt")
			if got := r.read("out.pdf"); got.Text != want || got.Encrypted != encrypted || got.Note != "" {
				r.Errorf("%s: got %+v", options, got)
			}
			if r.Backend == poppler {
				continue
			}
			r.put("out.pdf", strings.ReplaceAll(r.get("out.pdf"), "startxref", "lost"))
			if got := r.read("out.pdf"); got.Text != want {
				r.Errorf("%s, with no index: got %+v", options, got)
			}
			if encrypted {
				rewrite(strings.Replace(options, "  ", " secret ", 1))
				r.refuses("pdf", `{"path": "out.pdf"}`, codeEncrypted, "is encrypted: it needs a password")
			}
		}
	})
}

func TestFilesMadeByGhostscriptAndCairo(t *testing.T) {
	t.Parallel()
	r := newRig(t, builtin)
	r.put("plain.pdf", numbered(2, strings.Repeat("\nThe pump draws 250 \xb5A at 25 \xb0C, and its valve no more.", 40)))
	want := r.read("plain.pdf").Text
	for _, options := range []string{"-dCompatibilityLevel=1.2", "-dASCII85EncodePages", "-dCompatibilityLevel=1.4 -sOwnerPassword=o -dEncryptionR=3 -dKeyLength=128"} {
		r.run("gs", "ghostscript", strings.Fields("-q -sDEVICE=pdfwrite -o out.pdf "+options+" plain.pdf")...)
		if got := r.read("out.pdf"); got.Text != want || got.Note != "" {
			t.Errorf("%s: got %+v", options, got)
		}
	}
	r.run("pdftocairo", "poppler-utils", "-pdf", "plain.pdf", "cairo.pdf")
	r.compare("cairo.pdf", 1)

	r.put("lzw.ps", "/out (lzw) (w) file /LZWEncode filter def 1 1 900 { out ([<) writestring out exch 3 string cvs writehexstring out (>-300]TJ ) writestring } for out closefile flush")
	r.run("gs", "ghostscript", "-q", "-dNODISPLAY", "-dBATCH", "--permit-file-write=lzw", "lzw.ps")
	r.put("lzw.pdf", onePage("[6 0 R 7 0 R]", helvetica, stream("", "BT /F 9 Tf"), stream("/Filter/LZWDecode", r.get("lzw"))))
	if got := strings.Fields(r.read("lzw.pdf").Text); len(got) != 900 || got[899] != "900" {
		t.Errorf("LZW gave %v", got)
	}
}

func TestAPagePrintedByChromium(t *testing.T) {
	t.Parallel()
	const page = `<meta charset=utf-8><h2>8.4.1 GPIO port mode register (GPIOx_MODER)</h2><p>An efficient 10 kΩ pull-up, ±5 µA.<table><tr><td>V<sub>DD</sub><td>1.7<td>3.6</table>`
	chromium := testenv.Program(t, "chromium", "chromium")
	folder := testenv.Built(t, chromium, page, func(folder string) {
		testenv.Run(t, folder, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
			"--user-data-dir="+t.TempDir(), "--no-pdf-header-footer", "--print-to-pdf=page.pdf", testenv.Write(t, folder, "page.html", page))
	})
	r := newRig(t, builtin)
	r.put("a.pdf", string(testenv.Read(t, filepath.Join(folder, "page.pdf"))))
	if got, want := r.read("a.pdf").Text, "8.4.1 GPIO port mode register (GPIOx_MODER)\nAn efficient 10 kΩ pull-up, ±5 µA.\nVDD 1.7 3.6"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestAScanIsReportedAsOne(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		r.put("plain.pdf", numbered(2, ""))
		r.run("gs", "ghostscript", "-q", "-sDEVICE=pdfimage8", "-r40", "-o", "scan.pdf", "plain.pdf")
		r.refuses("pdf", `{"path": "scan.pdf"}`, codeScanned, "is scanned")
		r.run("qpdf", "qpdf", "--empty", "--pages", "plain.pdf", "1", "scan.pdf", "--", "mixed.pdf")
		if got := r.read("mixed.pdf"); got.Text != "leaf1" || got.ScannedPages != "2-3" || !strings.Contains(got.Note, "OCR") {
			r.Errorf("got %+v", got)
		}
		r.put("blank.pdf", book(""))
		if got := r.read("blank.pdf"); got.Text != "" || !strings.Contains(got.Note, "blank") {
			r.Errorf("got %+v", got)
		}

		r.put("datasheets/scan.pdf", r.get("scan.pdf"))
		r.put("datasheets/mixed.pdf", r.get("mixed.pdf"))
		r.put("datasheets/page.pdf", "<html>")
		r.run("qpdf", "qpdf", "--encrypt", "user", "owner", "256", "--", "plain.pdf", "datasheets/locked.pdf")
		for range 2 { // the second time from the cache
			got := r.search("leaf1")
			var codes []tools.Code
			for _, file := range got.Unreadable {
				codes = append(codes, file.Code)
			}
			if fmt.Sprint(codes) != "[encrypted bad_pdf scanned]" || len(got.Partial) != 1 || got.Matches != 1 || !got.Complete {
				r.Errorf("got %+v", got)
			}
		}
	})
}

func TestAStampDoesNotHideAScan(t *testing.T) {
	withEachBackend(t, func(r *rig) {
		picture := stream("/Subtype/Image/Width 1/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray", "x")
		for placed, want := range map[string]string{"600 0 0 800 0 0": "1", "0 -800 600 0 0 800": "1", "60 0 0 20 0 0": ""} {
			r.put("a.pdf", onePage(stream("", "q "+placed+" cm /X Do Q BT /F 8 Tf 9 9 Td (Scanned with a telephone)Tj ET"), helvetica, picture))
			if got := r.read("a.pdf"); got.ScannedPages != want || strings.Contains(got.Note, "OCR") != (want != "") {
				r.Errorf("a picture at %s: got %+v", placed, got)
			}
		}
	})
}

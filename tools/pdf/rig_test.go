package pdf

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// rig is the tools behind a gate, called with no more than the right to read.
type rig struct {
	*testing.T
	Options
	registry *tools.Registry
}

func newRig(t *testing.T, backend string, changes ...func(*Options)) *rig {
	if backend == poppler {
		testenv.Program(t, "pdftotext", "poppler-utils")
	}
	r := &rig{t, Options{Workspace: t.TempDir(), Cache: filepath.Join(t.TempDir(), "cache"), Backend: backend}, tools.NewRegistry(tools.Options{})}
	for _, change := range changes {
		change(&r.Options)
	}
	testenv.Must(t, r.registry.Add(New(r.Options)...))
	return r
}

func withEachBackend(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, backend := range []string{builtin, poppler} {
		t.Run(backend, func(t *testing.T) { test(newRig(t, backend)) })
	}
}

func (r *rig) put(name, content string) { testenv.Write(r, r.Workspace, name, content) }

func (r *rig) get(name string) string {
	return string(testenv.Read(r, filepath.Join(r.Workspace, name)))
}

func (r *rig) run(program, debianPackage string, args ...string) string {
	return testenv.Run(r, r.Workspace, testenv.Program(r, program, debianPackage), args...)
}

func (r *rig) reply(tool, args string) tools.Reply {
	return r.registry.Call(r.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: tool, Args: []byte(args)})
}

func call[R any](r *rig, tool, args string) (result R) {
	r.Helper()
	reply := r.reply(tool, args)
	if !reply.OK {
		r.Fatalf("%s %s: %v", tool, args, reply.Error)
	}
	testenv.Must(r, json.Unmarshal(reply.Result, &result))
	return result
}

func (r *rig) read(name string) extract {
	r.Helper()
	return call[extract](r, "pdf_read", fmt.Sprintf(`{"path": %q, "max_chars": 200000}`, name))
}

func (r *rig) refuses(tool, args string, code tools.Code, words string) {
	r.Helper()
	if err := r.reply(tool, args).Error; err == nil || err.Code != code || err.Hint == "" && code != tools.InvalidArgs || !strings.Contains(err.Message, words) {
		r.Errorf("%s %s: got %#v, want %s with %q and a hint", tool, args, err, code, words)
	}
}

// assemble numbers objects from 1. The first is the catalogue.
func assemble(objects ...string) string {
	var file, index strings.Builder
	file.WriteString("%PDF-1.7\n")
	for i, object := range objects {
		fmt.Fprintf(&index, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(&file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Size %[2]d/Root 1 0 R>>\nstartxref\n%[4]d\n%%%%EOF\n", &file, len(objects)+1, &index, file.Len())
}

func stream(entries, data string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", entries, len(data), data)
}

func deflate(data string, times int) string {
	var packed bytes.Buffer
	packer, _ := zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	for range times {
		_, _ = packer.Write([]byte(data))
	}
	packer.Close()
	return packed.String()
}

const (
	catalogue = "<</Type/Catalog/Pages 2 0 R>>"
	helvetica = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
)

// onePage has its content as object 4, font F as 5, and XObject X as 6.
func onePage(objects ...string) string {
	return assemble(append([]string{
		catalogue, "<</Type/Pages/Count 1/Kids[3 0 R]/Resources<</Font<</F 5 0 R>>/XObject<</X 6 0 R>>>>>>",
		"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R>>",
	}, objects...)...)
}

func shown(operators string) string {
	return stream("", "BT /F 10 Tf 12 TL 20 780 Td "+operators+" ET")
}

// book has a page for each text.
func book(pages ...string) string {
	objects, kids := []string{catalogue, "", helvetica}, ""
	for _, page := range pages {
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects, fmt.Sprintf("<</Type/Page/Parent 2 0 R/Contents %d 0 R>>", len(objects)+2), shown("("+strings.ReplaceAll(page, "\n", ")' (")+")'"))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>", len(pages), kids)
	return assemble(objects...)
}

// numbered is a book whose pages say "leaf1", "leaf2" and so on, and then filler.
func numbered(count int, filler string) string {
	pages := make([]string, count)
	for i := range pages {
		pages[i] = fmt.Sprint("leaf", i+1, filler)
	}
	return book(pages...)
}

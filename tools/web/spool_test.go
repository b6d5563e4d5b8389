package web

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestALongBodyIsWholeWhateverTheDiskTakes(t *testing.T) {
	var body []byte
	for i := range 150_000 {
		body = fmt.Appendf(body, "%d,", i)
	}
	path := filepath.Join(t.TempDir(), "spool")
	for name, test := range map[string]struct {
		newSpool func() (*os.File, error)
		inMemory bool
	}{
		"room":      {func() (*os.File, error) { return os.Create(path) }, false},
		"no folder": {func() (*os.File, error) { return nil, errors.New("read-only") }, true},
		"no room":   {func() (*os.File, error) { return os.Open(os.DevNull) }, true},
	} {
		s := spill{newSpool: test.newSpool}
		for piece := range slices.Chunk(body, 30_000) {
			_, _ = s.Write(piece)
		}
		got, err := s.load(len(body) - 1)
		if s.close(); err != nil || !bytes.Equal(got, body[:len(body)-1]) || len(s.tail) > 0 != test.inMemory {
			t.Errorf("%s: got %d of %d bytes, %d of them spooled, and %v", name, len(got), len(body), s.spooled, err)
		}
	}
}

func TestAReadOnlyFileCostsNoDownload(t *testing.T) {
	workspace := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(workspace, "kept"), nil, 0o444))
	r := newRig(t, Options{Workspace: workspace}, serve(t, func(http.ResponseWriter, *http.Request) { t.Error("it was asked for") }))
	if got := r.call("web_fetch", `{"url":"http://a.test","save_as":"kept"}`); got.err.Code != tools.Denied {
		t.Errorf("got %+v", got)
	}
}

// A page that waits for its turn should cost little more than a usual page, however long it is.
func BenchmarkHoldingALargePage(b *testing.B) {
	f, piece := family{workspace: workspace.New(b.TempDir())}, make([]byte, 32<<10)
	b.ReportAllocs()
	for b.Loop() {
		s := spill{newSpool: f.newSpool}
		for s.size() < maxPage {
			_, _ = s.Write(piece)
		}
		s.close()
	}
}

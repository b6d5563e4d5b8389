package web

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/excerpt"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestReadingAndSavingFromBusybox(t *testing.T) {
	site, workspace, sheet := t.TempDir(), t.TempDir(), "%PDF-1.4\n"+strings.Repeat("\x00\xff", 5000)
	testenv.Write(t, site, "doc/index.html", "<title>Pump</title><nav>Home</nav><h1>Sheets</h1><a href=a.pdf>This one</a>")
	testenv.Write(t, site, "doc/a.pdf", sheet)
	testenv.Write(t, site, "log.txt", "start"+strings.Repeat("é", 50_000)+"end")
	r := newRig(t, Options{Workspace: workspace}, strings.TrimPrefix(testenv.BusyboxSite(t, site), "http://"))

	if got := r.call("web_fetch", `{"url":"http://a.test/doc"}`); got.Title != "Pump" || got.Body != "# Sheets\n\n[This one](http://a.test/doc/a.pdf)" {
		t.Errorf("page: %+v", got)
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/doc/","raw":true}`); !strings.HasPrefix(got.Body, "<title>") {
		t.Errorf("raw: %+v", got)
	}
	for args, limit := range map[string]int{``: 50_000, `,"max_bytes":101`: 101} {
		got := r.call("rune__web-fetch", `{"url":"http://a.test/log.txt"%s}`, args)
		if head, tail, _ := strings.Cut(got.Body, excerpt.Marker); strings.Trim(head, "é") != "start" || strings.Trim(tail, "é") != "end" ||
			!got.Truncated || got.Bytes > limit || got.Bytes < limit-2 || got.TotalBytes != 100_008 {
			t.Errorf("limit %d: %d of %d bytes, %.200q", limit, got.Bytes, got.TotalBytes, got.Body)
		}
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/doc/a.pdf"}`); !got.Binary || got.Body != "" || got.TotalBytes != int64(len(sheet)) {
		t.Errorf("binary: %+v", got)
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/doc/a.pdf","save_as":"sheets/a.pdf"}`); got.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(sheet))) {
		t.Errorf("saving: %+v", got)
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/none"}`); got.Status != http.StatusNotFound || got.err.Code != "" {
		t.Errorf("a missing page: %+v", got)
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/none","save_as":"sheets/a.pdf"}`); got.err.Code != tools.NotFound {
		t.Errorf("saving a missing file: %+v", got)
	}
	if got := r.call("web_fetch", `{"url":"http://a.test/log.txt","save_as":"../a"}`); got.err.Code == "" {
		t.Errorf("saving outside: %+v", got)
	}
	r.who.Origin = tools.MQTT
	for args, want := range map[string]tools.Code{``: "", `,"save_as":"sheets/a.pdf"`: tools.Denied, `,"allow_private":true`: tools.Denied} {
		if got := r.call("web_fetch", `{"url":"http://a.test/doc/"%s}`, args); got.err.Code != want {
			t.Errorf("with only net, %s: %+v", args, got)
		}
	}
	if string(testenv.Read(t, filepath.Join(workspace, "sheets/a.pdf"))) != sheet {
		t.Error("the saved file differs")
	}
}

func TestCharsets(t *testing.T) {
	testenv.Program(t, "iconv", "libc-bin")
	for _, test := range []struct{ kind, body, want string }{
		{"text/plain; charset=ISO-8859-1", "25\xb0C \x80", "25°C €"},
		{"text/plain; charset=ISO-8859-1", "25°C", "25°C"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain; charset=nonsense", "café", "café"},
		{"text/html; charset=koi8-r", "\xef\xbb\xbf<p>é", "é"},
		{"text/html", "\xff\xfe<\x00p\x00>\x00\xe9\x00", "é"},
		{`text/plain;CHARSET="UTF-16BE"`, "\x00a\x00\xe9\xd8\x3c\xdf\x31\xd8\x3c\x00b", "aé🌱\ufffdb"},
		{"text/html", "<!-- <meta charset=koi8-r> --><META CHARSET='Windows-1251'>\xe4\xe0", "да"},
		{"text/html", `<meta http-equiv=Content-Type content="text/html; charset=gb2312">` + "\xd6\xd0\xce\xc4", "中文"},
		{"text/html; charset=Shift_JIS", "<meta charset=utf-8>\x93\xfa\x96\x7b", "日本"},
		{"text/plain; charset=euc-kr", "\xc7\xd1", "한"},
		{"text/plain; charset=big5", "\xa4\xa4", "中"},
	} {
		r := newRig(t, Options{Workspace: t.TempDir()}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", test.kind)
			fmt.Fprint(w, test.body)
		}))
		if got := r.call("web_fetch", `{"url":"http://a.test"}`); got.Body != test.want {
			t.Errorf("%s %q: %+v", test.kind, test.body, got)
		}
	}
}

func TestAnArchiveIsSavedAsItWasServed(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, "a tar file")
	packer.Close()
	workspace := t.TempDir()
	r := newRig(t, Options{Workspace: workspace}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	}))
	r.call("web_fetch", `{"url":"http://a.test/f.tar.gz","save_as":"f.tar.gz"}`)
	if saved := testenv.Read(t, filepath.Join(workspace, "f.tar.gz")); !bytes.Equal(saved, packed.Bytes()) {
		t.Errorf("the file holds %q", saved)
	}
}

func TestBadAnswersEnd(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(bytes.Repeat([]byte("a"), 1<<20))
	packer.Close()
	workspace := t.TempDir()
	testenv.Write(t, workspace, "kept", "old")
	r := newRig(t, Options{Workspace: workspace}, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/endless":
			w.Header().Set("Content-Encoding", "gzip")
			for err := error(nil); err == nil; {
				_, err = w.Write(packed.Bytes())
			}
		case "/slow":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/short":
			w.Header().Set("Content-Length", "1000")
		default:
			w.Header().Set("Content-Encoding", r.URL.Path[1:])
		}
		_, _ = io.WriteString(w, "not what was promised")
	}))
	if got := r.call("web_fetch", `{"url":"http://a.test/endless","max_bytes":100,"timeout_ms":120000}`); !got.Truncated || got.TotalBytes != maxPage || got.Note == "" {
		t.Errorf("endless: %+v", got)
	}
	for args, want := range map[string]string{
		`endless","save_as":"kept"`: "larger than", `short?secret","save_as":"kept"`: "ended early", `slow?secret","timeout_ms":50`: "not complete after 50ms",
		`gzip"`: "damaged", `br"`: "not asked for",
	} {
		if got := r.call("web_fetch", `{"url":"http://a.test/%s}`, args).err; !strings.Contains(got.Message, want) || got.Hint == "" || strings.Contains(got.Message, "secret") {
			t.Errorf("%s: %+v", args, got)
		}
	}
	if string(testenv.Read(t, filepath.Join(workspace, "kept"))) != "old" {
		t.Error("a failed download replaced the file")
	}
	if left, _ := os.ReadDir(workspace); len(left) != 1 {
		t.Errorf("the workspace has %v", left)
	}
}

func TestBrowseSaysWhichWayItRead(t *testing.T) {
	render := func(err error) func(context.Context, RenderRequest) (Page, error) {
		return func(context.Context, RenderRequest) (Page, error) {
			return Page{HTML: "<noscript>no</noscript><a href=x>drawn</a>", URL: "http://b.test/"}, err
		}
	}
	for want, options := range map[string]Options{
		"browser [drawn](http://b.test/x)": {Render: render(nil)},
		"fetch GET none.test":              {},
		"fetch GET missing.test":           {Render: render(tools.Errorf(tools.Unavailable, "no browser"))},
		"fetch GET listed.test":            {Render: render(nil), Domains: []string{"listed.test"}},
		" denied":                          {Render: render(tools.Errorf(tools.Denied, "private"))},
	} {
		_, host, _ := strings.Cut(want, "GET ")
		if host == "" {
			host = "a.test"
		}
		if got := newRig(t, options, serve(t, echo)).call("browse", `{"url":"http://%s"}`, host); got.Via+" "+got.Text+string(got.err.Code) != want {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestTextThatGrowsWhenDecodedIsCut(t *testing.T) {
	testenv.Program(t, "iconv", "libc-bin")
	for charset, piece := range map[string]string{"windows-1252": "\x80", "utf-8": "\xff", "utf-16le": "\x2d\x4e", "shift_jis": "\xb1"} {
		got := newRig(t, Options{Workspace: t.TempDir()}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset="+charset)
			fmt.Fprint(w, strings.Repeat(piece, (3<<20)/len(piece)))
		})).call("web_fetch", `{"url":"http://a.test","max_bytes":100}`)
		if got.Note != tooLong || got.TotalBytes < maxPage-3 || got.TotalBytes > maxPage+3 {
			t.Errorf("%s: %+v", charset, got)
		}
	}
}

func TestADownloadIsNotHeldInMemory(t *testing.T) {
	workspace, piece := t.TempDir(), make([]byte, 64<<10)
	r := newRig(t, Options{Workspace: workspace}, serve(t, func(w http.ResponseWriter, r *http.Request) {
		for range map[string]int{"/large": 256}[r.URL.Path] {
			_, _ = w.Write(piece)
		}
	}))
	for name, size := range map[string]int{"empty": 0, "large": 16 << 20} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := r.call("web_fetch", `{"url":"http://a.test/%s","save_as":%[1]q}`, name)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; got.err.Code != "" || used > 4<<20 || len(testenv.Read(t, filepath.Join(workspace, name))) != size {
			t.Errorf("%s took %d bytes of memory: %+v", name, used, got)
		}
	}
}

func TestACookieLastsForOneCallAndStaysWithItsHost(t *testing.T) {
	r := newRig(t, Options{}, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			w.Header().Set("Set-Cookie", "seen=1")
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprintf(w, "[%s]", r.Header.Get("Cookie"))
	}))
	for _, test := range [][2]string{{"?to=/", "[seen=1]"}, {"", "[]"}, {"?to=http://b.test", "[]"}} {
		if got := r.call("web_fetch", `{"url":"http://a.test/%s"}`, test[0]); got.Body != test[1] {
			t.Errorf("%s: %+v", test[0], got)
		}
	}
}

func TestALongPageKeepsBothEnds(t *testing.T) {
	var page, text strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&page, "<p>é€ %d", i)
		fmt.Fprintf(&text, "é€ %d\n\n", i)
	}
	whole := strings.TrimSpace(text.String())
	want, _ := excerpt.Of(whole, maxReturned-len(excerpt.Marker))
	got := newRig(t, Options{}, serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, &page) })).call("web_fetch", `{"url":"http://a.test"}`)
	if got.Body != want || got.TotalBytes != int64(len(whole)) || got.Note != "" {
		t.Errorf("%d of %d bytes, want %d of %d; %s", got.Bytes, got.TotalBytes, len(want), len(whole), got.Note)
	}
}

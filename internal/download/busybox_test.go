package download

import (
	"bytes"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestFetchFromBusybox(t *testing.T) {
	data, site := file(1), t.TempDir()
	testenv.Write(t, site, "httpd.conf", "/:me:secret\n")
	testenv.Write(t, site, "a.bin", data)
	testenv.Write(t, site, "latest/index.html", data)
	// Only a call that resumes can get the right bytes out of this one.
	testenv.Write(t, site, "tail.bin", append(make([]byte, 40_000), data[40_000:]...))
	address := testenv.BusyboxSite(t, site, "-c", "httpd.conf")
	for name, test := range map[string]struct {
		path   string
		left   []byte
		change func(*Request)
		want   tools.Code
	}{
		"whole":            {path: "/a.bin?key=secret"},
		"redirected":       {path: "/latest"},
		"resumed":          {path: "/tail.bin", left: data[:40_000]},
		"not resumed":      {path: "/tail.bin", want: WrongHash},
		"a damaged piece":  {path: "/a.bin", left: make([]byte, 999)},
		"past the end":     {path: "/a.bin", left: file(2)},
		"missing":          {path: "/b.bin", want: tools.NotFound},
		"the wrong login":  {path: "/a.bin", change: func(r *Request) { r.URL = strings.Replace(r.URL, "me:", "you:", 1) }, want: tools.Failed},
		"over the limit":   {path: "/a.bin", change: func(r *Request) { r.Limit-- }, want: tools.TooLarge},
		"no allow_private": {path: "/a.bin", change: func(r *Request) { r.AllowPrivate = false }, want: tools.Denied},
	} {
		request := requestFor(data, t.TempDir())
		request.URL, request.AllowPrivate = "http://me:secret@"+address+test.path, true
		testenv.Write(t, request.Folder, strings.ToLower(request.SHA256)+suffix, test.left)
		if test.change != nil {
			test.change(&request)
		}
		got, err := Fetch(t.Context(), request)
		if err == nil && (test.want != "" || !bytes.Equal(got, data)) || err != nil && tools.AsError(err).Code != test.want {
			t.Errorf("%s: got %d bytes and %v", name, len(got), err)
		}
	}
}

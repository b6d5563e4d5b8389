package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestListUnderEveryName(t *testing.T) {
	d := newDesk(t, map[string]string{"b.txt": "12345", "a/c": ""})
	testenv.Must(t, os.Symlink("..", filepath.Join(d.dir, "out")))
	for _, name := range []string{"a", "b.txt"} {
		testenv.Must(t, os.Chtimes(filepath.Join(d.dir, name), time.Time{}, time.Unix(1e9, 5)))
	}
	const want = `{"path":".","entries":[{"name":"a","is_dir":true,"modified":"2001-09-09T01:46:40Z"},` +
		`{"name":"b.txt","is_dir":false,"size":5,"modified":"2001-09-09T01:46:40Z"},{"name":"out","is_dir":false,"is_link":true}],"count":3}`
	for tool, args := range map[string]string{"file_list": `{}`, "directory_list": `{"path": "."}`, "rune@file-list": `{"path": ""}`} {
		if got := d.call(t, tool, args); string(got.Result) != want {
			t.Errorf("%s: got %s %v", tool, got.Result, got.Error)
		}
	}
	wantFailure(t, "a file", d.with(t, "file_list", listArgs{"b.txt"}), tools.InvalidArgs, "file_read")
	wantFailure(t, "missing", d.with(t, "file_list", listArgs{"nowhere"}), tools.NotFound, "nowhere")
}

func TestALargeFolderGivesTheFirstOrNewest(t *testing.T) {
	const count = 2*maxPaths + 50
	d := newDesk(t, nil)
	for n := range count {
		testenv.Must(t, os.Chtimes(testenv.Write(t, d.dir, fmt.Sprintf("%04d", n), ""), time.Time{}, time.Unix(int64(n), 0)))
	}
	list := resultOf[listResult](t, d.call(t, "file_list", `{}`))
	if list.Count != count || !list.Truncated || len(list.Entries) != maxPaths || list.Entries[maxPaths-1].Name != "0999" {
		t.Errorf("listed %d of %d", len(list.Entries), list.Count)
	}
	found := resultOf[globResult](t, d.call(t, "file_search", `{"pattern": "*"}`))
	if !found.Truncated || found.Count != maxPaths || found.Paths[0] != "2049" || found.Paths[maxPaths-1] != "1050" {
		t.Errorf("found %d, from %s", found.Count, found.Paths[0])
	}
}

func TestFileSearchLeavesOutBuildFolders(t *testing.T) {
	d := newDesk(t, nil)
	for n, name := range []string{"a.c", "s[1]/b.c", "s[1]/build/c.c", ".git/d.c"} {
		testenv.Must(t, os.Chtimes(testenv.Write(t, d.dir, name, ""), time.Time{}, time.Unix(int64(n), 0)))
	}
	for _, test := range []struct{ tool, args, want string }{
		{"file_search", `{"pattern": "**/*.c"}`, `{"paths":["s[1]/b.c","a.c"],"count":2,"skipped_folders":["s[1]/build"]}`},
		{"file_search", `{"pattern": "*.c", "path": "s[1]"}`, `{"paths":["s[1]/b.c"],"count":1}`},
		{"file_search", `{"pattern": "build/*.c", "path": "s[1]/"}`, `{"paths":["s[1]/build/c.c"],"count":1}`},
		{"glob_search", `{"pattern": "**/*.c"}`, `{"paths":[".git/d.c","a.c","s[1]/b.c","s[1]/build/c.c"],"count":4}`},
	} {
		if got := d.call(t, test.tool, test.args); string(got.Result) != test.want {
			t.Errorf("%s %s: got %s %v", test.tool, test.args, got.Result, got.Error)
		}
	}
}

func TestContentSearch(t *testing.T) {
	d := newDesk(t, map[string]string{
		"a.c": "x\npump on\n", "src/b.h": bom + "pump off\r\n", "src/deep/c.c": "x\rpump cr\r", "node_modules/d.c": "pump\n",
		"bin": "pump\x00", "wide": "\xff\xfe\n\x00p\x00u\x00m\x00p\x00", "latin": "21 \xb0C\n",
		"long": "start" + strings.Repeat("-", 3*window-9) + "end\r\nnext\n",
	})
	testenv.Must(t, syscall.Mkfifo(filepath.Join(d.dir, "pipe"), 0o600))
	for args, want := range map[searchArgs][]string{
		{Pattern: `^pump\b.*\w$|^pump$`}:         {"a.c:2:pump on", "src/b.h:1:pump off", "src/deep/c.c:2:pump cr", "wide:2:pump"},
		{Pattern: "(?i)PUMP", Glob: "*.c"}:       {"a.c:2:pump on", "src/deep/c.c:2:pump cr"},
		{Pattern: "p", Path: "src", Glob: "./*"}: {"src/b.h:1:pump off"},
		{Pattern: "p", Path: "node_modules"}:     {"node_modules/d.c:1:pump"},
		{Pattern: "x", Path: "a.c"}:              {"a.c:1:x"},
		{Pattern: "°C"}:                          {"latin:1:21 °C"},
		{Pattern: "^start-+end$|^next"}:          {"long:1:start-----", "long:2:next"},
		{Pattern: "^-|-$"}:                       nil,
	} {
		var got []string
		for _, m := range resultOf[searchResult](t, d.with(t, "content_search", args)).Matches {
			got = append(got, fmt.Sprintf("%s:%d:%.10s", m.File, m.Line, m.Text))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %q, want %q", args, got, want)
		}
	}
	if got := string(d.call(t, "content_search", `{"pattern": "valve"}`).Result); got != `{"matches":[],"count":0,"skipped_folders":["node_modules"],"binary_files":1}` {
		t.Errorf("no match gives %s", got)
	}
	wantFailure(t, "syntax", d.with(t, "content_search", searchArgs{Pattern: "loop("}), tools.InvalidArgs, "missing closing )")
	wantFailure(t, "size", d.with(t, "content_search", searchArgs{Pattern: strings.Repeat(".{1000}", 9)}), tools.TooLarge, "steps")
}

func TestContentSearchStopsAtAHundred(t *testing.T) {
	for _, lines := range []int{maxMatches, maxMatches + 1} {
		got := resultOf[searchResult](t, newDesk(t, map[string]string{"a": strings.Repeat("x\n", lines)}).call(t, "content_search", `{"pattern": "x"}`))
		if got.Count != maxMatches || got.Truncated != (lines > maxMatches) {
			t.Errorf("%d lines: got %d, truncated %v", lines, got.Count, got.Truncated)
		}
	}
}

func TestASearchOfAnEndlessLineCanBeStopped(t *testing.T) {
	d := newDesk(t, map[string]string{"log": strings.Repeat("x", sample)})
	testenv.Must(t, os.Truncate(filepath.Join(d.dir, "log"), 1<<40)) // sparse
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	reply := d.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "content_search", Args: []byte(`{"pattern": "y"}`)})
	if reply.OK || reply.Error.Code != tools.Timeout && reply.Error.Code != tools.Cancelled {
		t.Errorf("got %s %#v", reply.Result, reply.Error)
	}
}

func BenchmarkContentSearch(b *testing.B) {
	dir, registry := b.TempDir(), tools.NewRegistry(tools.Options{})
	log := strings.Repeat("2030-01-31T06:30:00Z soil=512 pump=off temperature=21.5\n", 500_000)
	testenv.Write(b, dir, "log", log)
	testenv.Must(b, registry.Add(New(Options{Workspace: dir})...))
	b.SetBytes(int64(len(log)))
	b.ReportAllocs()
	for b.Loop() {
		if reply := registry.Call(b.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "content_search", Args: []byte(`{"pattern": "pump=on"}`)}); !reply.OK {
			b.Fatal(reply.Error)
		}
	}
}

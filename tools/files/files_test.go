package files

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

type desk struct {
	*tools.Registry
	dir string
}

func newDesk(t *testing.T, contents map[string]string) desk {
	t.Helper()
	d := desk{tools.NewRegistry(tools.Options{}), t.TempDir()}
	if err := d.Add(New(Options{Workspace: d.dir})...); err != nil {
		t.Fatal(err)
	}
	for name, content := range contents {
		testenv.Write(t, d.dir, name, content)
	}
	return d
}

func (d desk) call(t *testing.T, tool, args string) tools.Reply {
	return d.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: []byte(args)})
}

func resultOf[R any](t *testing.T, reply tools.Reply) (result R) {
	t.Helper()
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		t.Fatalf("the call failed: %#v", reply.Error)
	}
	return result
}

func TestReadUnderEveryNameAndSpelling(t *testing.T) {
	const raw, numbered = "one\n\nthree\n", "1: one\n2: \n3: three\n"
	d := newDesk(t, map[string]string{"a": raw})
	for _, test := range []struct {
		tool, args, content string
		next                int
	}{
		{"file_read", `{"path": "a"}`, raw, 0},
		{"fs_read", `{"path": "a"}`, raw, 0},
		{"fs_read", `{"file_path": "a"}`, raw, 0},
		{"fs_read", `{"filePath": "a"}`, raw, 0},
		{"rune@file-read", `{"path": "a"}`, raw, 0},
		{"rune__file-read", `{"path": "a"}`, raw, 0},
		{"file_read", `{"path": "a", "offset": null}`, raw, 0},
		{"file_read", `{"file_path": "a"}`, numbered, 0},
		{"file_read", `{"filePath": "a", "Offset": 3}`, "3: three\n", 0},
		{"file_read", `{"path": "a", "offset": 0}`, numbered, 0},
		{"file_read", `{"path": "a", "limit": 3}`, numbered, 0},
		{"file_read", `{"path": "a", "offset": "2", "limit": 1}`, "2: \n", 3},
		{"file_read", `{"path": "a", "offset": 9}`, "", 0},
	} {
		want := readResult{Path: "a", Content: test.content, TotalLines: 3, NextOffset: test.next}
		if got := resultOf[readResult](t, d.call(t, test.tool, test.args)); got != want {
			t.Errorf("%s %s: got %+v, want %+v", test.tool, test.args, got, want)
		}
	}
}

func TestWriteUnderEveryNameAndSpelling(t *testing.T) {
	d := newDesk(t, nil)
	for i, tool := range []string{"file_write", "fs_write", "rune@file-write", "rune__file-write"} {
		for _, key := range []string{"path", "file_path"} {
			path := fmt.Sprintf("new/%s%d", key, i)
			got := resultOf[writeResult](t, d.call(t, tool, fmt.Sprintf(`{%q: %q, "content": "21°"}`, key, path)))
			if content, _ := os.ReadFile(filepath.Join(d.dir, path)); got != (writeResult{path, 4}) || string(content) != "21°" {
				t.Errorf("%s with %s: got %+v, and the file holds %q", tool, key, got, content)
			}
		}
	}
}

func TestTextComesBackAsItWasWritten(t *testing.T) {
	d := newDesk(t, nil)
	for _, text := range []string{"", "007", "null", `{"a": 1}`, " <b>&\t", "\uFEFFone\r\ntwo", strings.Repeat("x", maxRaw)} {
		args, _ := json.Marshal(writeArgs{"a", text})
		resultOf[writeResult](t, d.call(t, "file_write", string(args)))
		if got := resultOf[readResult](t, d.call(t, "file_read", `{"path": "a"}`)); got.Content != text {
			t.Errorf("%.40q came back as %.40q", text, got.Content)
		}
	}
}

func TestNumberedLines(t *testing.T) {
	long := "x" + strings.Repeat("é", maxLine/2)
	for name, test := range map[string]struct {
		file string
		want readResult
	}{
		"BOM and CRLF":       {"\uFEFFone\r\ntwo\r\n", readResult{Content: "1: one\n2: two\n", TotalLines: 2}},
		"no last line break": {"one\ntwo", readResult{Content: "1: one\n2: two\n", TotalLines: 2}},
		"empty":              {"", readResult{}},
		"Latin-1":            {"21 \xb0C", readResult{Content: "1: 21 °C\n", TotalLines: 1, Lossy: true}},
		"UTF-16":             {"\xff\xfeh\x00i\x00", readResult{Content: "1: hi\n", TotalLines: 1, Lossy: true}},
		"stray byte":         {"21 °C \xff", readResult{Content: "1: 21 °C \uFFFD\n", TotalLines: 1, Lossy: true}},
		"CR alone":           {"one\rtwo\r", readResult{Content: "1: one\n2: two\n", TotalLines: 2}},
		"long line":          {long, readResult{Content: "1: " + long[:maxLine-1] + " [... 2 bytes omitted ...]\n", TotalLines: 1}},
	} {
		test.want.Path = "a"
		if got := resultOf[readResult](t, newDesk(t, map[string]string{"a": test.file}).call(t, "file_read", `{"file_path": "a"}`)); got != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestPagesOfALargeFileLoseNoLine(t *testing.T) {
	for _, noise := range []string{"", strings.Repeat("\x1b", 80)} { // JSON spells each in six bytes
		readInPages(t, noise)
	}
}

func readInPages(t *testing.T, noise string) {
	var file, want, got strings.Builder
	for n := 1; file.Len() <= maxRaw; n++ {
		fmt.Fprintf(&file, "\"reading\" <%d>%s\n", n, noise)
		fmt.Fprintf(&want, "%d: \"reading\" <%[1]d>%s\n", n, noise)
	}
	d := newDesk(t, map[string]string{"log": file.String()})
	for offset := 1; offset != 0; {
		page := resultOf[readResult](t, d.call(t, "file_read", fmt.Sprintf(`{"path": "log", "offset": %d}`, offset)))
		got.WriteString(page.Content)
		offset = page.NextOffset
	}
	if got.String() != want.String() {
		t.Errorf("the pages hold %d bytes, want %d", got.Len(), want.Len())
	}
}

func TestBadCallsNameCauseAndFix(t *testing.T) {
	d := newDesk(t, map[string]string{
		"big": strings.Repeat("x", maxRaw+1), "huge": strings.Repeat("x", maxFile+1),
		"elf": "\x7fELF\x01\x00", "noise": "\x94\xff\xc0\x80a", "utf16": "\xff\xfeh\x00i",
		"half a pair": "\xff\xfe\x3d\xd8h\x00", "last half": "\xff\xfeh\x00\x3d\xd8", "csv": strings.Repeat("\"1\"\r\n", maxRaw/5),
	})
	for _, test := range []struct {
		tool, args string
		code       tools.Code
		words      string
	}{
		{"file_read", `{"path": "big"}`, tools.TooLarge, `"offset" and "limit"`},
		{"file_read", `{"path": "huge", "limit": 1}`, tools.TooLarge, "limit is 10485760"},
		{"file_read", `{"path": "elf"}`, tools.Failed, "binary"},
		{"file_read", `{"path": "noise"}`, tools.Failed, "binary"},
		{"file_read", `{"path": "utf16"}`, tools.Failed, "iconv"},
		{"file_read", `{"path": "half a pair"}`, tools.Failed, "iconv"},
		{"file_read", `{"path": "last half"}`, tools.Failed, "iconv"},
		{"file_read", `{"path": "csv"}`, tools.TooLarge, `"offset" and "limit"`},
		{"file_read", `{"path": "noize"}`, tools.NotFound, `did you mean "noise"`},
		{"fs_read", `{"path": "big", "Limit": 1}`, tools.InvalidArgs, "call file_read"},
		{"fs_read", `{"path": "big", "file_path": "elf"}`, tools.InvalidArgs, "same argument"},
		{"file_write", `{"path": "big"}`, tools.InvalidArgs, `"content" is missing`},
		{"file_write", `{"path": "../a", "content": ""}`, tools.Denied, "leads out"},
		{"file_write", `{"path": "big", "content": "` + strings.Repeat("x", maxFile+1) + `"}`, tools.TooLarge, "limit"},
		{"glob_search", `{"pattern": "../*"}`, tools.Denied, "leads out"},
	} {
		got := d.call(t, test.tool, test.args).Error
		if got == nil || got.Code != test.code || got.Hint == "" || !strings.Contains(got.Message+got.Hint, test.words) {
			t.Errorf("%s %.60s: got %#v, want %s with %q", test.tool, test.args, got, test.code, test.words)
		}
	}
	if content, _ := os.ReadFile(filepath.Join(d.dir, "big")); len(content) != maxRaw+1 {
		t.Error("a refused write changed the file")
	}
}

func TestGlobSaysWhenThereAreMore(t *testing.T) {
	contents := map[string]string{}
	for n := range maxPaths + 1 {
		contents[fmt.Sprint(n)] = ""
	}
	d := newDesk(t, contents)
	if got := resultOf[globResult](t, d.call(t, "glob_search", `{"pattern": "*"}`)); got.Count != maxPaths || len(got.Paths) != maxPaths || !got.Truncated {
		t.Errorf("got %d paths, truncated %v", got.Count, got.Truncated)
	}
	if got := string(d.call(t, "glob_search", `{"pattern": "*.hex"}`).Result); got != `{"paths":[],"count":0}` {
		t.Errorf("no match gives %s", got)
	}
}

func TestRemoteCallersMayLookButNotWrite(t *testing.T) {
	d := newDesk(t, map[string]string{"a": ""})
	for tool, args := range map[string]string{
		"file_read": `{"path": "a"}`, "glob_search": `{"pattern": "*"}`, "fs_write": `{"path": "a", "content": "x"}`,
	} {
		reply := d.Call(t.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: tool, Args: []byte(args)})
		if reply.OK == (tool == "fs_write") || !reply.OK && reply.Error.Code != tools.Denied {
			t.Errorf("%s: got %+v", tool, reply)
		}
	}
}

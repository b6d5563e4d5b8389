package files

import (
	"maps"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

func envelope(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch\n" }

func TestPatchesAsPeopleAndModelsWriteThem(t *testing.T) {
	const twice, update, diff = "def a():\n  x\ndef b():\n  x\n", "*** Update File: f\n", "--- a/f\n+++ b/f\n"
	for name, test := range map[string]struct{ file, patch, want string }{
		"first match":       {twice, envelope(update + "@@\n-  x\n+  y"), "def a():\n  y\ndef b():\n  x\n"},
		"anchor":            {twice, envelope(update + "@@ def b():\n-  x\n+  y"), "def a():\n  x\ndef b():\n  y\n"},
		"part of an anchor": {twice, envelope(update + "@@ def b @@\n def b():\n-  x"), "def a():\n  x\ndef b():\n"},
		"nested anchors":    {"A\n m\n  x\nB\n n\n  x\n m\n  x\n", envelope(update + "@@ B\n@@ m\n-  x"), "A\n m\n  x\nB\n n\n  x\n m\n"},
		"anchor twice":      {"A\n1\n2\n3\n", envelope(update + "@@ A\n-1\n@@ A\n-3"), "A\n2\n"},
		"end of file":       {twice, envelope(update + "@@\n-  x\n+  y\n*** End of File"), "def a():\n  x\ndef b():\n  y\n"},
		"append":            {"a\r\nb", envelope(update + "@@\n+c"), "a\r\nb\r\nc"},
		"add under anchor":  {twice, envelope(update + "@@ def a():\n+  w"), "def a():\n  w\n  x\ndef b():\n  x\n"},
		"trimmed context":   {"a  \n\nb\n", envelope(update + " a\n\n-b\n+c\n\n"), "a  \n\nc\n"},
		"two sections":      {"a\n", envelope(update + "-a\n+b\n*** update file: ./f\n-b\n+c"), "c\n"},
		"delete, then add":  {"a\n", envelope("*** Delete File: f\n*** Add File: f\n+b\n\n+c\n"), "b\n\nc\n"},
		"here-document":     {"a\n", "apply_patch <<'EOF'\n" + envelope(update+"-a\n+b") + "EOF", "b\n"},
		"BOM and CRLF":      {bom + "a\r\nb\r\n", envelope(update + "+0\n-a\n+1\n b"), bom + "0\r\n1\r\nb\r\n"},
		"UTF-16":            {"\xff\xfea\x00\n\x00", envelope(update + "-a\n+é"), "\xff\xfe\xe9\x00\n\x00"},
		"Windows-1252":      {"21 \xb0C\n", diff + "@@ -1 +1 @@\n-21 °C\n+70 °F\n", "70 \xb0F\n"},
		"LF diff on CRLF":   {"a\r\nb\r\n", diff + "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "a\r\nc\r\n"},
		"diff of line ends": {"a\r\n", diff + "@@ -1 +1 @@\n-a\r\n+a\n", "a\n"},
		"by line number":    {twice, diff + "@@ -4 +4 @@\n-  x\n+  y\n", "def a():\n  x\ndef b():\n  y\n"},
		"wrong line number": {"a\nb\n", diff + "@@ -40,2 +40,2 @@\n a\n-b\n+c", "a\nc\n"},
		"counts too low":    {"a\nb\n", diff + "@@ -1 +1 @@\n-a\n+x\n b\n+y\n", "x\nb\ny\n"},
		"counts too high":   {"a\nb\n", diff + "@@ -1,4 +1,4 @@\n-a\n+x\n b\n", "x\nb\n"},
		"no numbers":        {"a\nb\n", "```diff\n--- f\n+++ f\n@@ ... @@\n-b\n+c\n```\n", "a\nc\n"},
		"like a header":     {"-- a\n", diff + "@@ -1 +1 @@\n--- a\n+++ b\n", "++ b\n"},
		"backup's name":     {"a\n", "--- f.orig\t2030-01-01\n+++ f\t2030-01-01\n@@ -1 +1 @@\n-a\n+b\n", "b\n"},
		"mail":              {"a\n", "Subject: x\n\n- why\n---\n f | 2 +-\n\n" + diff + "@@ -1 +1 @@\n-a\n+b\n-- \n2.47.3\n\n", "b\n"},
	} {
		saved := []string{test.patch}
		if !strings.Contains(test.patch, "\r") {
			saved = append(saved, bom+"\r\n"+strings.ReplaceAll(test.patch, "\n", "\r\n"))
		}
		for _, patch := range saved {
			d := newDesk(t, map[string]string{"f": test.file})
			reply := d.with(t, "apply_patch", patchArgs{patch})
			if got := tree(t, d.dir); !maps.Equal(got, map[string]string{"f": test.want}) {
				t.Errorf("%s: got %q, want %q: %v", name, got, test.want, reply.Error)
			}
		}
	}
}

func TestOnePatchAddsUpdatesMovesAndDeletes(t *testing.T) {
	for _, tool := range []string{"apply_patch", "rune@apply-patch", "rune__apply-patch"} {
		d := newDesk(t, map[string]string{"a": "1\n", "b": "2\n", "c.bin": "\x00", "d.bin": "\x00\x01"})
		reply := d.with(t, tool, patchArgs{envelope("*** Add File: new/e\n+5\n*** Update File: a\n-1\n+one\n" +
			"*** Update File: b\n*** Move to: new/b\n@@\n-2\n+two\n*** Delete File: c.bin\n*** Update File: d.bin\n*** Move to: b")})
		if got := tree(t, d.dir); !maps.Equal(got, map[string]string{"a": "one\n", "new/b": "two\n", "new/e": "5\n", "b": "\x00\x01"}) {
			t.Errorf("got %q: %v", got, reply.Error)
		}
		if !strings.HasPrefix(string(reply.Result), `{"added":1,"updated":1,"moved":2,"deleted":1,"files":[{"path":"new/e","action":"added"},`) {
			t.Errorf("got %s", reply.Result)
		}
	}
}

func TestACopyIsOfTheFileBeforeThePatch(t *testing.T) {
	d := newDesk(t, map[string]string{"a": "1\n"})
	reply := d.with(t, "apply_patch", patchArgs{"diff --git a/a b/a\nold mode 100644\nnew mode 100755\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n" +
		"diff --git a/a b/b\ncopy from a\ncopy to b\n"})
	if got := tree(t, d.dir); !maps.Equal(got, map[string]string{"a*": "2\n", "b": "1\n"}) {
		t.Errorf("got %q: %v", got, reply.Error)
	}
}

func TestARefusedPatchChangesNothing(t *testing.T) {
	files := map[string]string{"a": "1\n", "f": "int pin = 7;\nint wait = 500;\nint tries = 3;\n", "same": strings.Repeat("x\n", 50_000)}
	d := newDesk(t, files)
	const good, goodDiff = "*** Update File: a\n-1\n+2\n*** Add File: new/b\n+3\n", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
	const diff = goodDiff + "--- a/f\n+++ b/f\n"
	for _, test := range []struct {
		patch string
		code  tools.Code
		words string
	}{
		{envelope(good + "*** Update File: f\n int wait = 500;\n-int tries = 4;"), tools.Failed, `at line 2: line 3 is "int tries = 3;", not "int tries = 4;"`},
		{envelope(good + "*** Update File: f\n-int pin = 6;\n+int pin = 7;"), tools.Failed, "applied already"},
		{envelope(good + "*** Update File: f\n-int tries = 3;\n@@\n-int pin = 7;"), tools.Failed, "file's order"},
		{envelope(good + "*** Update File: f\n-int pin = 7;\n*** End of File"), tools.Failed, "ends the file"},
		{envelope(good + "*** Update File: f\n@@ int waits\n+x"), tools.Failed, "nearest match is at line 2"},
		{envelope(good + "*** Update File: f\nint pin = 7;"), tools.InvalidArgs, "line 8 of the patch"},
		{envelope(good + "*** Update File: f"), tools.InvalidArgs, "no lines"},
		{envelope(good + "*** Update File: f\n*** Move to: a"), tools.Failed, "there already"},
		{envelope(good + "*** Add File: f\n+x"), tools.Failed, "there already"},
		{envelope(good + "*** Add File: g\nx"), tools.InvalidArgs, "start with +"},
		{envelope(good + "*** Add File: ../g\n+x"), tools.Denied, "leads out"},
		{envelope(good + "*** Add File: new\n+x"), tools.InvalidArgs, "folder"}, // fails only once "a" has been replaced
		{envelope(good + "*** Delete File: g"), tools.NotFound, "no file"},
		{envelope(good + "*** Delete File: f\n*** Update File: f\n+x"), tools.NotFound, "after it is deleted"},
		{envelope(good + "*** Rename File: f"), tools.InvalidArgs, "out of place"},
		{envelope("*** Update File: same\n" + strings.Repeat(" x\n", 20_000) + "-y"), tools.TooLarge, "too long"},
		{envelope(strings.Repeat("*** Delete File: a\n", maxPaths+1)), tools.TooLarge, "1001 files"},
		{"*** Begin Patch\n" + good, tools.InvalidArgs, "cut off"},
		{diff + "@@ -1,2 +1,5 @@\n-int pin = 7;\n+int pin", tools.InvalidArgs, "cut off"},
		{diff + "@@\n-int pin = 7;\n\nint wait = 500;\n+x\n", tools.InvalidArgs, "outside a hunk"},
		{diff + "@@ -1,2 +1,2 @@\n-int pin = 7;\nint wait = 500;\n+x\n", tools.InvalidArgs, "not a line of a hunk"},
		{diff + "@@\n-int pin = 7;\n+int pin = 8;\nint led = 9;\n", tools.InvalidArgs, "not a line of a hunk"},
		{strings.Repeat("\n", maxPatch), tools.TooLarge, "lines"},
		{diff + "@@ -9,0 +10 @@\n+x\n", tools.Failed, "past its end"},
		{diff, tools.InvalidArgs, "no hunk"},
		{goodDiff + "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-int pin = 7;\n", tools.Failed, "does not show"},
		{goodDiff + "Binary files a/x and b/x differ\n", tools.InvalidArgs, "binary"},
		{goodDiff + "diff --git a/l b/l\nnew file mode 120000\n", tools.InvalidArgs, "link"},
		{"change the pin", tools.InvalidArgs, "names no file"},
		{strings.Repeat("x", maxPatch+1), tools.TooLarge, "limit"},
	} {
		wantFailure(t, test.words, d.with(t, "apply_patch", patchArgs{test.patch}), test.code, test.words)
		if got := tree(t, d.dir); !maps.Equal(got, files) {
			t.Fatalf("%s: the files are now %.300s", test.words, jsontext.Of(got))
		}
	}
}

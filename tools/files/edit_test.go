package files

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (d desk) with(t *testing.T, tool string, args any) tools.Reply {
	return d.call(t, tool, string(jsontext.Of(args)))
}

// tree has the regular files under dir. An executable one's name ends in "*".
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	testenv.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			found[path[len(dir)+1:]+strings.Repeat("*", int(info.Mode()>>6&1))] = string(testenv.Read(t, path))
		}
		return err
	}))
	return found
}

func wantFailure(t *testing.T, name string, reply tools.Reply, code tools.Code, words string) {
	t.Helper()
	if got := reply.Error; got == nil || got.Code != code || got.Hint == "" || !strings.Contains(got.Message+got.Hint, words) {
		t.Errorf("%s: got %s%.600s, want %s with %q", name, reply.Result, jsontext.Of(got), code, words)
	}
}

func TestAnEditKeepsHowTheFileIsStored(t *testing.T) {
	for name, test := range map[string]struct{ file, before, after, want string }{
		"LF":              {"a\nb\nc\n", "a\nb", "x\ny\nz", "x\ny\nz\nc\n"},
		"CRLF":            {"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n"},
		"CRLF typed":      {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"CRLF, last line": {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"CRLF, from LF":   {"a\r\nb\r\n", "\nb", "", "a\r\n"},
		"CR":              {"a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"},
		"mixed":           {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nB\nB\nc\n", "a\r\nB\nB\nc\r\nd\n"},
		"BOM":             {bom + "a\n", "a\n", "", bom},
		"BOM typed":       {bom + "a\n", bom + "a", "b", bom + "b\n"},
		"Windows-1252":    {"21 \xb0C \x80\x81\n", "°C", "°F ±1€", "21 \xb0F \xb11\x80 \x80\x81\n"},
		"stray byte":      {"21 °C\xff\n", "21", "ä", "ä °C\xff\n"},
		"UTF-16 LE":       {"\xff\xfea\x00\r\x00\n\x00", "a", "é\n😀", "\xff\xfe\xe9\x00\r\x00\n\x00\x3d\xd8\x00\xde\r\x00\n\x00"},
		"UTF-16 BE":       {"\xfe\xff\x00a", "a", "b", "\xfe\xff\x00b"},
		"no pattern":      {"a.*[$1]", ".*[", `$0\1`, `a$0\1$1]`},
	} {
		d := newDesk(t, map[string]string{"f": test.file})
		testenv.Must(t, os.Chmod(filepath.Join(d.dir, "f"), 0o755))
		resultOf[editResult](t, d.with(t, "file_edit", map[string]any{"file_path": "f", "old_string": test.before, "new_string": test.after}))
		if got := tree(t, d.dir); !maps.Equal(got, map[string]string{"f*": test.want}) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestReplaceAllAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(most int) (text string) {
		for range random.IntN(most) {
			text += []string{"a", "b", "é", "è", "\n"}[random.IntN(5)]
		}
		return text
	}
	for range 5000 {
		text, before, after, end := "\n"+some(20), some(4), some(4), []string{"\n", "\r\n"}[random.IntN(2)]
		got, result, err := edit(strings.ReplaceAll(text, "\n", end), editArgs{"f", before, after, true})
		want := strings.ReplaceAll(strings.ReplaceAll(text, before, after), "\n", end)
		if possible := before != "" && before != after && strings.Contains(text, before); possible != (err == nil) ||
			possible && (got != want || result.Replacements != strings.Count(text, before)) {
			t.Fatalf("%q to %q in %q with %q: got %q, %v", before, after, text, end, got, err)
		}
	}
}

func TestMatchesAcrossEveryEdgeOfAWindow(t *testing.T) {
	for gap := window - 10; gap < window+40; gap++ {
		filler := strings.Repeat("x", gap)
		got, result, err := edit(strings.Repeat(filler+"\r\na\r\nb", 3), editArgs{"f", "\na\nb", "\nc", true})
		if err != nil || got != strings.Repeat(filler+"\r\nc", 3) || result.Replacements != 3 {
			t.Fatalf("after %d bytes: got %+v, %v", gap, result, err)
		}
	}
}

// BenchmarkTheLargestFile is for B/op, which shows how many copies of the file are made.
func BenchmarkTheLargestFile(b *testing.B) {
	text := strings.Repeat("a reading of 21.5\r\n", maxFile/40) + "end"
	wide, _ := form{encoding: utf16Little}.encode("f", text)
	for name, data := range map[string][]byte{"UTF-8": []byte(text + text[:len(text)-1]), "UTF-16": wide} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := rewrite("f", data, func(text string) (string, error) {
					edited, _, err := edit(text, editArgs{"f", "end", "the\nend", false})
					return edited, err
				})
				testenv.Must(b, err)
			}
		})
	}
}

func TestARefusedEditChangesNothing(t *testing.T) {
	files := map[string]string{
		"pump.c": "void setup() {\r\n\tpinMode(PUMP, OUTPUT);\r\n}\r\nvoid loop() {\r\n\tdelay(500);\r\n}\r\n",
		"aaa":    "aaa", "latin": "21 \xb0C", "elf": "\x7fELF\x00", "many": strings.Repeat("x", 100_000), "empty": "",
	}
	d := newDesk(t, files)
	for _, test := range []struct {
		args  editArgs
		code  tools.Code
		words string
	}{
		{editArgs{"pump.c", "void loop() {\n    delay(500);", "", false}, tools.Failed, `at line 4: line 5 is "\tdelay(500);", not "    delay(500);"`},
		{editArgs{"pump.c", "pinmode(pump,OUTPUT)", "", false}, tools.Failed, "nearest match is at line 2"},
		{editArgs{"pump.c", "5: \tdelay(500);", "", false}, tools.Failed, "nearest match is at line 5"},
		{editArgs{"pump.c", "quartz jackhammer", "", false}, tools.Failed, "nothing in it is similar"},
		{editArgs{"empty", "a", "", false}, tools.Failed, "nothing in it is similar"},
		{editArgs{"pump.c", "void", "int", false}, tools.Failed, "at lines 1, 4"},
		{editArgs{"aaa", "aa", "b", false}, tools.Failed, "more than once, at line 1"},
		{editArgs{"aaa", "aaa", "aaa", false}, tools.InvalidArgs, "differ"},
		{editArgs{"latin", "C", "Ω", false}, tools.Failed, "iconv"},
		{editArgs{"elf", "ELF", "", false}, tools.Failed, "binary"},
		{editArgs{"many", "x", files["many"], true}, tools.TooLarge, "grow"},
		{editArgs{"pump.cc", "a", "b", false}, tools.NotFound, `did you mean "pump.c"`},
	} {
		wantFailure(t, test.args.OldString, d.with(t, "file_edit", test.args), test.code, test.words)
	}
	if !maps.Equal(tree(t, d.dir), files) {
		t.Error("a file changed")
	}
}

// Each caller has tools of its own, so that they share only the folder, as processes do.
func TestConcurrentEditsAreAllKept(t *testing.T) {
	d := newDesk(t, map[string]string{"list": "end\n"})
	const callers = 12
	var group sync.WaitGroup
	for n := range callers {
		own := desk{tools.NewRegistry(tools.Options{}), d.dir}
		testenv.Must(t, own.Add(New(Options{Workspace: d.dir})...))
		group.Go(func() {
			edited := own.with(t, "file_edit", editArgs{"list", "end", fmt.Sprintf("edit %d\nend", n), false})
			patched := d.with(t, "apply_patch", patchArgs{envelope(fmt.Sprintf("*** Update File: list\n+patch %d\n end", n))})
			if !edited.OK || !patched.OK {
				t.Error(edited.Error, patched.Error)
			}
		})
	}
	group.Wait()
	if got := tree(t, d.dir)["list"]; strings.Count(got, "\n") != 2*callers+1 {
		t.Errorf("the file holds %q", got)
	}
}

func TestNothingLeavesTheWorkspaceWhileLinksChange(t *testing.T) {
	top := t.TempDir()
	private := map[string]string{"key": "same\nSECRET\n", "SECRET": "same\n"}
	for name, content := range private {
		testenv.Write(t, top, "private/"+name, content)
	}
	d := desk{tools.NewRegistry(tools.Options{}), filepath.Join(top, "workspace")}
	testenv.Must(t, d.Add(New(Options{Workspace: d.dir})...))
	testenv.Write(t, d.dir, "real/key", "same\n")
	in := func(name string) string { return filepath.Join(d.dir, name) }
	testenv.Must(t, os.Symlink("../private", in("out")))

	calls := func(folder string) (worked int) {
		key := folder + "/key"
		for _, call := range []struct {
			tool string
			args any
		}{
			{"file_edit", editArgs{key, "same", "same too", true}},
			{"file_edit", editArgs{key, "secret", "x", false}},
			{"apply_patch", patchArgs{envelope("*** Update File: " + key + "\n same\n+more\n*** Add File: " + folder + "/new/planted\n+x")}},
			{"apply_patch", patchArgs{envelope("*** Update File: " + key + "\n*** Move to: taken")}},
			{"file_read", readArgs{Path: "taken"}},
			{"apply_patch", patchArgs{envelope("*** Update File: taken\n*** Move to: " + folder + "/planted")}},
			{"apply_patch", patchArgs{envelope("*** Delete File: " + key)}},
			{"file_write", writeArgs{key, "same\n"}},
			{"file_list", listArgs{folder}},
			{"file_search", globArgs{Pattern: "**", Path: folder}},
			{"content_search", searchArgs{Pattern: ".", Path: folder}},
		} {
			reply := d.with(t, call.tool, call.args)
			if text, _ := json.Marshal(reply); strings.Contains(string(text), "SECRET") {
				t.Errorf("%s gave %s", call.tool, text)
			}
			if reply.OK {
				worked++
			}
		}
		return worked
	}
	for _, folder := range []string{"out", "../private", "real/../../private", filepath.Join(top, "private")} {
		if worked := calls(folder); worked > 0 {
			t.Errorf("%d calls worked on %s", worked, folder)
		}
	}

	// "door" is by turns a real folder and a link that leads out. The calls may make it, too.
	stop := make(chan struct{})
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for n := 0; ; n++ {
			select {
			case <-stop:
				return
			default:
			}
			name := []string{"real", "out"}[n%2]
			if os.Rename(in(name), in("door")) == nil {
				time.Sleep(time.Duration(n%7) * 100 * time.Microsecond)
				_ = os.Rename(in("door"), in(name))
			} else {
				_ = os.Rename(in("door"), in(fmt.Sprint("made", n)))
			}
		}
	})
	for range 60 {
		calls("door")
	}
	close(stop)
	swapper.Wait()
	if got := tree(t, filepath.Join(top, "private")); !maps.Equal(got, private) {
		t.Errorf("outside there is now %q", got)
	}
}

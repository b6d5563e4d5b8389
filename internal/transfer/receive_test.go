package transfer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestOnlyWhoMayFlashMayStageAndNobodyIsAsked(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	for i, test := range []struct {
		rules   tools.Rules
		refusal string
	}{
		{tools.Rules{}, `hardware_flash needs "flash"`},
		{tools.Rules{Allow: []string{Tool}}, `hardware_flash needs "flash"`},
		{tools.Rules{Allow: []string{"*"}, Deny: []string{"flash"}}, `hardware_flash needs "flash"`},
		{tools.Rules{Allow: []string{"flash"}, Deny: []string{Tool}}, Tool},
		{tools.Rules{Ask: []string{"*"}, Deny: []string{"flash"}}, `hardware_flash needs "flash"`},
		{tools.Rules{Ask: []string{"read"}}, `hardware_flash needs "flash"`},
		{tools.Rules{Allow: []string{"read", "flash"}}, ""},
		{tools.Rules{Allow: []string{"hardware_flash"}}, ""},
		{tools.Rules{Allow: []string{"flash"}, Deny: []string{"read"}}, ""},
		{tools.Rules{Ask: []string{"flash"}}, ""},
		{tools.Rules{Ask: []string{"read", "flash"}}, ""},
		{tools.Rules{Ask: []string{"hardware_*"}}, ""},
		{tools.Rules{Ask: []string{"*"}}, ""},
	} {
		d.rule(test.rules)
		_, err := prepare(t, noise(t, fmt.Sprint(i), 2000), Options{}).Send(t.Context(), d.call, Target{Board: "pump", ChunkBytes: 256})
		if test.refusal == "" {
			testenv.Must(t, err)
			continue
		}
		wantError(t, err, tools.Denied, test.refusal)
		if _, err := os.Stat(d.folder); err == nil {
			t.Errorf("%v let it write", test.rules)
		}
	}
	if d.asked.Load() != 0 || d.audited.Load() != 0 {
		t.Errorf("%d chunks asked, and %d were audited", d.asked.Load(), d.audited.Load())
	}
	if slices.ContainsFunc(d.gate.ForModel(tools.Principal{Origin: tools.CLI}), func(tool tools.Info) bool { return tool.Name == Tool }) {
		t.Error("a model is shown the tool")
	}

	d.rule(tools.Rules{Allow: []string{"flash"}, Ask: []string{Tool}})
	if sent := d.send(prepare(t, noise(t, "by name", 2000), Options{}), "pump"); int(d.asked.Load()) != sent.Calls {
		t.Errorf("under ask by its name, %d of %d calls asked", d.asked.Load(), sent.Calls)
	}
}

// wholeStream is the one call that a script needs for a small file.
func wholeStream(file, stream []byte) object {
	return object{"board": "pump", "sha256": hashOf(file), "stream": shortHash(stream), "size": len(stream), "data": stream}
}

func TestABadChunkIsRefusedAndStagesNothing(t *testing.T) {
	t.Parallel()
	d, file := newDevice(t), noise(t, "a", 300)
	bomb := make([]byte, boards.MaxImageFile+1)
	for _, test := range []struct {
		args object
		code tools.Code
		says string
	}{
		{object{"sha256": "../config.toml"}, tools.InvalidArgs, "64 hexadecimal"},
		{object{"stream": "../../config.tom"}, tools.InvalidArgs, "16 hexadecimal"},
		{object{"base": "0"}, tools.InvalidArgs, "16 hexadecimal"},
		{object{"size": nil}, tools.InvalidArgs, "both stream and size"},
		{object{"size": maxStream + 1}, tools.InvalidArgs, fmt.Sprint(maxStream)},
		{object{"offset": 1}, tools.InvalidArgs, "past the stream's size"},
		{object{"sha256": hashOf(nil)}, wrongHash, "another sha256"},
		{wholeStream(file, []byte("\x1f\x8b gzip")), wrongHash, "raw DEFLATE"},
		{wholeStream(bomb, deflate(bomb)), wrongHash, "more than the limit"},
	} {
		wantError(t, d.use(Tool, wholeStream(file, deflate(file)), test.args).Error, test.code, test.says)
	}
	if left := (folder{path: d.folder}).list(); left != nil {
		t.Errorf("the folder has %v", left)
	}
	// A file need not be reduced.
	result(t, d.use(Tool, wholeStream(file, deflate(file))))
	result(t, d.use("hardware_flash", object{"board": "pump", "staged": hashOf(file), "dry_run": true}))
}

func TestAFlashOfADamagedOrEvictedFileWritesNothing(t *testing.T) {
	t.Parallel()
	d, firmware := newDevice(t), prepare(t, noise(t, "a", 300), Options{})
	path := filepath.Join(d.folder, firmware.hash)
	for _, spoil := range []func() error{func() error { return os.Truncate(path, 100) }, func() error { return os.Remove(path) }} {
		sent := d.send(firmware, "pump")
		testenv.Must(t, spoil())
		wantError(t, d.use("hardware_flash", object{"board": "pump"}, sent.Args).Error, NotStaged, "send it again")
	}
	wantError(t, d.use("hardware_flash", object{"board": "pump", "staged": "../config.toml"}).Error, tools.InvalidArgs, "64 hexadecimal")
	if program, _ := d.set.Program("pump"); program.Version != 0 {
		t.Errorf("the board has %+v", program)
	}
}

func TestTheFileOfAnAcceptedFlashStays(t *testing.T) {
	t.Parallel()
	d, waiting, other := newDevice(t), prepare(t, noise(t, "a", 300), Options{}), prepare(t, noise(t, "b", 300), Options{})
	d.send(waiting, "pump")
	d.wanted = []string{strings.ToUpper(waiting.hash)}
	refused := func(why string) {
		t.Helper()
		_, err := other.Send(t.Context(), d.call, Target{Board: "pump"})
		wantError(t, err, NoRoom, why)
	}
	d.free.Store(diskMargin + 100)
	refused("free some space")
	d.free.Store(2 * diskMargin)
	testenv.Must(t, os.Truncate(filepath.Join(d.folder, waiting.hash), maxFolderBytes))
	refused("flashes that wait")
	d.wanted = nil
	if d.send(other, "pump"); !slices.Equal(folder{path: d.folder}.hashes(), []string{other.hash}) {
		t.Error("a file that no flash names did not make way")
	}
}

func TestAFullDiskKeepsWhatHasArrived(t *testing.T) {
	t.Parallel()
	d, firmware := newDevice(t), prepare(t, noise(t, "a", 20_000), Options{})
	target := Target{Board: "pump", ChunkBytes: 1000}
	// There is room for no chunk, and then for chunks but not for the file.
	for _, room := range []int64{0, 2000} {
		d.free.Store(diskMargin + room)
		_, err := firmware.Send(t.Context(), d.call, target)
		wantError(t, err, NoRoom, "free some space")
	}
	d.free.Store(2 * diskMargin)
	if sent := d.send(firmware, "pump"); sent.Bytes > maxOffer {
		t.Errorf("%d bytes were sent again", sent.Bytes)
	}
}

func TestAFolderDropsWhatWasUsedLongestAgo(t *testing.T) {
	t.Parallel()
	f := folder{path: t.TempDir()}
	notes := testenv.Write(t, f.path, "notes.txt", "mine")
	// The files are from the future, as they are for a Pi that has just started.
	hash := func(i int) string { return hashOf([]byte{byte(i)}) }
	for i := range maxFolderFiles {
		later := time.Now().Add(time.Duration(i+1) * time.Hour)
		testenv.Must(t, os.Chtimes(testenv.Write(t, f.path, hash(i), []byte{byte(i)}), later, later))
	}
	f.touch(hash(0))
	for _, i := range []int{100, 101} {
		testenv.Must(t, f.put(hash(i), []byte{byte(i)}, ""))
	}
	if got := f.hashes(); len(got) != maxFolderFiles || !slices.Equal(got[:3], []string{hash(101), hash(100), hash(0)}) || got[len(got)-1] != hash(3) {
		t.Errorf("it kept %.4s", got)
	}
	testenv.Must(t, os.Truncate(f.at(hash(3)), maxFolderBytes-100))
	testenv.Must(t, f.makeRoom(hash(0), 100, ""))
	if _, err := os.Stat(f.at(hash(3))); err == nil || f.get(hash(4)) == nil || !bytes.Equal(testenv.Read(t, notes), []byte("mine")) {
		t.Errorf("it kept %.4s", f.hashes())
	}
}

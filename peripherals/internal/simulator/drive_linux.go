package simulator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/boards"
)

// driveAway is how long the drive is gone after a copy.
const driveAway = 150 * time.Millisecond

// drive is an ST-Link's USB drive.
type drive struct {
	board  *Board
	folder string
}

// ServeDrive makes folder the drive of the board's ST-Link, until the board is
// closed. The first bytes of a .bin file halt the program. Once the file is
// closed, it is flashed and started, and the drive's files all vanish. They come
// back without it, and with a FAIL.TXT if it was refused.
func (b *Board) ServeDrive(folder string) error {
	if len(b.options.Board.DriveCodes) == 0 {
		return fmt.Errorf("the %s has no drive", b.options.Board.Name)
	}
	d := &drive{board: b, folder: folder}
	events, err := d.watch()
	if err == nil {
		err = d.appear("")
	}
	if err != nil {
		_ = events.Close()
		return fmt.Errorf("serving a simulated drive: %w", err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { d.serve(events) })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closers = append(b.closers, func() error {
		err := events.Close()
		serving.Wait()
		d.vanish()
		return err
	})
	return nil
}

func (d *drive) watch() (*os.File, error) {
	if err := os.MkdirAll(d.folder, 0o755); err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w", err)
	}
	_, err = unix.InotifyAddWatch(fd, d.folder, unix.IN_MODIFY|unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO)
	return os.NewFile(uintptr(fd), "inotify"), err
}

func (d *drive) serve(events *os.File) {
	buffer := make([]byte, 4096)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		for rest := buffer[:n]; len(rest) > 0; {
			mask, end := binary.NativeEndian.Uint32(rest[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			if rest = rest[end:]; !strings.EqualFold(filepath.Ext(name), ".bin") {
				continue
			}
			if d.board.halt(); mask&unix.IN_MODIFY == 0 {
				d.take(name)
			}
		}
	}
}

func (d *drive) take(name string) {
	program, err := d.load(name)
	failure := ""
	if !errors.Is(err, fs.ErrNotExist) { // else the copy was given up
		failure = d.flash(program)
	}
	d.vanish(name)
	d.board.boot(false)
	time.Sleep(driveAway)
	_ = d.appear(failure) // a folder that has gone is a drive that stays away
}

// load reads no more than it takes to know that a file is too large.
func (d *drive) load(name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(d.folder, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(d.board.options.Board.Flash().Size)+1))
}

// flash erases the units that the program touches, whole, and programs it.
func (d *drive) flash(program []byte) (failure string) {
	b := d.board
	area := b.options.Board.Flash().Span()
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(program) < 8 || !d.pointsToRAM(binary.LittleEndian.Uint32(program)):
		return "The file is in no format that the probe knows."
	case len(program) > int(area.Size):
		return "The file is larger than the flash."
	case b.options.ReadProtected:
		return "The target's flash could not be written."
	}
	for _, unit := range b.options.Board.Units() {
		if offset := unit.Start - area.Start; offset < uint32(len(program)) {
			copy(b.flash[offset:], erased(unit.Size))
			b.unitWrites++
		}
	}
	copy(b.flash, program)
	return ""
}

func (d *drive) pointsToRAM(stack uint32) bool {
	return slices.ContainsFunc(d.board.options.Board.Chip.Regions, func(region boards.Region) bool {
		return region.Name != boards.Flash && region.Span().Contains(boards.Span{Start: stack - 4, Size: 4})
	})
}

// vanish removes MBED.HTM first, and appear brings it last, so that a drive with
// that file is whole, as a real one always is.
func (d *drive) vanish(others ...string) {
	for _, name := range append([]string{"MBED.HTM", "DETAILS.TXT", "FAIL.TXT"}, others...) {
		_ = os.Remove(filepath.Join(d.folder, name)) // not all are there
	}
}

func (d *drive) appear(failure string) (err error) {
	put := func(name, text string) {
		draft := filepath.Join(d.folder, ".draft")
		err = errors.Join(err, os.WriteFile(draft, []byte(text+"\r\n"), 0o644), os.Rename(draft, filepath.Join(d.folder, name)))
	}
	if failure != "" {
		put("FAIL.TXT", failure)
	}
	put("DETAILS.TXT", "Version: 0221\r\nBuild:   simulated")
	put("MBED.HTM", `<meta http-equiv="refresh" content="0; url=http://mbed.org/device/?code=`+
		d.board.options.Board.DriveCodes[0]+`02210123456789ABCDEF"/>`)
	return err
}

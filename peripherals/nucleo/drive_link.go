package nucleo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	driveBlock = 512
	// driveChunk is what is sent between looks at the context: about a second's worth.
	driveChunk = 32 << 10

	driveStaleHint = "its mount is probably stale: unmount it, and mount it again or leave that to edgeclaw, which mounts it afresh each time"
)

// driveLink holds back a program's last block until Close, because the probe
// starts the program as soon as it has it all.
type driveLink struct {
	way    *driveWay
	volume driveVolume
	before driveView
	file   *os.File // from a good Write until Close
	last   []byte
}

func (l *driveLink) Identity() peripherals.Identity {
	return peripherals.Identity{Bootloader: "ST-Link drive, board code " + l.before.code}
}

func (l *driveLink) Read(context.Context, string, uint32, []byte) error {
	return tools.Errorf(peripherals.NotReadable, driveCannotRead).WithHint(`set way = "gdb" or "uart" in config.toml`)
}

// Write takes the whole program, as raw bytes: not every probe knows another format.
func (l *driveLink) Write(ctx context.Context, address uint32, data []byte) error {
	flash := l.way.options.Board.Flash()
	if address != flash.Start || len(data) == 0 || len(data) > int(flash.Size) || l.file != nil {
		return tools.Errorf(peripherals.BadImage, "the drive takes one whole program, from 0x%x and within %d bytes", flash.Start, flash.Size).
			WithHint(`join the parts into one image, or set way = "gdb" or "uart" in config.toml`)
	}
	size := max(2, (len(data)+driveBlock-1)/driveBlock) * driveBlock
	data = slices.Concat(data, bytes.Repeat([]byte{boards.Erased}, size-len(data)))
	file, err := l.create(size)
	if err != nil {
		return l.explain(err)
	}
	for chunk := range slices.Chunk(data[:size-driveBlock], driveChunk) {
		if err = ctx.Err(); err == nil {
			_, err = file.Write(chunk)
		}
		if err == nil {
			err = syncData(file)
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = clock.Sleep(ctx, l.way.timing.halt)
	}
	if err != nil {
		abandonCopy(file)
		return l.explain(err)
	}
	l.file, l.last = file, data[size-driveBlock:]
	return nil
}

// create makes the program's file, unless it is known that it would not fit.
func (l *driveLink) create(size int) (*os.File, error) {
	folder := l.volume.folder
	var err error
	if l.before, err = l.way.inspect(folder); err != nil {
		return nil, err
	}
	if l.before.program != "" { // of a copy that was cut short
		if err := os.Remove(filepath.Join(folder, l.before.program)); err != nil {
			return nil, err
		}
	}
	var space unix.Statfs_t
	if unix.Statfs(folder, &space) == nil && space.Blocks > 0 && space.Bavail*uint64(space.Bsize) < uint64(size) {
		return nil, unix.ENOSPC
	}
	return os.OpenFile(filepath.Join(folder, driveProgram), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

// abandonCopy removes the file before closing it, so that it never looks whole.
func abandonCopy(file *os.File) {
	_, _ = os.Remove(file.Name()), file.Close() // the drive may have gone
}

func (l *driveLink) explain(err error) error {
	folder := l.volume.folder
	_, explained := errors.AsType[*tools.Error](err)
	switch {
	case explained, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, unix.ENOSPC) && l.before.failure != nil:
		// A probe that cannot reach its chip shrinks the drive.
		return tools.Errorf(peripherals.LinkFailed, "the drive at %s is full, and its FAIL.TXT says %.200q", folder, l.before.failureText).
			WithHint("check the chip's power and the ST-Link's two jumpers; or else %s", driveStaleHint)
	case errors.Is(err, unix.ENOSPC):
		return tools.Errorf(peripherals.LinkFailed, "the drive at %s is full", folder).WithHint(driveStaleHint)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return l.way.denied(folder)
	}
	return tools.Errorf(peripherals.LinkFailed, "the copy to the drive failed: %v", err).WithHint("check the cable and the board's power")
}

// Close ends the copy and waits for the probe's verdict.
func (l *driveLink) Close(ctx context.Context) error {
	defer l.volume.release(ctx) //nolint:errcheck // the next attach clears a mount that is left
	if l.file == nil {
		return nil
	}
	copyErr := l.finishCopy()
	view, err := l.awaitReturn(ctx)
	switch {
	case err == nil && view.failedSince(l.before):
		return tools.Errorf(peripherals.WriteRefused, "the ST-Link refused the program: its FAIL.TXT says %.200q", view.failureText).
			WithHint("check that the image is for this board, the chip's power and the ST-Link's two jumpers, and that the flash is not protected")
	case copyErr != nil:
		return l.explain(copyErr)
	}
	return err
}

func (l *driveLink) finishCopy() error {
	file := l.file
	l.file = nil
	// A drive that has already been and gone cannot have had the last block.
	_, err := os.Stat(file.Name())
	if err == nil {
		_, err = file.Write(l.last)
	}
	if err != nil {
		abandonCopy(file)
		return err
	}
	return cmp.Or(file.Sync(), file.Close())
}

// awaitReturn waits for the drive to be there without our file, which only the
// probe removes, or to show a new FAIL.TXT. It may be away too briefly to see.
func (l *driveLink) awaitReturn(ctx context.Context) (driveView, error) {
	timing := l.way.timing
	deadline := time.Now().Add(timing.comeBack)
	for {
		pause := timing.poll
		if l.volume.owner != nil {
			pause = timing.remount
			_ = l.volume.release(ctx) // attach tries again
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return driveView{}, err
		}
		var view driveView
		volume, err := l.way.attach(ctx)
		if err == nil {
			l.volume = volume
			view, err = l.way.inspect(volume.folder)
		}
		switch {
		case err == nil && (view.program == "" || view.failedSince(l.before)):
			return view, nil
		case time.Now().Before(deadline):
		case err == nil:
			return view, tools.Errorf(peripherals.LinkFailed, "the drive at %s still shows the copy after %v, so it is not known what the chip holds", l.volume.folder, timing.comeBack).
				WithHint(driveStaleHint)
		default:
			return view, tools.Errorf(peripherals.LinkFailed, "the drive did not come back in %v, so it is not known what the chip holds: %v", timing.comeBack, err).
				WithHint("%s", tools.AsError(err).Hint)
		}
	}
}

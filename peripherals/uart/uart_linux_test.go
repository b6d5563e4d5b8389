package uart

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// plug puts a new pty at path, and returns the device's end of it.
func plug(t *testing.T, path string) *os.File {
	master, slave, err := pty.Open()
	testenv.Must(t, err)
	t.Cleanup(func() { master.Close() })
	slave.Close()
	testenv.Must(t, os.Symlink(slave.Name(), path))
	return master
}

func meter(t *testing.T, options Options) (_ peripherals.Sender, path string) {
	folder := t.TempDir()
	options.Name, options.Place.Path = "meter", filepath.Join(folder, "serial0")
	device, err := newDevice(options, usb.Bus{Root: folder})
	testenv.Must(t, err)
	t.Cleanup(func() { device.Close() })
	return device, options.Place.Path
}

func wantRead(t *testing.T, from io.Reader, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); !bytes.Equal(got, want) {
		t.Errorf("got %.40q (%v), want %.40q", got, err, want)
	}
}

func TestEveryByteGoesThroughUnchanged(t *testing.T) {
	device, path := meter(t, Options{})
	far := plug(t, path)
	console, out := io.Pipe()
	defer console.Close()
	_, err := device.Listen(t.Context(), out)
	testenv.Must(t, err)
	data := make([]byte, 100_000)
	for i := range data {
		data[i] = byte(i + i>>8)
	}
	go io.CopyN(far, far, int64(len(data))) //nolint:errcheck // an echo that fails shows below
	sent := make(chan error)
	go func() { sent <- device.Send(t.Context(), data) }()
	wantRead(t, console, data)
	testenv.Must(t, <-sent)
}

func TestTheLineGetsItsSpeedAndFormat(t *testing.T) {
	device, path := meter(t, Options{Baud: 9600, Format: "7o2"})
	far := plug(t, path)
	_, err := device.Listen(t.Context(), io.Discard)
	testenv.Must(t, err)
	mode, err := unix.IoctlGetTermios(int(far.Fd()), unix.TCGETS)
	testenv.Must(t, err)
	// A pty keeps only these.
	if got := mode.Cflag & (unix.CBAUD | unix.CSTOPB | unix.PARODD); got != unix.B9600|unix.CSTOPB|unix.PARODD {
		t.Errorf("its flags are %#o", got)
	}
	for flags, want := range map[uint32]string{
		unix.CS8: "8N1", unix.CS8 | unix.PARODD: "8N1", unix.CS5 | unix.PARENB: "5E1", unix.CS7 | unix.PARENB | unix.PARODD | unix.CSTOPB: "7O2",
	} {
		if got := formatOf(flags); got != want {
			t.Errorf("%#o reads as %s, want %s", flags, got, want)
		}
	}
}

func TestCloseEndsAQuietLineAndFreesIt(t *testing.T) {
	device, path := meter(t, Options{})
	plug(t, path)
	for range 3 {
		closed, err := device.Listen(t.Context(), io.Discard)
		testenv.Must(t, err)
		testenv.Must(t, device.Close())
		<-closed
		flashtest.WantError(t, tools.Failure("", device.Send(t.Context(), []byte("x"))), peripherals.LinkFailed)
	}
}

func TestASendThatCannotEndIsCancelled(t *testing.T) {
	device, path := meter(t, Options{})
	far := plug(t, path)
	_, err := device.Listen(t.Context(), io.Discard)
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = far.Read(make([]byte, 1))
		cancel()
	}()
	flashtest.WantError(t, tools.Failure("", device.Send(ctx, make([]byte, 1<<20))), tools.Cancelled, "took only")
	go io.Copy(io.Discard, far) //nolint:errcheck // it ends with the pty
	testenv.Must(t, device.Send(t.Context(), []byte("the next one works")))
}

func TestTheDaemonFollowsThePort(t *testing.T) {
	t.Parallel()
	device, path := meter(t, Options{})
	first, host := plug(t, path), flashtest.NewHost(t, peripherals.Options{})
	testenv.Must(t, host.Add(device, peripherals.Settings{}))
	host.BeDaemon()
	hear := func(far *os.File, word string) {
		testenv.Eventually(t, word, func() bool {
			fmt.Fprintln(far, word)
			return bytes.Contains(host.Call("serial_read", flashtest.Args{"cursor": 0}).Result, []byte(word))
		})
	}
	hear(first, "before")
	testenv.Must(t, os.Remove(path))
	first.Close()
	host.AwaitEvent("board_unplugged")
	second := plug(t, path)
	host.AwaitEvent("board_plugged")
	hear(second, "after")
}

func TestAPortThatCannotBeHadSaysWhy(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(t *testing.T, path string)
		code  tools.Code
		text  string
	}{
		"missing": {func(*testing.T, string) {}, peripherals.PortMissing, "is not there"},
		"a file": {func(t *testing.T, path string) {
			testenv.Must(t, os.WriteFile(path, nil, 0o600))
		}, peripherals.PortMissing, "not a serial port"},
		"busy": {func(t *testing.T, path string) {
			plug(t, path)
			held, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
			testenv.Must(t, err)
			defer held.Close()
			holder := exec.Command("sleep", "600")
			holder.Stdin = held
			testenv.Start(t, holder)
		}, peripherals.PortBusy, "in use by sleep (pid"},
		"forbidden": {func(t *testing.T, path string) {
			plug(t, path)
			testenv.Must(t, os.Chmod(path, 0))
			// Root may open anything, so this thread gives that up, and ends with the test.
			runtime.LockOSThread()
			testenv.Must(t, unix.Setfsuid(65534))
		}, peripherals.PortDenied, "usermod -aG"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			device, path := meter(t, Options{})
			// In a test of its own, so that the folder is cleared with full rights.
			t.Run("listen", func(t *testing.T) {
				test.spoil(t, path)
				_, err := device.Listen(t.Context(), io.Discard)
				flashtest.WantError(t, tools.Failure("", err), test.code, test.text)
			})
		})
	}
}

package nucleo

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// openOCDWay has devices, each "POSITION PRODUCT SERIAL", on a bus that no host
// has, so that OpenOCD never finds a real probe. A place's path is under dev.
func openOCDWay(t *testing.T, entry boards.Board, place peripherals.Place, devices ...string) *debugWay {
	root := t.TempDir()
	for i, device := range devices {
		fields := strings.SplitN(device, " ", 3)
		folder, port := filepath.Join(root, "sys/bus/usb/devices", fields[0]), fmt.Sprint("ttyACM", i)
		for name, content := range map[string]string{"idVendor": "0483", "idProduct": fields[1], "serial": fields[2], "1:1.2/tty/" + port: ""} {
			testenv.Write(t, folder, name, content)
		}
		testenv.Write(t, root, "dev/"+port, "")
	}
	if place.Path != "" {
		place.Path = filepath.Join(root, "dev", place.Path)
	}
	way, err := newBoard(Options{Name: "pump", Board: entry, Place: place}, usb.Bus{Root: root}, line.Open)
	testenv.Must(t, err)
	return way.(*debugWay)
}

func TestOpenOCDIsGivenTheRightProbeOrNone(t *testing.T) {
	two := []string{"99-1 374b AA", "99-2 374e BB", "99-3 5740 CC"}
	for name, test := range map[string]struct {
		place   peripherals.Place
		devices []string
		want    string
	}{
		"the only one":            {devices: two[1:], want: "99-2"},
		"none":                    {devices: two[2:], want: "port_missing"},
		"several":                 {devices: two, want: "wrong_board"},
		"by serial":               {peripherals.Place{Serial: "bb"}, two, "99-2"},
		"by position":             {peripherals.Place{USBPort: "99-1"}, two, "99-1"},
		"by console":              {peripherals.Place{Path: "ttyACM1"}, two, "99-2"},
		"console on an adapter":   {peripherals.Place{Path: "ttyACM1"}, two[1:], "99-2"},
		"unplugged, by serial":    {peripherals.Place{Serial: "AA"}, two[1:], "port_missing"},
		"unplugged, by console":   {peripherals.Place{Path: "ttyACM7"}, two[1:], "port_missing"},
		"something else is there": {peripherals.Place{USBPort: "99-3"}, two, "wrong_board"},
	} {
		way := openOCDWay(t, debugEntry(t, debugF401), test.place, test.devices...)
		probe, err := way.probe()
		got := probe.Position
		if err != nil {
			got = string(tools.AsError(err).Code)
		}
		if got != test.want || way.Route().Present != (got != "port_missing") {
			t.Errorf("%s: got %s (%v), and %+v", name, got, err, way.Route())
		}
	}
}

func TestOpenOCDTakesEveryNucleosScriptAndItsErrorIsPassedOn(t *testing.T) {
	testenv.Program(t, "openocd", "openocd")
	for _, entry := range boards.Builtin().Boards() {
		if entry.OpenOCD == "" {
			continue
		}
		for _, purpose := range []peripherals.Purpose{peripherals.ForReading, peripherals.ForFlashing} {
			_, err := openOCDWay(t, entry, peripherals.Place{}, "99-1.2 374b NONE").Connect(t.Context(), purpose)
			debugWantError(t, err, peripherals.PortMissing, "OpenOCD: open failed")
		}
	}
}

func TestOpenOCDMissingSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := openOCDWay(t, debugEntry(t, debugF401), peripherals.Place{}, "99-1 374b NONE").Connect(t.Context(), peripherals.ForReading)
	debugWantError(t, err, tools.Unavailable, "apt install openocd")
}

func TestOpenOCDTakesTextAsText(t *testing.T) {
	const text = `a"}; [error run] $x \n {é 1`
	if got := testenv.Run(t, "", testenv.Program(t, "openocd", "openocd"), "-c", "echo "+tclWord(text), "-c", "shutdown"); !strings.Contains(got, "\n"+text+"\n") {
		t.Errorf("it printed %s", got)
	}
	entry := debugEntry(t, debugF401)
	_, err := openOCDWay(t, entry, peripherals.Place{}, `99-1 374b "; [error run]`).Connect(t.Context(), peripherals.ForReading)
	debugWantError(t, err, peripherals.PortMissing, "open failed")
	entry.OpenOCD = text
	_, err = openOCDWay(t, entry, peripherals.Place{}, "99-1 374b NONE").Connect(t.Context(), peripherals.ForReading)
	debugWantError(t, err, tools.Unavailable, "Can't find "+text)
}

// openOCDDummy puts the dummy adapter in the place of the ST-Link. Its memory
// reads as FF. It has no SWD, and can neither reset nor run, so those are only noted.
func openOCDDummy(t *testing.T) (noted func() string) {
	testenv.Program(t, "openocd", "openocd")
	scripts := t.TempDir()
	t.Setenv("OPENOCD_SCRIPTS", scripts)
	notes := testenv.Write(t, scripts, "notes", "")
	testenv.Write(t, scripts, "interface/stlink.cfg", `adapter driver dummy; adapter speed 1000
rename transport real_transport
proc transport args {}`)
	testenv.Write(t, scripts, "dummy.cfg", `rename transport ""; rename real_transport transport
jtag newtap t cpu -irlen 4
target create t.cpu arm7tdmi -chain-position t.cpu
flash bank f faux 0x08000000 0x100000 0 0 t.cpu
proc note text {set file [open `+tclWord(notes)+` a]; puts $file $text; close $file}
lappend post_init_commands {proc reset mode {note "reset $mode"; halt}; proc resume {} {note resume}}`)
	return func() string { return string(testenv.Read(t, notes)) }
}

func openOCDDummyWay(t *testing.T) *debugWay {
	entry := debugEntry(t, "qemu-stm32f405")
	entry.OpenOCD, entry.USB = "dummy.cfg", []string{"0483:374b"}
	return openOCDWay(t, entry, peripherals.Place{}, "99-1 374b NONE")
}

// openOCDListeners lists a process's listening sockets as the kernel spells them.
func openOCDListeners(t *testing.T, pid string) (addresses []string) {
	files, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	sockets := string(testenv.Read(t, "/proc/"+pid+"/net/tcp"))
	for _, file := range files {
		target, _ := os.Readlink(file)
		for row := range strings.Lines(sockets) {
			const listening = "0A"
			if fields := strings.Fields(row); fields[3] == listening && target == "socket:["+fields[9]+"]" {
				addresses = append(addresses, fields[1])
			}
		}
	}
	return addresses
}

func TestOpenOCDIsStartedSpokenToAndStopped(t *testing.T) {
	noted, ctx := openOCDDummy(t), t.Context()
	link := debugConnect(t, openOCDDummyWay(t), peripherals.ForFlashing).(*debugLink)
	sector := bytes.Repeat([]byte{boards.Erased}, 64<<10)
	got := make([]byte, 67)
	if err := link.Read(ctx, boards.Flash, 0x08000001, got); err != nil || !bytes.HasPrefix(sector, got) {
		t.Errorf("read %x, %v", got, err)
	}
	for _, got := range [][]byte{make([]byte, 72), make([]byte, 35)} {
		if err := link.readByCommand(ctx, 0x08000000, got); err != nil || !bytes.HasPrefix(sector, got) {
			t.Errorf("read %x by command, %v", got, err)
		}
	}
	testenv.Must(t, link.Write(ctx, 0x08010000, sector))
	copy(sector, bytes.Repeat([]byte("\x00\x00\x02\x20\x01\x01\x01\x08#$}*"), 1000))
	testenv.Must(t, link.Write(ctx, 0x08010000, sector))
	debugWantError(t, link.Write(ctx, 0x08000000, sector[:16<<10]), peripherals.WriteRefused, "65536 bytes at a time")
	if err := link.client.Erase(ctx, boards.Span{Start: 0x09000000, Size: 64 << 10}); !gdb.Refused(err) {
		t.Errorf("an erase outside the flash: %v", err)
	}
	if _, err := link.client.Monitor(ctx, "nonsense"); !gdb.Refused(err) || !strings.Contains(err.Error(), "invalid command") {
		t.Errorf("an unknown command: %v", err)
	}
	if got, err := link.client.Monitor(ctx, "reset_config"); !strings.Contains(got, "connect_assert_srst") {
		t.Errorf("reset_config is %q, %v", got, err)
	}
	pid, err := link.client.Monitor(ctx, "pid")
	testenv.Must(t, err)
	if got := openOCDListeners(t, strings.TrimSpace(pid)); len(got) != 1 || !strings.HasPrefix(got[0], "0100007F:") {
		t.Errorf("it listens on %q, want one port of 127.0.0.1", got)
	}
	if notes := noted(); !strings.HasPrefix(notes, "reset init\n") || strings.Contains(notes, "run") {
		t.Errorf("before Close it did:\n%s", notes)
	}
	testenv.Must(t, link.Close(ctx))
	select {
	case <-link.openOCD.exited:
	default:
		t.Error("OpenOCD still runs")
	}
	if !strings.Contains(noted(), "reset run\n") {
		t.Errorf("it did:\n%s", noted())
	}
}

func TestOpenOCDIsStoppedWhenItsStartIsCancelled(t *testing.T) {
	openOCDDummy(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := openOCDDummyWay(t).Connect(ctx, peripherals.ForReading)
	debugWantError(t, err, tools.Cancelled, "")
}

func TestOpenOCDResumesTheCoreAndEndsWhenWeAreKilled(t *testing.T) {
	const role = "EDGECLAW_TEST_HOLD_OPENOCD"
	if os.Getenv(role) != "" {
		link := debugConnect(t, openOCDDummyWay(t), peripherals.ForReading).(*debugLink)
		fmt.Println(link.address, "is held")
		time.Sleep(testenv.Patience)
		return
	}
	noted := openOCDDummy(t)
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	holder := testenv.Start(t, command)
	holder.Await("is held")
	holder.Stop(syscall.SIGKILL)
	testenv.Eventually(t, "OpenOCD to resume the core and free its port", func() bool {
		listener, err := net.Listen("tcp", strings.Fields(holder.Output())[0])
		return err == nil && listener.Close() == nil && noted() == "resume\n"
	})
}

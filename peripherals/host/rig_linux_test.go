package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"
	"periph.io/x/conn/v3/gpio/gpiotest"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/spi"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

type object = flashtest.Args

var wantResult, wantError = flashtest.WantResult, flashtest.WantError

// rig is a made-up computer: a folder for its files, and a stand-in for its
// kernel's GPIO ioctls, with periph's test pins behind them.
type rig struct {
	*Machine
	t     *testing.T
	gate  *tools.Registry
	chips map[string]*fakeChip // by file name
	// mailbox, unless nil, is the firmware's answer.
	mailbox *uint32

	mu      sync.Mutex
	changes []string
}

type fakeChip struct {
	name, label string
	lines       []*fakeLine
}

type fakeLine struct {
	gpiotest.Pin
	output   bool
	consumer string
	// lock is a file that is locked while the line is claimed, as the kernel ties a
	// claim to a descriptor.
	lock string
}

func newRig(t *testing.T) *rig {
	r := &rig{Machine: New(Options{Disk: t.TempDir()}), t: t, gate: tools.NewRegistry(tools.Options{}), chips: map[string]*fakeChip{}}
	r.root, r.ioctl = t.TempDir(), r.kernel
	r.openI2C = func(int) (i2c.BusCloser, error) { return nil, errors.New("no I²C in this test") }
	r.openSPI = func(int, int) (spi.PortCloser, error) { return nil, errors.New("no SPI in this test") }
	testenv.Must(t, r.gate.Add(r.Tools()...))
	t.Cleanup(func() { testenv.Must(t, r.Close()) })
	return r
}

// configure adds the host entry, and returns the pin tools.
func (r *rig) configure(settings peripherals.Settings) *flashtest.Host {
	header, err := r.Peripheral("pi")
	testenv.Must(r.t, err)
	set := flashtest.NewHost(r.t, peripherals.Options{})
	testenv.Must(r.t, set.Add(header, settings))
	return set
}

func (r *rig) callAs(origin tools.Origin, tool string, args object) tools.Reply {
	encoded, _ := json.Marshal(args)
	return r.gate.Call(r.t.Context(), tools.Principal{Origin: origin}, tools.Request{Tool: tool, Args: encoded})
}

func (r *rig) call(tool string, args object) tools.Reply { return r.callAs(tools.CLI, tool, args) }

func (r *rig) file(path, text string) string {
	path = filepath.Join(r.root, path)
	testenv.Must(r.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
	return path
}

func (r *rig) chip(name, label string, lineNames ...string) []*fakeLine {
	chip := &fakeChip{name: name, label: label}
	for offset, lineName := range lineNames {
		chip.lines = append(chip.lines, &fakeLine{Pin: gpiotest.Pin{N: lineName, Num: offset}, lock: r.file(fmt.Sprintf("claims/%s.%d", name, offset), "")})
	}
	r.file("dev/"+name, "")
	r.chips[name] = chip
	return chip.lines
}

// pi5 has its header on a chip that is not the first, and under two names.
func (r *rig) pi5() []*fakeLine {
	lineNames := []string{"ID_SDA", "ID_SCL"}
	for n := 2; n < 28; n++ {
		lineNames = append(lineNames, fmt.Sprint("GPIO", n))
	}
	r.chip("gpiochip0", "gpio-brcmstb@107d508500", "-", "2712_WAKE", "GPIO17")
	lines := r.chip("gpiochip1", "pinctrl-rp1", append(lineNames, "FAN_TACH", "2712_WAKE")...)
	r.file("dev/gpiochip4", "")
	r.chips["gpiochip4"] = r.chips["gpiochip1"]
	return lines
}

func (l *fakeLine) claim() (fd int, err error) {
	if fd, err = unix.Open(l.lock, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil && (l.consumer != "" || unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil) {
		return 0, errors.Join(unix.EBUSY, unix.Close(fd))
	}
	return fd, err
}

func (l *fakeLine) claimed() bool {
	fd, err := l.claim()
	return err != nil || unix.Close(fd) != nil
}

func (r *rig) lineOf(file *os.File) *fakeLine {
	opened, _ := file.Stat()
	for _, chip := range r.chips {
		for _, line := range chip.lines {
			if lock, _ := os.Stat(line.lock); os.SameFile(opened, lock) {
				return line
			}
		}
	}
	panic(file.Name() + " is no line")
}

func (r *rig) kernel(file *os.File, request uintptr, argument unsafe.Pointer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	chip := r.chips[filepath.Base(file.Name())]
	switch request {
	case unix.GPIO_GET_CHIPINFO_IOCTL:
		info := (*unix.GPIOChipInfo)(argument)
		copy(info.Name[:], chip.name)
		copy(info.Label[:], chip.label)
		info.Lines = uint32(len(chip.lines))
	case unix.GPIO_V2_GET_LINEINFO_IOCTL:
		info := (*unix.GPIOV2LineInfo)(argument)
		line := chip.lines[info.Offset]
		copy(info.Name[:], line.N)
		copy(info.Consumer[:], line.consumer)
		info.Flags = map[bool]uint64{true: flagOutput, false: flagInput}[line.output] | map[bool]uint64{true: flagUsed}[line.claimed()]
	case unix.GPIO_V2_GET_LINE_IOCTL:
		wanted := (*unix.GPIOV2LineRequest)(argument)
		line := chip.lines[wanted.Offsets[0]]
		fd, err := line.claim()
		if wanted.Fd = int32(fd); err != nil {
			return err
		}
		return r.apply(line, &wanted.Config)
	case setConfigIoctl:
		return r.apply(r.lineOf(file), (*unix.GPIOV2LineConfig)(argument))
	case unix.GPIO_V2_LINE_GET_VALUES_IOCTL:
		if values := (*unix.GPIOV2LineValues)(argument); r.lineOf(file).Read() {
			values.Bits = values.Mask & 1
		}
	case mailboxIoctl:
		if words := (*[7]uint32)(argument); r.mailbox != nil && *words == [7]uint32{28, 0, 0x30046, 4} {
			words[1], words[4], words[5] = 1<<31, 1<<31|4, *r.mailbox
		}
	default:
		return unix.ENOTTY
	}
	return nil
}

// apply follows the kernel: an output is low unless an attribute says otherwise.
func (r *rig) apply(line *fakeLine, config *unix.GPIOV2LineConfig) error {
	switch config.Flags {
	case 0:
		return nil
	case flagInput | flagPullUp:
		line.output, r.changes = false, append(r.changes, line.N+"=released")
		return line.In(gpio.PullUp, gpio.NoEdge)
	case flagInput | flagRising | flagFalling, flagInput | flagRising | flagFalling | flagPullUp:
		debounce := config.Attrs[0]
		r.changes = append(r.changes, fmt.Sprintf("%s=edges,up:%v,debounce:%d", line.N, config.Flags&flagPullUp != 0, debounce.Attr.Flags*debounce.Mask))
		return nil
	case flagOutput:
		level := gpio.Level(slices.ContainsFunc(config.Attrs[:config.Num_attrs], func(a unix.GPIOV2LineConfigAttribute) bool {
			return a.Attr.Id == unix.GPIO_V2_LINE_ATTR_ID_OUTPUT_VALUES && a.Mask&a.Attr.Flags&1 != 0
		}))
		line.output, r.changes = true, append(r.changes, line.N+"="+level.String())
		return line.Out(level)
	}
	return unix.EINVAL
}

// wantChanges checks all that has happened to the lines since it was last called.
func (r *rig) wantChanges(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.changes, " "); got != want {
		r.t.Errorf("the lines went %q, want %q", got, want)
	}
	r.changes = nil
}

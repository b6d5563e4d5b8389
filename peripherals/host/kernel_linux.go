package host

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/gpio"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// This file speaks version 2 of the GPIO character device. periph's gpioioctl driver
// does too, but its Read makes an input of an output, and its first Out(High) is low
// for a moment: either would cut a board's power.

// From linux/gpio.h.
const (
	setConfigIoctl = 0xc110b40d

	flagUsed     = 1 << 0
	flagInput    = 1 << 2
	flagOutput   = 1 << 3
	flagRising   = 1 << 4
	flagFalling  = 1 << 5
	flagPullUp   = 1 << 8
	flagPullDown = 1 << 9
	flagNoBias   = 1 << 10

	// A struct gpio_v2_line_event, and the id in it.
	edgeSize, edgeIDOffset = 48, 8
	risingEdge             = 1
)

type ioctlFunc func(file *os.File, request uintptr, argument unsafe.Pointer) error

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// listLines returns the lines in reach, and why there are none or may be more.
func (m *Machine) listLines() (lines []*gpioLine, trouble error) {
	seen := map[string]bool{}
	for _, device := range m.glob("dev/gpiochip*") {
		more, err := m.listChip(device, seen)
		switch {
		case errors.Is(err, fs.ErrPermission):
			trouble = m.denied(device, "gpio")
		case err != nil:
			trouble = tools.Errorf(peripherals.LinkFailed, "cannot list the lines of /%s: %v", device, err).WithHint("GPIO needs Linux 5.10 or later")
		}
		lines = append(lines, more...)
	}
	if len(lines) == 0 {
		trouble = cmp.Or[error](trouble, tools.Errorf(peripherals.PortMissing, "this host has no GPIO: there is no /dev/gpiochip*").
			WithHint("in a container, pass the device in, as with --device /dev/gpiochip0"))
	}
	return lines, trouble
}

func (m *Machine) listChip(device string, seen map[string]bool) (lines []*gpioLine, err error) {
	file, err := os.Open(filepath.Join(m.root, device))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var chip unix.GPIOChipInfo
	if err := m.ioctl(file, unix.GPIO_GET_CHIPINFO_IOCTL, unsafe.Pointer(&chip)); err != nil {
		return nil, err
	}
	name, label := unix.ByteSliceToString(chip.Name[:]), unix.ByteSliceToString(chip.Label[:])
	if seen[name] { // Raspberry Pi OS links gpiochip4 to gpiochip0
		return nil, nil
	}
	seen[name] = true
	for offset := range chip.Lines {
		info := unix.GPIOV2LineInfo{Offset: offset}
		if err := m.ioctl(file, unix.GPIO_V2_GET_LINEINFO_IOCTL, unsafe.Pointer(&info)); err != nil {
			return nil, err
		}
		lines = append(lines, &gpioLine{
			lineID: lineID{name, int(offset)}, device: device, label: label,
			name: unix.ByteSliceToString(info.Name[:]), consumer: unix.ByteSliceToString(info.Consumer[:]),
			used: info.Flags&flagUsed != 0, output: info.Flags&flagOutput != 0,
		})
	}
	return lines, nil
}

// config carries an output's level with its direction, so it never has another.
func (mode lineMode) config() (config unix.GPIOV2LineConfig) {
	switch mode {
	case released:
		config.Flags = flagInput | flagPullUp
	case drivenLow, drivenHigh:
		values := unix.GPIOV2LineAttribute{Id: unix.GPIO_V2_LINE_ATTR_ID_OUTPUT_VALUES}
		if mode == drivenHigh {
			values.Flags = 1
		}
		config.Flags, config.Num_attrs, config.Attrs[0] = flagOutput, 1, unix.GPIOV2LineConfigAttribute{Attr: values, Mask: 1}
	}
	return config
}

func (m *Machine) request(line *gpioLine, mode lineMode) (*os.File, error) {
	return m.claim(line, mode.config())
}

func (m *Machine) requestEdges(line *gpioLine, input peripherals.Input) (*os.File, error) {
	bias := map[peripherals.Bias]uint64{peripherals.PullUp: flagPullUp, peripherals.PullDown: flagPullDown, peripherals.NoBias: flagNoBias}
	config := unix.GPIOV2LineConfig{Flags: flagInput | flagRising | flagFalling | bias[input.Bias]}
	if input.Debounce > 0 {
		period := unix.GPIOV2LineAttribute{Id: unix.GPIO_V2_LINE_ATTR_ID_DEBOUNCE}
		*(*uint32)(unsafe.Pointer(&period.Flags)) = uint32(input.Debounce.Microseconds()) // a union's 32-bit member
		config.Num_attrs, config.Attrs[0] = 1, unix.GPIOV2LineConfigAttribute{Attr: period, Mask: 1}
	}
	return m.claim(line, config)
}

// readEdges returns when the line is closed, or its chip goes.
func readEdges(line *os.File, receive func(high bool)) error {
	for buffer := make([]byte, 16*edgeSize); ; {
		size, err := line.Read(buffer)
		if err != nil {
			return err
		}
		for edge := range slices.Chunk(buffer[:size-size%edgeSize], edgeSize) {
			receive(binary.NativeEndian.Uint32(edge[edgeIDOffset:]) == risingEdge)
		}
	}
}

func (m *Machine) claim(line *gpioLine, config unix.GPIOV2LineConfig) (*os.File, error) {
	chip, err := os.Open(filepath.Join(m.root, line.device))
	if err != nil {
		return nil, err
	}
	defer chip.Close()
	request := unix.GPIOV2LineRequest{Offsets: [64]uint32{uint32(line.offset)}, Num_lines: 1, Config: config}
	copy(request.Consumer[:], "edgeclaw")
	if err := m.ioctl(chip, unix.GPIO_V2_GET_LINE_IOCTL, unsafe.Pointer(&request)); err != nil {
		return nil, err
	}
	// Go then waits for edges in its poller, where closing the file ends the wait.
	if err := unix.SetNonblock(int(request.Fd), true); err != nil {
		return nil, errors.Join(err, unix.Close(int(request.Fd)))
	}
	return os.NewFile(uintptr(request.Fd), line.pin), nil
}

func (m *Machine) reconfigure(line *os.File, mode lineMode) error {
	return m.ioctl(line, setConfigIoctl, unsafe.Pointer(new(mode.config())))
}

func (m *Machine) level(line *os.File) (gpio.Level, error) {
	values := unix.GPIOV2LineValues{Mask: 1}
	err := m.ioctl(line, unix.GPIO_V2_LINE_GET_VALUES_IOCTL, unsafe.Pointer(&values))
	return values.Bits&1 != 0, err
}

// A Raspberry Pi's firmware mailbox. The request's number holds a pointer's size.
const (
	mailboxIoctl    = 0xc0006400 | unsafe.Sizeof(uintptr(0))<<16
	mailboxAnswered = 1 << 31
	throttledTag    = 0x00030046
)

// askThrottled asks what `vcgencmd get_throttled` does.
func (m *Machine) askThrottled() (uint64, error) {
	const device = "dev/vcio"
	file, err := os.Open(filepath.Join(m.root, device))
	if errors.Is(err, fs.ErrPermission) {
		return 0, m.denied(device, "video")
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	message := struct{ size, status, tag, valueSize, tagStatus, value, end uint32 }{size: 28, tag: throttledTag, valueSize: 4}
	if err := m.ioctl(file, mailboxIoctl, unsafe.Pointer(&message)); err != nil {
		return 0, err
	}
	if message.status != mailboxAnswered || message.tagStatus&mailboxAnswered == 0 {
		return 0, errors.New("the firmware did not answer")
	}
	return uint64(message.value), nil
}

// blockSize is the unit of a file system's counts.
func blockSize(disk *unix.Statfs_t) uint64 { return uint64(disk.Frsize) }

func readOnly(disk *unix.Statfs_t) bool { return disk.Flags&unix.ST_RDONLY != 0 }

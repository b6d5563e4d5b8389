package host

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"periph.io/x/conn/v3/i2c"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// The addresses outside these are reserved. 0 calls every device at once.
const firstAddress, lastAddress tools.Address = 0x08, 0x77

const stuckBusHint = "check that SDA and SCL have pull-ups, that neither is shorted, and that every device has power"

type i2cBus struct {
	Bus int `json:"bus,omitempty" default:"1" min:"0" max:"1023"`
}

func (m *Machine) useI2C(number int) (i2c.BusCloser, error) {
	kind := bus{
		name: "I²C", pattern: "dev/i2c-*", group: "i2c",
		enable: "on a Raspberry Pi, run `sudo raspi-config nonint do_i2c 0`; elsewhere, enable its overlay and `sudo modprobe i2c-dev`",
	}
	if err := m.check(kind, fmt.Sprint("dev/i2c-", number)); err != nil {
		return nil, err
	}
	opened, err := m.openI2C(number)
	if err != nil {
		return nil, tools.Errorf(peripherals.LinkFailed, "cannot use I²C bus %d: %v", number, err).WithHint("`dmesg` may say why")
	}
	return opened, nil
}

// driverAt names the kernel driver that owns an address, if one does. The kernel
// would let our transfers come between the driver's own.
func (m *Machine) driverAt(bus int, address tools.Address) string {
	target, err := os.Readlink(filepath.Join(m.root, fmt.Sprintf("sys/bus/i2c/devices/%d-%04x/driver", bus, uint32(address))))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// unanswered knows ENXIO, EREMOTEIO and EIO, with which drivers report a missing
// acknowledgement. periph keeps only an error's text.
func unanswered(err error) bool {
	return slices.ContainsFunc([]string{"no such device or address", "remote I/O error", "input/output error"},
		func(cause string) bool { return strings.HasSuffix(err.Error(), cause) })
}

type i2cDevice struct {
	Address tools.Address `json:"address"`
	// Driver is the kernel driver that has the device, which was then not asked.
	Driver string `json:"driver,omitempty"`
}

type scanResult struct {
	Bus     int         `json:"bus"`
	Devices []i2cDevice `json:"devices"`
}

func (m *Machine) i2cScanTool() *tools.Tool {
	return tools.New(tools.Spec[i2cBus]{
		Name: "i2c_scan", Description: "List the devices on one of the host's I2C buses.", Risk: []tools.Class{tools.Read}, Available: m.available,
	}, m.scanI2C)
}

// scanI2C only ever reads. Even an empty write corrupts some EEPROMs, and locks others.
func (m *Machine) scanI2C(ctx context.Context, args i2cBus) (scanResult, error) {
	result := scanResult{Bus: args.Bus, Devices: []i2cDevice{}}
	bus, err := m.useI2C(args.Bus)
	if err != nil {
		return result, err
	}
	defer bus.Close()
	for address := firstAddress; address <= lastAddress; address++ {
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		driver := m.driverAt(args.Bus, address)
		if driver == "" {
			if err := bus.Tx(uint16(address), nil, make([]byte, 1)); err != nil && unanswered(err) {
				continue
			} else if err != nil {
				return result, busFault(args.Bus, address, err).WithDetails(result)
			}
		}
		result.Devices = append(result.Devices, i2cDevice{address, driver})
	}
	if len(result.Devices) > int(lastAddress-firstAddress) {
		return result, tools.Errorf(peripherals.LinkFailed, "every address on I²C bus %d seems to answer, so SDA is stuck low", args.Bus).WithHint(stuckBusHint)
	}
	return result, nil
}

func busFault(bus int, address tools.Address, err error) *tools.Error {
	fault := tools.Errorf(peripherals.LinkFailed, "I²C bus %d failed at %s: %v", bus, address, err)
	if strings.HasSuffix(err.Error(), "not supported") {
		return fault.WithHint("this adapter may speak only SMBus: choose another bus")
	}
	return fault.WithHint(stuckBusHint)
}

type i2cArgs struct {
	i2cBus
	Address tools.Address `json:"address" jsonschema:"7 bits, such as 0x76"`
	Write   string        `json:"write,omitempty" max:"32768" jsonschema:"hex bytes to send first, such as a register's number"`
	Read    int           `json:"read,omitempty" min:"0" max:"4096" jsonschema:"how many bytes to read then"`
}

func (a i2cArgs) parse() ([]byte, error) {
	if a.Address < firstAddress || a.Address > lastAddress {
		fault := tools.Errorf(tools.InvalidArgs, "address cannot be %s", a.Address)
		if half := a.Address / 2; a.Address > 0x7f && half <= lastAddress {
			return nil, fault.WithHint("a datasheet's 8-bit address includes the read bit: use %s", half)
		}
		return nil, fault.WithHint("use %s to %s", firstAddress, lastAddress)
	}
	data, err := parseBytes(a.Write)
	if err == nil && len(data)+a.Read == 0 {
		return nil, nothingToTransfer()
	}
	return data, err
}

func nothingToTransfer() error {
	return tools.Errorf(tools.InvalidArgs, "there is nothing to transfer").WithHint("set write, read or both")
}

type transferResult struct {
	Bus     int           `json:"bus"`
	Address tools.Address `json:"address,omitempty"`
	Wrote   int           `json:"wrote"`
	Hex     string        `json:"hex"`
}

func (m *Machine) i2cTransferTool() *tools.Tool {
	return tools.New(tools.Spec[i2cArgs]{
		Name: "i2c_transfer", Description: "Write to a device on the host's I2C bus, read from it, or both.",
		Risk: []tools.Class{tools.Read, tools.Actuate}, Available: m.available, Adapt: adaptBytes,
		// To one device a byte is a register's number, and to the next it is eight relays.
		Needs: func(args i2cArgs) (tools.Needs, error) {
			data, err := args.parse()
			if len(data) > 0 {
				return tools.Needs{All: []tools.Class{tools.Read, tools.Actuate}}, err
			}
			return tools.Needs{All: []tools.Class{tools.Read}}, err
		},
	}, m.transferI2C)
}

func (m *Machine) transferI2C(_ context.Context, args i2cArgs) (result transferResult, err error) {
	data, err := args.parse()
	if err != nil {
		return result, err
	}
	if driver := m.driverAt(args.Bus, args.Address); driver != "" {
		return result, tools.Errorf(peripherals.PortBusy, "%s on I²C bus %d belongs to the kernel's %s driver", args.Address, args.Bus, driver).
			WithHint("use what the driver offers under /sys, or switch off its overlay")
	}
	bus, err := m.useI2C(args.Bus)
	if err != nil {
		return result, err
	}
	defer bus.Close()
	answer := make([]byte, args.Read)
	if err := bus.Tx(uint16(args.Address), data, answer); err != nil && unanswered(err) {
		return result, tools.Errorf(peripherals.NoAnswer, "%s on I²C bus %d did not acknowledge", args.Address, args.Bus).
			WithHint("i2c_scan lists the devices; one that is busy, or dislikes a byte, does not acknowledge either")
	} else if err != nil {
		return result, busFault(args.Bus, args.Address, err)
	}
	return transferResult{Bus: args.Bus, Address: args.Address, Wrote: len(data), Hex: hex.EncodeToString(answer)}, nil
}

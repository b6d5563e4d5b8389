package host

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"periph.io/x/conn/v3/conntest"
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/i2c/i2ctest"
	"periph.io/x/conn/v3/physic"
	"periph.io/x/conn/v3/spi"
	"periph.io/x/conn/v3/spi/spitest"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// sparseBus plays back the addresses that it has a script for, and fails the others
// in the words of periph's driver.
type sparseBus struct {
	i2ctest.Playback
	absent unix.Errno
}

func (b *sparseBus) Tx(address uint16, w, r []byte) error {
	if b.Count < len(b.Ops) && b.Ops[b.Count].Addr == address || len(w) > 0 && address != 0x40 {
		return b.Playback.Tx(address, w, r)
	}
	return fmt.Errorf("sysfs-i2c: %s", b.absent.Error())
}

func i2cRig(t *testing.T, absent unix.Errno, script ...i2ctest.IO) *rig {
	r, bus := newRig(t), &sparseBus{i2ctest.Playback{Ops: script, DontPanic: true}, absent}
	r.configure(peripherals.Settings{})
	r.file("dev/i2c-1", "")
	r.openI2C = func(int) (i2c.BusCloser, error) { return bus, nil }
	t.Cleanup(func() { testenv.Must(t, bus.Close()) })
	return r
}

func TestBusToolsAreOffUntilTheHostIsConfigured(t *testing.T) {
	r := newRig(t)
	for _, tool := range r.gate.List() {
		if tool.Enabled != (tool.Name == "host_status") || !tool.Enabled && !strings.Contains(tool.Reason.Hint, `board = "host"`) {
			t.Errorf("%+v", tool)
		}
	}
}

func TestAScanOnlyReadsAndSparesDriversDevices(t *testing.T) {
	for _, absent := range []unix.Errno{unix.ENXIO, unix.EREMOTEIO, unix.EIO} {
		r := i2cRig(t, absent, i2ctest.IO{Addr: 0x50, R: []byte{0}}, i2ctest.IO{Addr: 0x77, R: []byte{0xff}})
		clock := filepath.Dir(r.file("sys/bus/i2c/devices/1-0068/name", "ds3231"))
		testenv.Must(t, os.Symlink("../../drivers/rtc-ds1307", filepath.Join(clock, "driver")))
		wantResult(t, r.callAs(tools.MQTT, "i2c_scan", nil), `[{"address":"0x50"},{"address":"0x68","driver":"rtc-ds1307"},{"address":"0x77"}]`)
		wantError(t, r.call("i2c_transfer", object{"address": "0x68", "read": 1}), peripherals.PortBusy, "rtc-ds1307")
	}
}

func TestAStuckBusIsNeitherEmptyNorFull(t *testing.T) {
	wantError(t, i2cRig(t, unix.ETIMEDOUT).call("i2c_scan", nil), peripherals.LinkFailed, "timed out", "pull-ups")
	wantError(t, i2cRig(t, unix.EOPNOTSUPP).call("i2c_scan", nil), peripherals.LinkFailed, "SMBus")
	var all []i2ctest.IO
	for address := uint16(0x08); address <= 0x77; address++ {
		all = append(all, i2ctest.IO{Addr: address, R: []byte{0}})
	}
	wantError(t, i2cRig(t, unix.ENXIO, all...).call("i2c_scan", nil), peripherals.LinkFailed, "stuck low")
}

func TestEverySpellingOfBytesSendsTheSame(t *testing.T) {
	for _, write := range []any{"0af4", "0A F4\r\n", "0xa,0XF4", "0x0af4", "0a:f4", []int{10, 244}, []string{"0x0a", "0xF4"}} {
		r := i2cRig(t, unix.ENXIO, i2ctest.IO{Addr: 0x76, W: []byte{0x0a, 0xf4}, R: []byte{0x60, 0x01}})
		wantResult(t, r.call("i2c_transfer", object{"address": "0x76", "write": write, "read": 2}), `"wrote":2,"hex":"6001"`)
	}
}

func TestABadTransferSendsNothing(t *testing.T) {
	r := i2cRig(t, unix.ENXIO)
	for _, test := range []struct {
		args object
		code tools.Code
		text string
	}{
		{object{"address": 0, "write": "06"}, tools.InvalidArgs, "0x8 to 0x77"},
		{object{"address": "0xec", "read": 1}, tools.InvalidArgs, "use 0x76"},
		{object{"address": 0x76}, tools.InvalidArgs, "nothing to transfer"},
		{object{"address": 0x76, "write": "1 2"}, tools.InvalidArgs, "two digits"},
		{object{"address": 0x76, "write": "0x"}, tools.InvalidArgs, "two digits"},
		{object{"address": 0x76, "write": 10}, tools.InvalidArgs, "cannot be a number"},
		{object{"address": 0x76, "write": []int{256}}, tools.InvalidArgs, "0 to 255"},
		{object{"address": 0x76, "write": []string{"10"}}, tools.InvalidArgs, "0 to 255"},
		{object{"address": 0x76, "write": strings.Repeat("00", 4097)}, tools.TooLarge, "4096"},
		{object{"address": 0x40, "write": "00"}, peripherals.NoAnswer, "i2c_scan"},
	} {
		wantError(t, r.call("i2c_transfer", test.args), test.code, test.text)
	}
	wantError(t, r.call("spi_transfer", object{"write": "00", "read": 4096}), tools.TooLarge, "4097")
}

func TestWhoeverMayOnlyReadCannotSendAByte(t *testing.T) {
	r := i2cRig(t, unix.ENXIO, i2ctest.IO{Addr: 0x20, R: []byte{0x7f}})
	wantResult(t, r.callAs(tools.MQTT, "i2c_transfer", object{"address": 0x20, "read": 1}), `"hex":"7f"`)
	wantError(t, r.callAs(tools.MQTT, "i2c_transfer", object{"address": 0x20, "write": "00", "read": 1}), tools.Denied, "actuate")
	wantError(t, r.callAs(tools.MQTT, "spi_transfer", object{"read": 1}), tools.Denied, "actuate")
}

type notedPort struct {
	spitest.Playback
	note string
}

func (p *notedPort) Connect(speed physic.Frequency, mode spi.Mode, bits int) (spi.Conn, error) {
	p.note += fmt.Sprintf(" %v %v %d", speed, mode, bits)
	return p.Playback.Connect(speed, mode, bits)
}

func TestSPIExchangesBytesAtItsModeAndSpeed(t *testing.T) {
	r, port := newRig(t), &notedPort{}
	port.Ops = []conntest.IO{{W: []byte{0x9f, 0, 0, 0}, R: []byte{0xff, 0xef, 0x40, 0x18}}}
	r.configure(peripherals.Settings{})
	r.file("dev/spidev0.1", "")
	r.openSPI = func(bus, chipSelect int) (spi.PortCloser, error) {
		port.note = fmt.Sprint(bus, chipSelect)
		return port, nil
	}
	wantResult(t, r.call("spi_transfer", object{"chip_select": 1, "write": "9f", "read": 3, "mode": 3, "speed_hz": 500000}), `"hex":"ffef4018"`)
	if port.note != "0 1 500kHz Mode3 8" {
		t.Errorf("it was opened as %s", port.note)
	}
}

func w1Text(scratchpad, verdict, value string) string {
	return fmt.Sprintf("%s : crc=%s %s\n%s t=%s\n", scratchpad, scratchpad[24:], verdict, scratchpad, value)
}

const warmScratchpad, powerOnScratchpad = "72 01 4b 46 7f ff 0e 10 57", "50 05 4b 46 7f ff 0c 10 1c"

func TestOnlyASoundReadingIsATemperature(t *testing.T) {
	r := newRig(t)
	r.configure(peripherals.Settings{})
	r.file(oneWireDevices+"/00-400000000000/name", "") // what a floating line makes up
	wantError(t, r.call("onewire_temperature", nil), tools.NotFound, "pull-up")
	r.file(oneWireDevices+"/28-00000a/w1_slave", w1Text(warmScratchpad, "YES", "23125"))
	wantError(t, r.call("onewire_temperature", object{"sensor": "../28-00000a"}), tools.NotFound, "it has 28-00000a")
	for text, cause := range map[string]string{
		w1Text(warmScratchpad, "NO", "23125"):                "bad CRC",
		w1Text("72 01 4b 46 7f ff 0e 10 58", "YES", "23125"): "bad CRC",
		w1Text(powerOnScratchpad, "YES", "85000"):            "power-on",
		w1Text("00 00 00 00 00 00 00 00 00", "YES", "0"):     "stuck low",
		w1Text(warmScratchpad, "YES", "127937"):              "cannot measure",
		w1Text(warmScratchpad, "YES", ""):                    "no reading",
		"":                                                   "no reading",
	} {
		r.file(oneWireDevices+"/28-00000b/w1_slave", text)
		wantError(t, r.call("onewire_temperature", object{"sensor": "28-00000B"}), BadReading, "28-00000b", cause)
		wantResult(t, r.call("onewire_temperature", nil), `{"sensor":"28-00000a","celsius":23.125},{"sensor":"28-00000b","error"`, cause)
	}
}

func TestStatusOfAPiOnAWeakSupply(t *testing.T) {
	r := newRig(t)
	for path, text := range map[string]string{
		"sys/firmware/devicetree/base/model":                  "Raspberry Pi 4 Model B Rev 1.4\x00",
		"sys/class/thermal/thermal_zone0/type":                "battery\n",
		"sys/class/thermal/thermal_zone0/temp":                "20000\n",
		"sys/class/thermal/thermal_zone1/type":                "cpu-thermal\n",
		"sys/class/thermal/thermal_zone1/temp":                "61348\n",
		"sys/devices/platform/soc/soc:firmware/get_throttled": "50004\n",
		"proc/loadavg": "0.52 0.40 0.31 1/201 999\n",
		"proc/uptime":  "86400.51 300000.10\n",
		"proc/meminfo": "MemTotal:        8000000 kB\nMemFree:  1 kB\nMemAvailable:     5000000 kB\n",
	} {
		r.file(path, text)
	}
	reply := r.callAs(tools.MQTT, "host_status", nil)
	wantResult(t, reply, `"model":"Raspberry Pi 4 Model B Rev 1.4","celsius":61.3`, `"now":["throttled"],"since_boot":["under_voltage","throttled"]`, "stronger",
		`"load":[0.52,0.4,0.31],"uptime_seconds":86400`, `"memory":{"total_bytes":8192000000,"available_bytes":5120000000}`, `"disk":{"total_bytes"`)
	if strings.Contains(string(reply.Result), "unknown") {
		t.Errorf("got %s", reply.Result)
	}
}

func TestStatusInventsNothing(t *testing.T) {
	r := newRig(t)
	r.options.Disk = filepath.Join(r.root, "gone")
	r.file("proc/meminfo", "MemTotal: 8 kB\n")
	r.file("proc/loadavg", "busy")
	wantResult(t, r.call("host_status", nil), fmt.Sprintf(`{"cpus":%d,"unknown":{"celsius":`, runtime.NumCPU()), `"disk":"`, `"load":"`, `"memory":"`, `"model":"`, "only a Raspberry Pi")
	r.file("dev/vcio", "")
	wantResult(t, r.call("host_status", nil), `"throttling":"the firmware did not answer"`)
	r.mailbox = new(uint32(0x80000))
	wantResult(t, r.call("host_status", nil), `"now":[],"since_boot":["soft_temperature_limit"]`, "heat sink")
}

package host

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"periph.io/x/conn/v3/onewire"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	oneWireDevices = "sys/bus/w1/devices"
	// sensorTries rides out the odd bad bit on a long cable.
	sensorTries = 3
	// These are in thousandths of a degree, as the kernel gives them.
	powerOnValue, coldest, hottest = 85_000, -55_000, 125_000
	thermocoupleFamily             = "3b"

	sensorWiringHint = "check its wires, and the 4.7 kΩ pull-up from data to 3.3 V"
	sensorPowerHint  = "it probably lost power while it measured: give it a supply wire of its own"
)

type oneWireArgs struct {
	Sensor string `json:"sensor,omitempty" max:"64" jsonschema:"such as 28-0316a2791bff; by default all"`
}

type sensorReading struct {
	Sensor  string       `json:"sensor"`
	Celsius *float64     `json:"celsius,omitempty"`
	Error   *tools.Error `json:"error,omitempty"`
}

type oneWireResult struct {
	Sensors []sensorReading `json:"sensors"`
}

func (m *Machine) oneWireTool() *tools.Tool {
	return tools.New(tools.Spec[oneWireArgs]{
		Name: "onewire_temperature", Description: "Read the host's 1-Wire thermometers, such as the DS18B20.",
		Risk: []tools.Class{tools.Read}, Available: m.available, Timeout: 3 * time.Minute, // each reading takes 750 ms
	}, m.readThermometers)
}

// readThermometers fails only if no sensor gives a reading: a dead one must not
// hide the others.
func (m *Machine) readThermometers(ctx context.Context, args oneWireArgs) (result oneWireResult, err error) {
	sensors, err := m.findThermometers(strings.ToLower(strings.TrimSpace(args.Sensor)))
	if err != nil {
		return result, err
	}
	for _, sensor := range sensors {
		reading := sensorReading{Sensor: sensor}
		for try := 0; try < sensorTries && reading.Celsius == nil; try++ {
			if ctx.Err() != nil {
				return result, ctx.Err()
			}
			reading = m.readThermometer(sensor)
		}
		result.Sensors = append(result.Sensors, reading)
	}
	if !slices.ContainsFunc(result.Sensors, func(r sensorReading) bool { return r.Error == nil }) {
		return result, result.Sensors[0].Error.WithDetails(result)
	}
	return result, nil
}

func (m *Machine) findThermometers(wanted string) (sensors []string, err error) {
	if _, err := os.Stat(filepath.Join(m.root, oneWireDevices)); err != nil {
		return nil, tools.Errorf(peripherals.PortMissing, "this host has no 1-Wire bus").
			WithHint("on a Raspberry Pi, run `sudo raspi-config nonint do_onewire 0` and reboot; elsewhere, enable its w1-gpio overlay")
	}
	for _, device := range m.glob(oneWireDevices + "/*-*") {
		if family, _, _ := strings.Cut(path.Base(device), "-"); slices.Contains([]string{"10", "22", "28", thermocoupleFamily, "42"}, family) {
			sensors = append(sensors, path.Base(device))
		}
	}
	switch {
	case len(sensors) == 0:
		return nil, tools.Errorf(tools.NotFound, "there is no thermometer on the 1-Wire bus").WithHint("%s; a Raspberry Pi has the bus on GPIO4", sensorWiringHint)
	case wanted == "":
		return sensors, nil
	case slices.Contains(sensors, wanted):
		return []string{wanted}, nil
	}
	return nil, tools.Errorf(tools.NotFound, "there is no thermometer %s on the 1-Wire bus", names.Quote(wanted)).
		WithHint("it has %s", strings.Join(sensors, ", "))
}

func (m *Machine) readThermometer(sensor string) sensorReading {
	text, err := m.read(path.Join(oneWireDevices, sensor, "w1_slave"))
	var value int
	if err != nil {
		err = tools.Errorf(peripherals.NoAnswer, "it cannot be read: %v", err).WithHint("run `sudo modprobe w1-therm`, and %s", sensorWiringHint)
	} else {
		value, err = parseThermometer(text, strings.HasPrefix(sensor, thermocoupleFamily))
	}
	if err != nil {
		return sensorReading{Sensor: sensor, Error: tools.AsError(fmt.Errorf("%s: %w", sensor, err))}
	}
	return sensorReading{Sensor: sensor, Celsius: new(float64(value) / 1000)}
}

// parseThermometer reads w1_slave: the scratchpad and the kernel's verdict on its
// CRC, then the scratchpad again and the temperature.
func parseThermometer(text string, thermocouple bool) (int, error) {
	bad := func(cause, hint string) (int, error) {
		return 0, tools.Errorf(BadReading, "%s", cause).WithHint("%s", hint)
	}
	digits, verdict, _ := strings.Cut(text, ":")
	_, reading, _ := strings.Cut(verdict, "t=")
	scratchpad, _ := parseBytes(digits)
	value, err := strconv.Atoi(reading)
	switch {
	case len(scratchpad) != 9:
		return bad("it gave no reading", sensorWiringHint)
	case !strings.Contains(verdict, "YES") || !onewire.CheckCRC(scratchpad):
		return bad("its answer has a bad CRC", sensorWiringHint)
	case slices.Max(scratchpad) == 0: // which has a good CRC
		return bad("its answer is all zeros, so the data line is stuck low", sensorWiringHint)
	case err != nil:
		return bad("it gave no reading", sensorWiringHint)
	case value == powerOnValue:
		return bad("it gave 85 °C, which is its value at power-on", sensorPowerHint)
	case thermocouple && scratchpad[0]&1 != 0:
		return bad("it reports a fault", "check whether the thermocouple is open or shorted")
	case !thermocouple && (value < coldest || value > hottest):
		return bad(fmt.Sprintf("it gave %g °C, which it cannot measure", float64(value)/1000), sensorPowerHint)
	}
	return value, nil
}

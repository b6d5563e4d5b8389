package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/tools"
)

type status struct {
	Model      string      `json:"model,omitempty"`
	Celsius    *float64    `json:"celsius,omitempty"`
	Throttling *throttling `json:"throttling,omitempty"`
	CPUs       int         `json:"cpus"`
	// Load is over 1, 5 and 15 minutes.
	Load   []float64 `json:"load,omitempty"`
	Uptime int       `json:"uptime_seconds,omitempty"`
	Memory *space    `json:"memory,omitempty"`
	Disk   *space    `json:"disk,omitempty"`
	// Unknown says why each missing part is missing.
	Unknown map[string]string `json:"unknown,omitempty"`
}

type space struct {
	Total     uint64 `json:"total_bytes"`
	Available uint64 `json:"available_bytes"`
	ReadOnly  bool   `json:"read_only,omitempty"`
}

type throttling struct {
	Now       []string `json:"now"`
	SinceBoot []string `json:"since_boot"`
	Advice    string   `json:"advice,omitempty"`
}

func (m *Machine) statusTool() *tools.Tool {
	return tools.New(tools.Spec[struct{}]{
		Name: "host_status", Description: "Show the host's model, temperature, power supply, load, memory and disk.", Risk: []tools.Class{tools.Read},
	}, func(context.Context, struct{}) (status, error) {
		s := status{CPUs: runtime.NumCPU(), Unknown: map[string]string{}}
		for part, fill := range map[string]func(*status) error{
			"model": m.fillModel, "celsius": m.fillTemperature, "throttling": m.fillThrottling,
			"load": m.fillLoad, "uptime_seconds": m.fillUptime, "memory": m.fillMemory, "disk": m.fillDisk,
		} {
			if err := fill(&s); err != nil {
				why := tools.AsError(err)
				s.Unknown[part] = strings.TrimSuffix(why.Message+"; "+why.Hint, "; ")
			}
		}
		return s, nil
	})
}

func (m *Machine) fillModel(s *status) error {
	for _, source := range []string{"sys/firmware/devicetree/base/model", "sys/class/dmi/id/product_name"} {
		if s.Model, _ = m.read(source); s.Model != "" {
			return nil
		}
	}
	return errors.New("neither a device tree nor DMI names it")
}

// fillTemperature takes only a processor's sensor: another zone may be a battery's,
// or a constant.
func (m *Machine) fillTemperature(s *status) error {
	for _, zone := range m.glob("sys/class/thermal/thermal_zone*") {
		kind, _ := m.read(path.Join(zone, "type"))
		text, _ := m.read(path.Join(zone, "temp"))
		thousandths, err := strconv.Atoi(text)
		if err == nil && slices.ContainsFunc([]string{"cpu", "soc", "x86_pkg", "bcm2835"}, func(word string) bool { return strings.Contains(strings.ToLower(kind), word) }) {
			s.Celsius = new(math.Round(float64(thousandths)/100) / 10)
			return nil
		}
	}
	return errors.New("the kernel shows no sensor for the processor")
}

func (m *Machine) throttledBits() (uint64, error) {
	for _, file := range m.glob("sys/devices/platform/soc*/*firmware/get_throttled") {
		text, _ := m.read(file)
		if bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 32); err == nil {
			return bits, nil
		}
	}
	return m.askThrottled()
}

func (m *Machine) fillThrottling(s *status) error {
	bits, err := m.throttledBits()
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("only a Raspberry Pi's firmware tells, and there is no /dev/vcio to ask it by")
	} else if err != nil {
		return err
	}
	const sinceBoot = 16 // the same flags again
	t := &throttling{Now: []string{}, SinceBoot: []string{}}
	for bit, flag := range []string{"under_voltage", "frequency_capped", "throttled", "soft_temperature_limit"} {
		if bits>>bit&1 != 0 {
			t.Now = append(t.Now, flag)
		}
		if (bits|bits>>sinceBoot)>>bit&1 != 0 {
			t.SinceBoot = append(t.SinceBoot, flag)
		}
	}
	if slices.Contains(t.SinceBoot, "under_voltage") {
		t.Advice = "the supply has sagged, which can reset USB boards and damage the SD card: use a stronger one, or a shorter cable"
	} else if len(t.SinceBoot) > 0 {
		t.Advice = "it has been too hot: give it a heat sink or more air"
	}
	s.Throttling = t
	return nil
}

// scan reads values from the start of a file or, with a key, from after that.
func (m *Machine) scan(file, key string, values ...any) error {
	text, err := m.read(file)
	if err != nil {
		return fmt.Errorf("/%s cannot be read", file)
	}
	_, text, _ = strings.Cut(text, key)
	if _, err := fmt.Sscan(text, values...); err != nil {
		return fmt.Errorf("/%s does not have it", file)
	}
	return nil
}

func (m *Machine) fillLoad(s *status) error {
	load := make([]float64, 3)
	err := m.scan("proc/loadavg", "", &load[0], &load[1], &load[2])
	if err == nil {
		s.Load = load
	}
	return err
}

func (m *Machine) fillUptime(s *status) error {
	var seconds float64
	err := m.scan("proc/uptime", "", &seconds)
	s.Uptime = int(seconds)
	return err
}

func (m *Machine) fillMemory(s *status) error {
	var total, available uint64
	err := cmp.Or(m.scan("proc/meminfo", "MemTotal:", &total), m.scan("proc/meminfo", "MemAvailable:", &available))
	if err == nil {
		s.Memory = &space{Total: total << 10, Available: available << 10}
	}
	return err
}

func (m *Machine) fillDisk(s *status) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(m.options.Disk, &disk); err != nil {
		return fmt.Errorf("%s: %w", m.options.Disk, err)
	}
	s.Disk = &space{Total: disk.Blocks * blockSize(&disk), Available: disk.Bavail * blockSize(&disk), ReadOnly: readOnly(&disk)}
	return nil
}

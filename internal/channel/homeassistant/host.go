package homeassistant

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const healthPeriod = 5 * time.Minute

func (b *Bridge) hostDevice(model string) device {
	return device{ID: identifier("edgeclaw", b.options.Device), Name: b.options.Device, Model: model, Version: b.options.Version}
}

// health is the latest from host_status.
type health struct {
	hostStatus
	due time.Time
	// told has the entities for which the host has ever had a figure.
	told map[string]bool
}

type hostStatus struct {
	Model        string
	Celsius      *float64
	Load         []float64
	Uptime       float64 `json:"uptime_seconds"`
	Memory, Disk struct {
		Total     float64 `json:"total_bytes"`
		Available float64 `json:"available_bytes"`
		ReadOnly  bool    `json:"read_only"`
	}
	Throttling *struct {
		Now       []string `json:"now"`
		SinceBoot []string `json:"since_boot"`
		Advice    string   `json:"advice,omitempty"`
	}
}

// refresh returns when it is next due. It asks as the config, which switched it on.
func (h *health) refresh(ctx context.Context, registry *tools.Registry, interval time.Duration) time.Time {
	if time.Now().Before(h.due) {
		return h.due
	}
	h.hostStatus, h.due = hostStatus{Model: h.Model}, time.Now().Add(max(interval, healthPeriod))
	who, request := tools.Principal{Origin: tools.Config}, tools.Request{Tool: "host_status"}
	if _, asks, err := registry.Preview(who, request); err == nil && !asks {
		_ = json.Unmarshal(registry.Call(ctx, who, request).Result, &h.hostStatus) // what is missing is unavailable
	}
	return h.due
}

func (h *health) entities(host device) []entity {
	entities := []entity{{description: description{
		component: "binary_sensor", object: identifier("host", "online"), device: host, fromStatus: true,
		Name: "Online", DeviceClass: "connectivity", Category: "diagnostic",
	}}}
	if h.told == nil {
		h.told = map[string]bool{}
	}
	add := func(key string, d description, now state) {
		if h.told[key] = h.told[key] || now.Available; h.told[key] {
			d.object, d.device, d.Category = identifier("host", key), host, "diagnostic"
			entities = append(entities, entity{description: d, state: now, prompt: true})
		}
	}
	figure := func(key, name, unit, class string, known bool, value func() float64) {
		var now state
		if known {
			now = state{Available: true, State: math.Round(value()*100) / 100}
		}
		add(key, description{component: "sensor", Name: name, Unit: unit, DeviceClass: class, StateClass: "measurement"}, now)
	}
	figure("temperature", "Temperature", "°C", "temperature", h.Celsius != nil, func() float64 { return *h.Celsius })
	figure("load", "Load", "", "", len(h.Load) > 1, func() float64 { return h.Load[1] })
	figure("uptime", "Uptime", "h", "duration", h.Uptime > 0, func() float64 { return h.Uptime / 3600 })
	figure("memory", "Memory used", "%", "", h.Memory.Total > 0, func() float64 { return math.Round(100 - 100*h.Memory.Available/h.Memory.Total) })
	figure("disk", "Disk free", "GB", "data_size", h.Disk.Total > 0, func() float64 { return h.Disk.Available / 1e9 })
	add("readonly", description{component: "binary_sensor", Name: "Disk read-only", DeviceClass: "problem"}, state{Available: h.Disk.Total > 0, State: onOff(h.Disk.ReadOnly)})
	var power, throttled state
	if t := h.Throttling; t != nil {
		// A sag lasts a moment, so a look every few minutes would miss it.
		power = state{true, onOff(slices.Contains(t.SinceBoot, "under_voltage")), t}
		throttled = state{true, onOff(len(t.Now) > 0), t}
	}
	add("undervoltage", description{component: "binary_sensor", hasAttributes: true, Name: "Under-voltage since boot", DeviceClass: "problem"}, power)
	add("throttled", description{component: "binary_sensor", hasAttributes: true, Name: "Throttled", DeviceClass: "problem"}, throttled)
	return entities
}

package homeassistant

import (
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// maxState is the most characters that Home Assistant takes as a state.
const maxState = 255

// unknownText is for a sensor that may hold text, where older releases show nil as "None".
const unknownText = "unknown"

// No template has a user's text in it, so none can be made to do anything else.
const (
	onlineTemplate     = "{{ 'online' if value_json.online else 'offline' }}"
	availableTemplate  = "{{ 'online' if value_json.available else 'offline' }}"
	stateTemplate      = "{{ value_json.state }}"
	attributesTemplate = "{{ value_json.attributes | default({}) | tojson }}"
	commandTemplate    = `{"action":"{{ value }}","sent":{{ now().timestamp() | int }}}`
)

// entity is one thing that Home Assistant shows, as it is now.
type entity struct {
	description
	state state
	// prompt is for what a person waits to see, which is not thinned.
	prompt bool
	// unready is neither announced nor removed.
	unready bool
}

// description is comparable, so that a change in it is seen cheaply.
type description struct {
	component, object string
	device            device
	// fromStatus has the daemon's status for its state, and is always available.
	fromStatus, hasAttributes bool

	Name        string `json:"name"`
	Unit        string `json:"unit_of_measurement,omitempty"`
	DeviceClass string `json:"device_class,omitempty"`
	StateClass  string `json:"state_class,omitempty"`
	Category    string `json:"entity_category,omitempty"`
}

type device struct {
	ID      string `json:"identifiers"`
	Name    string `json:"name"`
	Model   string `json:"model,omitempty"`
	Version string `json:"sw_version,omitempty"`
	Via     string `json:"via_device,omitempty"`
}

// state has a nil State for "unknown".
type state struct {
	Available  bool `json:"available"`
	State      any  `json:"state"`
	Attributes any  `json:"attributes,omitempty"`
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

// identifier joins names with only the characters that a discovery topic may have.
// No two lists of names give the same one, and it must never change: Home Assistant
// keeps an entity's history and settings under it.
func identifier(parts ...string) string {
	var id strings.Builder
	for i, part := range parts {
		if i > 0 {
			id.WriteByte('-')
		}
		for _, c := range []byte(part) {
			switch {
			case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
				id.WriteByte(c)
			case c == '_':
				id.WriteString("__")
			default:
				fmt.Fprintf(&id, "_%02x", c)
			}
		}
	}
	return id.String()
}

func entityTopic(device, object, leaf string) string {
	return "edgeclaw/" + device + "/ha/" + object + "/" + leaf
}

// configTopic has the device's name as a level of its own, for the broker's ACL.
func (d description) configTopic(prefix, device string) string {
	return prefix + "/" + d.component + "/" + device + "/edgeclaw-" + d.object + "/config"
}

type availability struct {
	Topic    string `json:"topic"`
	Template string `json:"value_template"`
}

func (d description) config(name, version string) []byte {
	status, own := "edgeclaw/"+name+"/status", entityTopic(name, d.object, "state")
	config := struct {
		description
		UniqueID           string            `json:"unique_id"`
		Device             device            `json:"device"`
		Origin             map[string]string `json:"origin"`
		Availability       []availability    `json:"availability,omitempty"`
		AvailabilityMode   string            `json:"availability_mode,omitempty"`
		StateTopic         string            `json:"state_topic,omitempty"`
		ValueTemplate      string            `json:"value_template,omitempty"`
		AttributesTopic    string            `json:"json_attributes_topic,omitempty"`
		AttributesTemplate string            `json:"json_attributes_template,omitempty"`
		CommandTopic       string            `json:"command_topic,omitempty"`
		CommandTemplate    string            `json:"command_template,omitempty"`
	}{
		description: d, UniqueID: identifier("edgeclaw", name) + "-" + d.object, Device: d.device,
		Origin:       map[string]string{"name": "edgeclaw", "sw_version": version},
		Availability: []availability{{status, onlineTemplate}, {own, availableTemplate}}, AvailabilityMode: "all",
	}
	switch {
	case d.fromStatus:
		config.Availability, config.AvailabilityMode = nil, ""
		config.StateTopic, config.ValueTemplate = status, "{{ 'ON' if value_json.online else 'OFF' }}"
	case d.component != "button":
		config.StateTopic, config.ValueTemplate = own, stateTemplate
	}
	if d.hasAttributes {
		config.AttributesTopic, config.AttributesTemplate = own, attributesTemplate
	}
	if d.component == "switch" || d.component == "button" {
		config.CommandTopic, config.CommandTemplate = entityTopic(name, d.object, "set"), commandTemplate
	}
	return jsontext.Of(config)
}

// shorten makes text one line of at most limit characters.
func shorten(text string, limit int) string {
	return plaintext.Fit(plaintext.OneLine(text), limit)
}

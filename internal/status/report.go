package status

import (
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Report is the result of the tool status. Its parts have the keys of the tools that they come from.
type Report struct {
	Device        string `json:"device"`
	Version       string `json:"version"`
	Daemon        bool   `json:"daemon"`
	UptimeSeconds int64  `json:"uptime_seconds,omitempty"`

	Boards   []Board   `json:"boards"`
	Broker   *Broker   `json:"broker,omitempty"`
	Jobs     []Job     `json:"jobs"`
	Outbox   *Outbox   `json:"outbox,omitempty"`
	State    *State    `json:"state,omitempty"`
	Listener *Listener `json:"listener,omitempty"`
	// Failures are those of the last Hours, newest first.
	Failures []Failure `json:"failures"`
	Hours    int       `json:"hours"`
	// Missing says, by tool, why its part is left out or not whole.
	Missing map[string]string `json:"missing,omitempty"`
}

// Board comes from peripheral_list.
type Board struct {
	Name       string `json:"name"`
	Board      string `json:"board"`
	Port       string `json:"port,omitempty"`
	Present    bool   `json:"present"`
	Assumed    bool   `json:"assumed,omitempty"`
	Unfinished bool   `json:"unfinished_flash,omitempty"`
}

// Broker is the MQTT link.
type Broker struct {
	Connected bool `json:"connected"`
	// The counts are since the daemon started.
	Connections   int64  `json:"connections"`
	SentBytes     int64  `json:"sent_bytes"`
	ReceivedBytes int64  `json:"received_bytes"`
	Address       string `json:"address,omitempty"`
	BuiltIn       bool   `json:"built_in,omitempty"`
	// Trouble is why it is not connected.
	Trouble *tools.Error `json:"trouble,omitempty"`
}

// Job comes from cron_list.
type Job struct {
	ID      string    `json:"id"`
	State   string    `json:"state"`
	NextRun time.Time `json:"next_run,omitzero"`
	LastRun *struct {
		Time  time.Time    `json:"time"`
		OK    bool         `json:"ok"`
		Error *tools.Error `json:"error,omitempty"`
	} `json:"last_run,omitempty"`
	Failures int `json:"consecutive_errors"`
}

// Outbox comes from outbox_status.
type Outbox struct {
	Waiting     int `json:"waiting"`
	Bytes       int `json:"bytes"`
	Dropped     int `json:"dropped"`
	DeadLetters int `json:"dead_letters"`
	Recipients  []struct {
		Channel   string       `json:"channel"`
		Recipient string       `json:"recipient"`
		Waiting   int          `json:"waiting"`
		Blocked   *tools.Error `json:"blocked,omitempty"`
	} `json:"recipients,omitempty"`
}

// State is the little of state_status that takes no reading.
type State struct {
	Bytes    int64 `json:"bytes"`
	DiskFree int64 `json:"disk_free_bytes"`
	DiskFull bool  `json:"disk_full"`
	// Lost is a recovery from damage that nobody has dismissed.
	Lost bool `json:"lost"`
}

// Listener is where /healthz and /metrics are, and why they are not served.
type Listener struct {
	Address string `json:"address"`
	Fault   string `json:"fault,omitempty"`
}

// Failure is a failed call or a bad event, which happened Count times and last at Time.
type Failure struct {
	Time    time.Time `json:"time"`
	What    string    `json:"what"`
	Message string    `json:"message,omitempty"`
	Count   int       `json:"count"`
}

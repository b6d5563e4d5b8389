package peripherals

import (
	"context"
	"time"
)

// Settings are what a [Set] knows of a peripheral, whatever its kind.
type Settings struct {
	// Identify is a regular expression that the board must print before it is flashed.
	Identify string
	// ELF is the path of its program's ELF file, for when edgeclaw did not flash one.
	ELF string
	// FQBN replaces the catalogue's, for compiling a sketch.
	FQBN string
	// SVD is the path of its chip's CMSIS-SVD file.
	SVD string

	// Resident says that its program speaks the resident firmware's protocol, even if
	// it does not announce that.
	Resident bool
	// Pins gives pins names of their own, as "pump" for "D7".
	Pins map[string]string
	// Drivable lists the only pins that may be driven. Nil allows them all.
	Drivable []string
	// SafeHigh lists the pins whose safe level is high, as for many relay boards.
	SafeHigh []string

	// Values are the readings that its console lines give, by name.
	Values map[string]Value
	// StaleAfter is how long a reading stays fresh. 0 is for ever.
	StaleAfter time.Duration
	// Commands become tools. Each maps the name of an action to the text to send.
	Commands map[string]map[string]string

	// Power, unless nil, switches the board's power.
	Power func(ctx context.Context, on bool) error
}

// Value says where a reading is in a line. With neither Key nor Pattern, its own
// name is the key.
type Value struct {
	// Key is the name before "=" or ":", or a JSON field such as "air.t".
	Key string
	// Pattern is a regular expression whose first group is the reading.
	Pattern string
	Unit    string
}

package config

import "time"

// State is the [state] table.
type State struct {
	SnapshotEvery time.Duration `toml:"snapshot_every"`

	// Brief is no setting: a command that must start quickly sets it, and has less of
	// the file checked.
	Brief bool
}

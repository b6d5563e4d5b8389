package config

import "time"

// State is the [state] table.
type State struct {
	SnapshotEvery time.Duration `toml:"snapshot_every"`
}

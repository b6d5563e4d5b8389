package config

import "time"

// Tasks is the [tasks] table.
type Tasks struct {
	// Enabled adds the tools for reviews, subtasks and comments.
	Enabled bool `toml:"enabled"`
	// ClaimTimeout is how long a claim holds. Zero is for ever.
	ClaimTimeout time.Duration `toml:"claim_timeout"`
}

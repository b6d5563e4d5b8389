package config

// Delegate is one [[agents]] table.
type Delegate struct{}

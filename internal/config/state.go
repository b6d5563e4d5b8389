package config

// State is the [state] table.
type State struct{}

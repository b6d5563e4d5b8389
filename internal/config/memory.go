package config

// Memory is the [memory] table.
type Memory struct{}

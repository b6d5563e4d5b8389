package config

// Tasks is the [tasks] table.
type Tasks struct{}

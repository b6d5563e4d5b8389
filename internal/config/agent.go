package config

// Agent is the [agent] table.
type Agent struct{}

package config

// Outbox is the [outbox] table.
type Outbox struct{}

// Channels is the [channels.*] tables.
type Channels struct{}

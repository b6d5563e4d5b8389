package config

// Approvals is the [approvals] table.
type Approvals struct{}

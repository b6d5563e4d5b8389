package config

import "time"

// Approvals is the [approvals] table.
type Approvals struct {
	ExpireAfter time.Duration `toml:"expire_after"`
	// MQTT takes answers on edgeclaw/<device>/approve.
	MQTT    bool        `toml:"mqtt"`
	Deliver Destination `toml:"deliver"`
}

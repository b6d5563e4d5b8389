package config

import "time"

// Approvals is the [approvals] table.
type Approvals struct {
	ExpireAfter time.Duration `toml:"expire_after"`
	// MQTT takes answers on edgeclaw/<device>/approve.
	MQTT   bool   `toml:"mqtt"`
	Notify Notify `toml:"notify"`
}

// Notify is where each request for approval is sent.
type Notify struct {
	Channel   string `toml:"channel"`
	Recipient string `toml:"recipient"`
}

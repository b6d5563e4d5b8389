package config

// Job is one [[cron]] table.
type Job struct {
	Name     string         `toml:"name"`
	Schedule string         `toml:"schedule"`
	Timezone string         `toml:"timezone"`
	Tool     string         `toml:"tool"`
	Args     map[string]any `toml:"args"`
	Prompt   string         `toml:"prompt"`
	Deliver  *Delivery      `toml:"deliver"`
}

// Delivery is a job's deliver table.
type Delivery struct {
	Channel   string `toml:"channel"`
	Recipient string `toml:"recipient"`
}

package config

// Job is one [[cron]] table.
type Job struct {
	Name     string `toml:"name"`
	Schedule string `toml:"schedule"`
	Timezone string `toml:"timezone"`

	Tool            string           `toml:"tool"`
	Args            map[string]any   `toml:"args"`
	Prompt          string           `toml:"prompt"`
	Command         string           `toml:"command"`
	Steps           []map[string]any `toml:"steps"`
	ContinueOnError bool             `toml:"continue_on_error"`
	Event           string           `toml:"event"`
	Payload         map[string]any   `toml:"payload"`
	Message         string           `toml:"message"`
	Subject         string           `toml:"subject"`

	Deliver     *Delivery `toml:"deliver"`
	Missed      string    `toml:"missed"`
	Timeout     string    `toml:"timeout"`
	Retries     int       `toml:"retries"`
	MaxFailures int       `toml:"max_failures"`
	OneShot     bool      `toml:"one_shot"`
	Enabled     *bool     `toml:"enabled"`
}

// Delivery is a job's deliver table.
type Delivery struct {
	Channel   string `toml:"channel"`
	Recipient string `toml:"recipient"`
	When      string `toml:"when"`
}

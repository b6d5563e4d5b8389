package config

// Shell is the [shell] table.
type Shell struct {
	// AllowedCommands is nil when the key is left out, which allows any program.
	AllowedCommands []string `toml:"allowed_commands"`
}

// Docker is the [docker] table.
type Docker struct {
	Enabled    bool     `toml:"enabled"`
	Engine     string   `toml:"engine"`
	Image      string   `toml:"image"`
	Images     []string `toml:"images"`
	Containers []string `toml:"containers"`
}

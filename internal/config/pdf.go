package config

// PDF is the [pdf] table.
type PDF struct {
	Backend    string `toml:"backend"`
	CacheBytes int    `toml:"cache_bytes"`
}

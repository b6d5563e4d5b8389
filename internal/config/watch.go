package config

// Watch is one [[watch]] table.
type Watch struct{}

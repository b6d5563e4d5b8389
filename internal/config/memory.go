package config

import (
	"cmp"
	"time"
)

// EmbeddingKey is the key of [Embedding].
const EmbeddingKey = "memory.embedding"

// Memory is the [memory] table.
type Memory struct {
	MaxMemories int       `toml:"max_memories"`
	MaxBytes    int       `toml:"max_bytes"`
	Embedding   Embedding `toml:"embedding"`
}

// Embedding is the [memory.embedding] table.
type Embedding struct {
	BaseURL        string        `toml:"base_url"`
	Name           string        `toml:"name"`
	APIKeyEnv      string        `toml:"api_key_env"`
	QueryPrefix    string        `toml:"query_prefix"`
	DocumentPrefix string        `toml:"document_prefix"`
	Timeout        time.Duration `toml:"timeout"`
	MinSimilarity  int           `toml:"min_similarity"` // percent
}

// CheckMemory finds the faults in [Memory].
func (c *Config) CheckMemory() error {
	const maxPrefix, maxTimeout = 256, 30 * time.Second
	switch e := c.Memory.Embedding; {
	case e.BaseURL == "" && e != Embedding{}:
		return c.Faultf(EmbeddingKey, `add it, as in base_url = "http://127.0.0.1:11434/v1"`, "[%s] has no base_url", EmbeddingKey)
	case e.BaseURL != "" && e.Name == "":
		return c.Faultf(EmbeddingKey, `add it, as in name = "all-minilm"`, "[%s] has a base_url but no name", EmbeddingKey)
	case len(e.QueryPrefix) > maxPrefix:
		return c.Faultf(EmbeddingKey+".query_prefix", "shorten it", "query_prefix is longer than %d bytes", maxPrefix)
	case len(e.DocumentPrefix) > maxPrefix:
		return c.Faultf(EmbeddingKey+".document_prefix", "shorten it", "document_prefix is longer than %d bytes", maxPrefix)
	case e.Timeout > maxTimeout, e.Timeout == 0 && c.Has(EmbeddingKey+".timeout"):
		return c.Faultf(EmbeddingKey+".timeout", `use more than nothing and at most "30s"`, "timeout cannot be %v", e.Timeout)
	case e.MinSimilarity > 99, e.MinSimilarity < 1 && c.Has(EmbeddingKey+".min_similarity"):
		return c.Faultf(EmbeddingKey+".min_similarity", "use 1 to 99", "min_similarity cannot be %d", e.MinSimilarity)
	}
	return cmp.Or(
		c.CheckCount("memory.max_memories", c.Memory.MaxMemories, 1, 200_000),
		c.CheckCount("memory.max_bytes", c.Memory.MaxBytes, 1<<20, 256<<20),
		c.checkVariable(EmbeddingKey+".api_key_env", c.Memory.Embedding.APIKeyEnv),
	)
}

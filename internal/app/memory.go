package app

import (
	"context"

	"github.com/edgeclaw/edgeclaw/agent/openai"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/memory"
)

func (a *App) memoryPart() (part, error) {
	embedding, err := a.newEmbedding(a.config)
	if err != nil {
		return part{}, err
	}
	memories := memory.New(memory.Options{Store: a.store, Embedding: embedding, Quota: memoryQuota(a.config), Logger: a.options.Logger})
	return part{tools: memories.Tools(), run: memories.Run, reload: func(changed *config.Config) error {
		embedding, err := a.newEmbedding(changed)
		if err == nil {
			memories.Configure(embedding)
			memories.SetQuota(memoryQuota(changed))
		}
		return err
	}}, nil
}

func memoryQuota(c *config.Config) memory.Quota {
	return memory.Quota{Memories: c.Memory.MaxMemories, Bytes: c.Memory.MaxBytes}
}

func (a *App) newEmbedding(c *config.Config) (memory.Embedding, error) {
	settings := c.Memory.Embedding
	if err := c.CheckMemory(); err != nil || settings.BaseURL == "" {
		return memory.Embedding{}, err
	}
	secret, missing := c.Secret(config.EmbeddingKey+".api_key_env", settings.APIKeyEnv)
	client, err := openai.New(openai.Options{
		BaseURL: settings.BaseURL, Model: settings.Name, APIKey: secret, ConfigTable: config.EmbeddingKey, Proxy: a.proxyFor("memory.embeddings"),
	})
	if err != nil {
		return memory.Embedding{}, c.Blame(config.EmbeddingKey, err)
	}
	embedding := memory.Embedding{
		Embedder: client, Model: settings.Name, QueryPrefix: settings.QueryPrefix, DocumentPrefix: settings.DocumentPrefix,
		Patience: settings.Timeout, MinSimilarity: float64(settings.MinSimilarity) / 100,
	}
	if missing != nil {
		embedding.Embedder = unusableEmbedder{missing}
	}
	return embedding, nil
}

// unusableEmbedder lets a missing key make recall lexical, and leave all else working.
type unusableEmbedder struct{ why error }

func (e unusableEmbedder) Embed(context.Context, []string) ([][]float32, error) { return nil, e.why }

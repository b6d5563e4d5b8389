// Package memory keeps facts by key, and finds them by their words and meaning.
//
// The records are the truth. The index of words changes in the same transaction as
// they do, and vectors follow later, so an embeddings endpoint can delay nothing
// but a search and can lose nothing.
package memory

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
)

// An Embedder turns texts into vectors, one for each and in their order.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Embedding says how to search by meaning. With no Embedder, recall is lexical.
type Embedding struct {
	Embedder Embedder
	Model    string
	// The prefixes go before each text, for a model that was trained with them.
	QueryPrefix, DocumentPrefix string
	// Patience is how long a recall waits for the endpoint.
	Patience time.Duration
	// MinSimilarity is how near a memory must be to count by meaning alone, from 0 for
	// unrelated texts to 1 for the same.
	MinSimilarity float64
}

// Options configure a [Service].
type Options struct {
	Store     *store.Store
	Embedding Embedding
	Quota     Quota
	Logger    *slog.Logger
}

// Service is the memory_* tools, and the worker that makes their vectors.
type Service struct {
	store    *store.Store
	logger   *slog.Logger
	endpoint atomic.Pointer[endpoint]
	quota    atomic.Pointer[Quota]
	wake     chan struct{} // there may be vectors to make
	making   chan struct{} // held by whoever makes a batch of them
	running  atomic.Bool
}

// New starts nothing and writes nothing.
func New(options Options) *Service {
	s := &Service{
		store: options.Store, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		wake: make(chan struct{}, 1), making: make(chan struct{}, 1),
	}
	s.SetQuota(options.Quota)
	s.Configure(options.Embedding)
	return s
}

// Configure changes the embedding model, at any time.
func (s *Service) Configure(embedding Embedding) {
	embedding.Patience = cmp.Or(embedding.Patience, 5*time.Second)
	embedding.MinSimilarity = cmp.Or(embedding.MinSimilarity, 0.25)
	s.endpoint.Store(&endpoint{Embedding: embedding})
	s.nudge()
}

func (s *Service) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

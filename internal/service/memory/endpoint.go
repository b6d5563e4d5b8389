package memory

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// landmarkText is in stored spaces, and so must not change.
	landmarkText = "A lighthouse keeper counts seven ships."
	// maxEmbedded is how much of a memory its vector covers. It is about 400 tokens of
	// English, and small models take 512.
	maxEmbedded = 1600
)

// endpoint is a configured model, and what is known of its health.
type endpoint struct {
	Embedding
	outage atomic.Pointer[outage]
	// changed is set by a recall that met another model than the one in use.
	changed atomic.Bool
}

type outage struct {
	cause error
	since time.Time
}

// embed also returns the landmark, which says what model made the vectors.
func (e *endpoint) embed(ctx context.Context, texts ...string) (landmark vector, vectors []vector, _ error) {
	answers, err := e.Embedder.Embed(ctx, append([]string{landmarkText}, texts...))
	if err != nil {
		return nil, nil, err
	}
	if len(answers) != len(texts)+1 {
		return nil, nil, tools.Errorf(tools.Failed, "the endpoint gave %d vectors for %d texts", len(answers), len(texts)+1)
	}
	for _, values := range answers {
		switch {
		case len(values) > maxDimensions:
			return nil, nil, tools.Errorf(tools.TooLarge, "the model has %d dimensions, and the limit is %d", len(values), maxDimensions)
		case len(values) != len(answers[0]), !hasDirection(values):
			return nil, nil, tools.Errorf(tools.Failed, "the endpoint gave vectors that are empty, not finite or of unequal sizes").
				WithHint("check that [memory.embedding] names an embedding model")
		}
		vectors = append(vectors, quantise(values))
	}
	return vectors[0], vectors[1:], nil
}

func hasDirection(values []float32) bool {
	var sum float64
	for _, value := range values {
		sum += math.Abs(float64(value))
	}
	return sum > 0 && !math.IsInf(sum, 0)
}

func (e *endpoint) document(r record, size int) string {
	return e.DocumentPrefix + clip(strings.NewReplacer("_", " ", "-", " ").Replace(r.Key)+": "+r.valueText(), size)
}

func (e *endpoint) documents(records []record) (texts []string) {
	for _, r := range records {
		texts = append(texts, e.document(r, maxEmbedded))
	}
	return texts
}

// identify finds the space that a landmark is from, or measures a new one.
func (e *endpoint) identify(ctx context.Context, spaces []space, landmark vector) (_ space, isNew bool, _ error) {
	if at := slices.IndexFunc(spaces, func(s space) bool { return s.madeBy(e.Embedding, landmark) }); at >= 0 {
		return spaces[at], false, nil
	}
	_, vectors, err := e.embed(ctx,
		e.QueryPrefix+"who wrote this opera?", e.QueryPrefix+"how long do I boil an egg", e.QueryPrefix+"cheapest train to the coast",
		e.DocumentPrefix+"Glaciers carved the valley long ago.", e.DocumentPrefix+"The goalkeeper was sent off.", e.DocumentPrefix+"Interest is taxed as income.")
	if err != nil {
		return space{}, false, err
	}
	var unrelated float32
	for _, query := range vectors[:3] {
		for _, document := range vectors[3:] {
			unrelated += query.probe().cosine(document) / 9
		}
	}
	if unrelated > 0.98 {
		return space{}, false, tools.Errorf(tools.Failed, "the model gives unrelated texts the same vector").
			WithHint("check that [memory.embedding] names an embedding model, and not a chat model")
	}
	return space{Model: e.Model, Prefix: e.DocumentPrefix, Landmark: landmark, Unrelated: max(unrelated, 0)}, true, nil
}

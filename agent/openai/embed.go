package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const (
	embedBatch = 32
	// Enough for a batch of vectors with 8,192 dimensions, in indented JSON.
	maxEmbedResponse = 8 << 20
)

// Embed returns a vector for each text, in order and all of one length. The
// error for a text that the model finds too long has the code [tools.TooLarge].
func (c *Client) Embed(ctx context.Context, texts []string) (vectors [][]float32, _ error) {
	for batch := range slices.Chunk(texts, embedBatch) {
		request := map[string]any{"model": c.server.Model(), "input": batch}
		err := c.server.Post(ctx, "/embeddings", request, "embeddings", maxEmbedResponse, func(body []byte) error {
			more, err := parseVectors(body, len(batch))
			if err == nil && len(vectors) > 0 && len(more[0]) != len(vectors[0]) {
				return errors.New("its vectors differ in length")
			}
			vectors = append(vectors, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

func parseVectors(body []byte, count int) ([][]float32, error) {
	var list struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	if len(list.Data) != count {
		return nil, fmt.Errorf("it has %d vectors for %d texts", len(list.Data), count)
	}
	vectors := make([][]float32, count)
	for i, item := range list.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= count || vectors[i] != nil {
			return nil, errors.New("its vectors are not numbered as the texts are")
		}
		if len(item.Embedding) == 0 || len(item.Embedding) != len(list.Data[0].Embedding) {
			return nil, errors.New("its vectors are empty or differ in length")
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

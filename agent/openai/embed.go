package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Embed returns a vector for each text, in order and all of one length.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	payload, _ := json.Marshal(map[string]any{"model": c.model, "input": texts})
	status, body, err := c.post(ctx, "/embeddings", payload)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if status != http.StatusOK {
		return nil, c.refused(status, readComplaint(body))
	}
	vectors, err := parseVectors(body, len(texts))
	if err != nil {
		return nil, c.unreadable(body, err)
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

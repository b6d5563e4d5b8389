package openai

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/llama"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func embedder(t *testing.T, step model.Step) *Client {
	server := httptest.NewServer(step)
	t.Cleanup(server.Close)
	return newClient(t, server.URL+"/v1", secret)
}

func TestVectorsKeepTheirOrderAcrossBatches(t *testing.T) {
	client := embedder(t, func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Input) > embedBatch || r.URL.Path != "/v1/embeddings" {
			t.Errorf("%s got %q", r.URL, request)
		}
		var items []string
		for i, text := range request.Input {
			items = append([]string{fmt.Sprintf(`{"index":%d,"embedding":[%s]}`, i, text)}, items...)
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	})
	var texts []string
	for i := range 70 {
		texts = append(texts, fmt.Sprint(i))
	}
	vectors, err := client.Embed(t.Context(), texts)
	if want := "[[" + strings.Join(texts, "] [") + "]]"; err != nil || fmt.Sprint(vectors) != want {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestBadVectorsAreRefused(t *testing.T) {
	for items, want := range map[string]string{
		`{"embedding":[1]}`:                             "1 vectors for 2",
		`{"embedding":[1]},{"embedding":[1,2]}`:         "differ in length",
		`{"embedding":[1]},{"index":0,"embedding":[1]}`: "numbered",
		`{"embedding":[1]},{"index":2,"embedding":[1]}`: "numbered",
	} {
		_, err := embedder(t, model.Raw(200, `{"data":[`+items+`]}`)).Embed(t.Context(), []string{"a", "b"})
		wantError(t, err, tools.Failed, want)
	}
}

func TestRealModelEmbeds(t *testing.T) {
	client := newClient(t, llama.Start(t, llama.Embedding, "--embeddings")+"/v1", "")
	vectors, err := client.Embed(t.Context(), []string{"The pump stopped.", "Rain is due."})
	testenv.Must(t, err)
	if len(vectors[1]) != 384 || vectors[0][0] == vectors[1][0] {
		t.Errorf("got %v", vectors)
	}
	_, err = client.Embed(t.Context(), []string{strings.Repeat("pump ", 900)})
	wantError(t, err, tools.TooLarge, "does not fit")
}

package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/anthropic"
	"github.com/edgeclaw/edgeclaw/agent/fallback"
	"github.com/edgeclaw/edgeclaw/agent/openai"
)

func Example() {
	// This stands in for a hosted model that is overloaded, and a local one that is not.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/messages" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, `{"choices": [{"message": {"content": "Hello."}}]}`)
	}))
	defer server.Close()

	hosted, hostedErr := anthropic.New(anthropic.Options{BaseURL: server.URL, Model: "claude-haiku-4-5"})
	local, localErr := openai.New(openai.Options{BaseURL: server.URL + "/v1", Model: "qwen3:4b"})
	if err := errors.Join(hostedErr, localErr); err != nil {
		log.Print(err)
		return
	}
	model := fallback.New(fallback.Options{First: hosted, Second: local, Name: "qwen3:4b"})
	response, err := model.Complete(context.Background(), agent.Request{
		Messages: []agent.Message{{Role: agent.RoleUser, Text: "Hi"}},
	})
	fmt.Println(response.Text, response.Fallback, err)
	// Output: Hello. qwen3:4b <nil>
}

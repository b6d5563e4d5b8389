package openai_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/openai"
)

func Example() {
	// This stands in for a server such as Ollama at http://127.0.0.1:11434.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"choices": [{"message": {"content": "<think>A greeting.</think>Hello."}}]}`)
	}))
	defer server.Close()

	client, err := openai.New(openai.Options{BaseURL: server.URL + "/v1", Model: "qwen3:4b"})
	if err != nil {
		log.Print(err)
		return
	}
	response, err := client.Complete(context.Background(), agent.Request{
		Messages: []agent.Message{{Role: agent.RoleUser, Text: "Hi"}},
	})
	fmt.Println(response.Text, err)
	// Output: Hello. <nil>
}

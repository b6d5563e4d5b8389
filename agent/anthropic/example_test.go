package anthropic_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/agent/anthropic"
)

func Example() {
	// This stands in for Anthropic's service, which needs an APIKey and no BaseURL.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"content": [{"type": "text", "text": "Hello."}], "usage": {"input_tokens": 8, "output_tokens": 2}}`)
	}))
	defer server.Close()

	client, err := anthropic.New(anthropic.Options{BaseURL: server.URL, Model: "claude-haiku-4-5"})
	if err != nil {
		log.Print(err)
		return
	}
	response, err := client.Complete(context.Background(), agent.Request{
		Messages: []agent.Message{{Role: agent.RoleUser, Text: "Hi"}},
	})
	fmt.Println(response.Text, response.Usage.Output, err)
	// Output: Hello. 2 <nil>
}

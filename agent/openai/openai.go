// Package openai is an [agent.Model] for servers that speak OpenAI's chat
// completions API, as llama.cpp, Ollama, vLLM and OpenRouter do.
package openai

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

// Options configure a [Client].
type Options struct {
	// BaseURL is where the API starts, such as http://127.0.0.1:11434/v1.
	BaseURL string
	// Model is the server's name for the model.
	Model string
	// APIKey is sent as a bearer token, and appears in no error. It is optional.
	APIKey string
	// Timeout bounds one request. The default of ten minutes suits a slow host.
	Timeout time.Duration
	// Retries is how often a request is sent again when the server is busy or out
	// of reach. One that timed out is not, since it would only be as slow again,
	// nor is one whose answer has begun to be shown.
	Retries int
	// MaxTokens, unless 0, bounds every response.
	MaxTokens int
	// Temperature is 0 to 2, or nil to leave it to the server.
	Temperature *float64
	// ConfigTable is the table of edgeclaw's config.toml to which an error's hint
	// points. The default is "model".
	ConfigTable string
	// Proxy chooses a request's proxy. The default is the environment's.
	Proxy func(*http.Request) (*url.URL, error)
}

// Client talks to one model on one server. It is safe for concurrent use.
type Client struct{ server *modelapi.Server }

// New checks the options. It does not contact the server.
func New(options Options) (*Client, error) {
	server, err := modelapi.New(modelapi.API{
		Name: "an OpenAI-compatible server", Route: "/chat/completions", MaxTemperature: 2,
		Sign: sign, Encode: encodeRequest, Parse: parseResponse, Gather: gatherResponse,
	}, modelapi.Options(options))
	if err != nil {
		return nil, err
	}
	return &Client{server}, nil
}

func sign(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

// Complete asks for the model's next move, as a stream if request.OnText is set.
// Its error is or wraps a [*tools.Error].
func (c *Client) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
	return c.server.Complete(ctx, request)
}

// Package anthropic is an [agent.Model] for Anthropic's Messages API, which
// llama.cpp's server speaks too.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/modelapi"
)

// Options configure a [Client].
type Options struct {
	// BaseURL may leave out /v1. The default is Anthropic's own service.
	BaseURL string
	// Model is the server's name for the model.
	Model string
	// APIKey is sent as x-api-key, and appears in no error.
	APIKey string
	// Timeout bounds one request. The default is ten minutes.
	Timeout time.Duration
	// Retries is how often a request is sent again when the server is busy or out
	// of reach. One that timed out is not, since it would only be as slow again,
	// nor is one whose answer has begun to be shown.
	Retries int
	// MaxTokens, unless 0, bounds every response. The API wants a bound, so a
	// request with none gets 4,096.
	MaxTokens int
	// Temperature is 0 to 1, or nil to leave it to the server.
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
	options.BaseURL = cmp.Or(options.BaseURL, "https://api.anthropic.com")
	server, err := modelapi.New(modelapi.API{
		Name: "a server with Anthropic's Messages API", Version: "/v1", Route: "/messages", MaxTemperature: 1,
		Sign: sign, Encode: encodeRequest, Parse: parseResponse, Gather: gatherResponse,
	}, modelapi.Options(options))
	if err != nil {
		return nil, err
	}
	return &Client{server}, nil
}

func sign(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

// Complete asks for the model's next move, as a stream if request.OnText is set.
// Its error is or wraps a [*tools.Error].
func (c *Client) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
	return c.server.Complete(ctx, request)
}

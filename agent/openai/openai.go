// Package openai is an [agent.Model] for servers that speak OpenAI's chat
// completions API with native tool calls, as llama.cpp and Ollama do.
//
// A request is sent once. A model that was too slow would only start again from
// the beginning, and a metered one would charge twice.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	defaultTimeout = 10 * time.Minute
	maxResponse    = 1 << 20
	route          = "/chat/completions"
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
}

// Client talks to one model on one server. It is safe for concurrent use.
type Client struct {
	base    *url.URL
	model   string
	key     *string // a pointer, so that printing a Client does not show it
	timeout time.Duration
	http    *http.Client
}

// New checks the options. It does not contact the server.
func New(options Options) (*Client, error) {
	base, err := parseBaseURL(options.BaseURL)
	if err != nil {
		return nil, err
	}
	model, key := strings.TrimSpace(options.Model), strings.TrimSpace(options.APIKey)
	switch {
	case model == "":
		return nil, badOption("the model has no name").
			WithHint("set name %s to what the server calls the model", inConfig)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, badOption("the API key holds a space, a line break or a character that is not ASCII").
			WithHint("put the key alone in the variable that api_key_env names")
	case options.Timeout < 0:
		return nil, badOption("the model's timeout is negative").WithHint(`set timeout %s, such as "10m"`, inConfig)
	}
	return &Client{
		base: base, model: model, key: &key, timeout: cmp.Or(options.Timeout, defaultTimeout),
		// A redirect would take the key and the conversation where nobody sent them.
		http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// parseBaseURL never repeats text in an error: it may be a misplaced secret.
func parseBaseURL(text string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimSpace(text))
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, badOption("the model's base_url is not an http:// or https:// address").
			WithHint(`set base_url %s, such as "http://127.0.0.1:11434/v1"`, inConfig)
	}
	if base.User != nil {
		return nil, badOption("the model's base_url holds a user name or password").
			WithHint("take it out, and name a variable that holds the key with api_key_env %s", inConfig)
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), route)
	return base, nil
}

func badOption(message string) *tools.Error { return tools.Errorf(tools.InvalidArgs, "%s", message) }

// Complete asks for the model's next move. Its error is a [*tools.Error].
func (c *Client) Complete(parent context.Context, request agent.Request) (none agent.Response, _ error) {
	payload, err := encodeRequest(c.model, request)
	if err != nil {
		return none, tools.Errorf(tools.Internal, "the request to the model is not JSON: %v", err)
	}
	ctx, cancel := context.WithTimeout(parent, c.timeout)
	defer cancel()
	status, body, err := c.post(ctx, route, payload)
	switch {
	case err != nil && parent.Err() != nil:
		return none, tools.Errorf(tools.AsError(parent.Err()).Code, "stopped while waiting for the model")
	case err != nil && ctx.Err() != nil:
		return none, tools.Errorf(tools.Timeout, "the model at %s did not answer in %v", c.where(), c.timeout).
			WithHint("raise timeout %s, or choose a smaller model", inConfig)
	case err != nil:
		return none, c.unreachable(err)
	case status != http.StatusOK:
		return none, c.refused(status, readComplaint(body))
	case len(body) > maxResponse:
		return none, tools.Errorf(tools.Failed, "the model's response is larger than %d MiB", maxResponse>>20).
			WithHint("limit the length of answers on the model's server")
	}
	response, err := parseResponse(body)
	if err != nil {
		return none, c.unreadable(body, err)
	}
	return response, nil
}

// post returns up to one byte more than maxResponse.
func (c *Client) post(ctx context.Context, route string, payload []byte) (status int, body []byte, err error) {
	endpoint := *c.base
	endpoint.Path += route
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.String(), bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	// A connection kept between rounds may die unseen, and then nobody knows
	// whether the next request arrived.
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "edgeclaw")
	if *c.key != "" {
		request.Header.Set("Authorization", "Bearer "+*c.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxResponse+1))
	return response.StatusCode, body, err
}

package openai

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

const inConfig = "under [model] in config.toml"

// complaint is what a server says about a request that it did not answer.
type complaint struct {
	message string
	code    string // a name or, from a gateway, an HTTP status
	kind    string
	isJSON  bool
}

// readComplaint knows an error as an object, as a string, and at the top level.
func readComplaint(body []byte) complaint {
	type fields struct{ Error, Message, Detail, Code, Type looseText }
	var said, inner fields
	if json.Unmarshal(body, &said) != nil {
		return complaint{message: string(body)}
	}
	if json.Unmarshal([]byte(said.Error), &inner) == nil {
		said = inner
	}
	return complaint{
		message: string(cmp.Or(said.Message, said.Detail, said.Error)),
		code:    string(said.Code), kind: string(said.Type), isJSON: true,
	}
}

func (c complaint) mentions(phrases ...string) bool {
	text := strings.ToLower(c.message + " " + c.code + " " + c.kind)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// refused explains an error response. Servers agree on few statuses, so the
// wording counts too.
func (c *Client) refused(status int, said complaint) *tools.Error {
	fail := func(code tools.Code, cause string) *tools.Error {
		return tools.Errorf(code, "%s (HTTP %d from %s%s)", cause, status, c.where(), c.quote(said.message))
	}
	switch {
	case status == http.StatusUnauthorized && *c.key == "":
		return fail(tools.Unavailable, "the model's server wants an API key").
			WithHint("set api_key_env %s to a variable that holds the key in edgeclaw's environment", inConfig)
	case status == http.StatusUnauthorized:
		said.message = "" // servers quote part of the key
		return fail(tools.Unavailable, "the model's server refused the API key").
			WithHint("check the variable that api_key_env names %s", inConfig)
	case status == http.StatusForbidden:
		return fail(tools.Unavailable, "the model's server refused access").
			WithHint("check that this host and the key from api_key_env may use %q", c.model)
	case status == http.StatusTooManyRequests || status == http.StatusPaymentRequired:
		return fail(tools.Busy, "the model's server is limiting requests").
			WithHint("try again later, and check the account's quota")
	case status/100 == 3:
		return fail(tools.Unavailable, "the model's server redirects elsewhere").
			WithHint("set base_url %s to the final address, which may start with https://", inConfig)
	case status == http.StatusRequestEntityTooLarge ||
		said.mentions("context_length", "context length", "context size", "context window", "prompt is too long"):
		return fail(tools.TooLarge, "the conversation does not fit the model's context").
			WithHint("shorten the prompt, or give the server a larger context (llama-server -c, OLLAMA_CONTEXT_LENGTH)")
	case said.mentions("support tool", "support function", "tools param", "tool-choice", "tools are not supported"):
		return fail(agent.NoToolCalls, fmt.Sprintf("the model %q cannot call tools on this server", c.model)).
			WithHint("choose a model that can, or switch tool calls on (llama-server --jinja, vLLM --enable-auto-tool-choice)")
	case said.isJSON && said.mentions("model") && said.mentions("not found", "not_found", "not exist", "not a valid model", "invalid model"):
		return fail(tools.Unavailable, fmt.Sprintf("the server has no model named %q", c.model)).
			WithHint("set name %s to one that %s/models lists, or load this one on the server", inConfig, c.where())
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return fail(tools.Unavailable, "the server has no chat API at base_url").WithHint("%s", c.addressHint())
	case status >= http.StatusInternalServerError:
		return fail(tools.Unavailable, "the model's server failed or is not ready").
			WithHint("try again in a moment, and look at the server's log")
	}
	return fail(tools.Failed, "the model's server refused the request").WithHint("look at the server's log")
}

// unreadable explains a response that claims success and holds no completion.
func (c *Client) unreadable(body []byte, cause error) *tools.Error {
	said := readComplaint(body)
	if !said.isJSON || said.message == "" {
		return tools.Errorf(tools.Failed, "the response from %s is not a chat completion%s", c.where(), c.quote(cause.Error())).
			WithHint("%s", c.addressHint())
	}
	// A gateway that has already sent its status puts the real one in the body.
	status, err := strconv.Atoi(said.code)
	if err != nil {
		status = http.StatusOK
	}
	if status == http.StatusOK && said.mentions("endpoint") {
		status = http.StatusNotFound
	}
	return c.refused(status, said)
}

// unreachable explains a request that got no complete response.
func (c *Client) unreachable(err error) *tools.Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL, whose query may hold a secret
	}
	failure := tools.Errorf(tools.Unavailable, "no answer from the model's server at %s%s", c.where(), c.quote(err.Error()))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.WithHint("check this host's clock; for a private authority, name its certificate in SSL_CERT_FILE")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return failure.WithHint("start base_url %s with http://", inConfig)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return failure.WithHint("start the server, or check the network and base_url %s", inConfig)
	}
	return failure.WithHint("the connection broke: check the network, and whether the server ran out of memory")
}

func (c *Client) addressHint() string {
	if strings.HasSuffix(c.base.Path, "/v1") {
		return fmt.Sprintf("check that base_url %s names an OpenAI-compatible server", inConfig)
	}
	return fmt.Sprintf("most servers want /v1 at the end: try base_url = %q %s", c.where()+"/v1", inConfig)
}

// where is the base URL without its query.
func (c *Client) where() string {
	return (&url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: c.base.Path}).String()
}

// quote fits another program's words for the end of a message: one short line,
// without the key.
func (c *Client) quote(text string) string {
	const shown = 300
	// First, because a cut through the key would leave its start unrecognised.
	if *c.key != "" {
		text = strings.ReplaceAll(text, *c.key, "[key]")
	}
	text = strings.ToValidUTF8(text, "?")
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if text == "" || text[0] == '<' {
		return "" // a web page says nothing in its first line
	}
	if len(text) > shown {
		text = strings.ToValidUTF8(text[:shown], "") + "…"
	}
	return ": " + text
}

package modelapi

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

const statusOverloaded = 529 // Anthropic's

// refused explains an error response. Servers agree on few statuses, so the
// wording counts too.
func (s *Server) refused(e exchange, status int, said *Complaint) error {
	fail := func(code tools.Code, cause string) *tools.Error {
		return tools.Errorf(code, "%s (HTTP %d from %s%s)", cause, status, s.where(), s.quote(said.message))
	}
	passing := func(failure *tools.Error) error {
		if said.after > 0 {
			failure = failure.WithHint("the server asks for a wait of %v", max(said.after.Round(time.Second), time.Second))
		}
		return &outageError{cause: failure, after: said.after, passing: true}
	}
	model := s.options.Model
	switch {
	case status == http.StatusUnauthorized && *s.key == "":
		return fail(tools.Unavailable, "the model's server wants an API key").
			WithHint("set api_key_env %s to a variable that holds the key in edgeclaw's environment", s.inConfig)
	case status == http.StatusUnauthorized:
		said.message = "" // servers quote part of the key
		return fail(tools.Unavailable, "the model's server refused the API key").
			WithHint("check the variable that api_key_env names %s", s.inConfig)
	case status == http.StatusPaymentRequired ||
		said.mentions("insufficient_quota", "billing_error", "credit balance", "api usage limits", "spend_limit"):
		return &outageError{cause: fail(tools.Unavailable, "the account's quota is used up").WithHint("add credit, or raise the account's limit")}
	case status == http.StatusForbidden:
		return fail(tools.Unavailable, "the model's server refused access").
			WithHint("check that this host and the key from api_key_env may use %q", model)
	case status == http.StatusTooManyRequests && !said.mentions("request too large"):
		return passing(fail(tools.Busy, "the model's server is limiting requests").WithHint("try again later, and check the account's quota"))
	case status/100 == 3:
		return fail(tools.Unavailable, "the model's server redirects elsewhere").
			WithHint("set base_url %s to the final address, which may start with https://", s.inConfig)
	case status == http.StatusRequestEntityTooLarge || said.mentions("context_length", "context length", "context size", "context_size",
		"context window", "context limit", "prompt is too long", "request too large", "too large to process", "maximum model length"):
		return fail(tools.TooLarge, "the conversation does not fit the model's context").
			WithHint("shorten the prompt, or give the server a larger context (llama-server -c, OLLAMA_CONTEXT_LENGTH)")
	case said.mentions("support tool", "support function", "tools param", "tool-choice", "tools are not supported",
		"tool use is not supported", "tool calling is not supported", "unsupported param: tools"):
		return fail(agent.NoToolCalls, fmt.Sprintf("the model %q cannot call tools on this server", model)).
			WithHint("choose a model that can, or switch tool calls on (llama-server --jinja, vLLM --enable-auto-tool-choice)")
	case said.mentions("support embedding", "--embeddings", "pooling type"):
		return fail(tools.Unavailable, fmt.Sprintf("the model %q gives no embeddings on this server", model)).
			WithHint("choose an embedding model, and start llama-server with --embeddings")
	case said.isJSON && said.mentions("model") && said.mentions("not found", "not_found", "not exist", "not a valid model", "invalid model"):
		return fail(tools.Unavailable, fmt.Sprintf("the server has no model named %q", model)).
			WithHint("set name %s to one that %s/models lists, or load this one on the server", s.inConfig, s.where())
	}
	for _, extra := range e.extras {
		if status <= http.StatusNotImplemented && said.mentions(extra.signs...) && !e.final() {
			return &declinedError{extra.name}
		}
	}
	switch {
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return fail(tools.Unavailable, "the server has no "+e.api+" API at base_url").WithHint("%s", s.addressHint())
	case status == statusOverloaded:
		return passing(fail(tools.Busy, "the model's server is overloaded").WithHint("try again in a moment"))
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		return passing(fail(tools.Unavailable, "the model's server failed or is not ready").
			WithHint("try again in a moment, and look at the server's log"))
	}
	return fail(tools.Failed, "the model's server refused the request").WithHint("look at the server's log")
}

// unreadable explains a response that claims success and holds no answer.
func (s *Server) unreadable(e exchange, body []byte, cause error) error {
	if said, ok := errors.AsType[*Complaint](cause); ok {
		return s.refused(e, said.status(http.StatusInternalServerError), said)
	}
	if said := readComplaint(body); said.isJSON && said.message != "" {
		return s.refused(e, said.status(http.StatusOK), said)
	}
	failure := tools.Errorf(tools.Failed, "the response from %s is not a valid %s response%s", s.where(), e.api, s.quote(cause.Error())).
		WithHint("%s", s.addressHint())
	if bytes.HasPrefix(body, []byte("<")) {
		return &outageError{cause: failure} // the page of a router whose uplink is down
	}
	return failure
}

// unreachable explains a request that got no complete response.
func (s *Server) unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL, whose query may hold a secret
	}
	failure := tools.Errorf(tools.Unavailable, "no answer from the model's server at %s%s", s.where(), s.quote(err.Error()))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &outageError{cause: failure.WithHint("check this host's clock; for a private authority, name its certificate in SSL_CERT_FILE")}
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return failure.WithHint("start base_url %s with http://", s.inConfig)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return &outageError{cause: failure.WithHint("start the server, or check the network and base_url %s", s.inConfig), passing: true}
	}
	return &outageError{cause: failure.WithHint("the connection broke: check the network, and whether the server ran out of memory"), passing: true}
}

func (s *Server) addressHint() string {
	if strings.HasSuffix(s.base.Path, "/v1") {
		return fmt.Sprintf("check that base_url %s names %s", s.inConfig, s.api.Name)
	}
	return fmt.Sprintf("most servers want /v1 at the end: try base_url = %q %s", s.where()+"/v1", s.inConfig)
}

// quote fits another program's words for the end of a message: one short line,
// without the key.
func (s *Server) quote(text string) string {
	const shown = 300
	// First, because a cut through the key would leave its start unrecognised.
	if text = s.secrets.Text(text); *s.key != "" {
		text = strings.ReplaceAll(text, *s.key, "***") // even one that is too short to mask in an answer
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

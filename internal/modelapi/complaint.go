package modelapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Text is a string, or the JSON of whatever a server sent in its place.
type Text string

// UnmarshalJSON takes any value.
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(strings.ToValidUTF8(string(data), "\ufffd"))
	}
	return nil
}

// Complaint is what a server says about a request that it did not answer.
type Complaint struct {
	message string
	code    string // a name or, from a gateway, an HTTP status
	kind    string
	isJSON  bool
	after   time.Duration
}

// Complain is the error for an event in which a server gives up.
func Complain(data []byte) error { return readComplaint(data) }

// Error leaves out the server's words, which may hold the key.
func (c *Complaint) Error() string { return "the server gave up part of the way through" }

// readComplaint knows an error as an object, as a string, and at the top level.
func readComplaint(body []byte) *Complaint {
	type fields struct{ Error, Message, Detail, Code, Type, Metadata Text }
	var said, inner fields
	if json.Unmarshal(body, &said) != nil {
		return &Complaint{message: string(body)}
	}
	if json.Unmarshal([]byte(said.Error), &inner) == nil {
		said = inner
	}
	message := cmp.Or(said.Message, said.Detail, said.Error)
	// OpenRouter says only "Provider returned error", and has the cause here.
	var relayed struct{ Raw Text }
	if json.Unmarshal([]byte(said.Metadata), &relayed) == nil && relayed.Raw != "" {
		message += ": " + relayed.Raw
	}
	return &Complaint{message: string(message), code: string(said.Code), kind: string(said.Type), isJSON: true}
}

func (c *Complaint) mentions(phrases ...string) bool {
	text := strings.ToLower(c.message + " " + c.code + " " + c.kind)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// status is the one that a server meant, after it had already sent 200.
func (c *Complaint) status(otherwise int) int {
	if status, err := strconv.Atoi(c.code); err == nil && status >= 400 && status < 600 {
		return status
	}
	switch {
	case c.mentions("overloaded_error"):
		return statusOverloaded
	case c.mentions("rate_limit"):
		return http.StatusTooManyRequests
	case c.mentions("authentication_error", "invalid_api_key"):
		return http.StatusUnauthorized
	case c.mentions("invalid_request_error"):
		return http.StatusBadRequest
	case c.mentions("unexpected endpoint"):
		return http.StatusNotFound
	}
	return otherwise
}

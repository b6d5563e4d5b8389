package modelapi

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/sse"
)

// API is what sets one vendor's protocol apart.
type API struct {
	// Name completes "base_url names …".
	Name string
	// Version ends every base URL, and is added to one that lacks it.
	Version, Route string
	MaxTemperature float64
	// Sign adds the key, which may be empty, and the vendor's own headers.
	Sign func(header http.Header, key string)
	// Encode returns the request's body, for encoding/json.
	Encode func(*Draft) any
	// Parse reads a whole response.
	Parse func(body []byte) (agent.Response, error)
	// Gather reads a streamed one, and gives write its text on the way. A stream
	// that ends early is [ErrCutShort].
	Gather func(events iter.Seq2[sse.Event, error], write func(string)) (agent.Response, error)
}

// ErrCutShort is a stream that ended before the server said that it was whole.
var ErrCutShort = errors.New("the answer was cut short")

// Draft is a request with the client's settings, on its way to being encoded.
type Draft struct {
	agent.Request
	Model, Host string
	Temperature *float64

	declined func(name string) bool
	extras   []extra
}

type extra struct {
	name  string
	signs []string
}

// Try reports whether to send an extra, something that not every server takes.
// If the server then complains with the extra's name or one of these signs, in
// lower case, the request is drafted again and Try says no.
func (d *Draft) Try(name string, signs ...string) bool {
	if d.declined(name) {
		return false
	}
	d.extras = append(d.extras, extra{name, append(signs, name)})
	return true
}

// Complete asks for the model's next move.
func (s *Server) Complete(ctx context.Context, request agent.Request) (agent.Response, error) {
	if most := s.options.MaxTokens; most > 0 {
		request.MaxTokens = min(cmp.Or(request.MaxTokens, most), most)
	}
	var suspects []string
	for {
		draft := &Draft{Request: request, Model: s.options.Model, Host: s.base.Hostname(), Temperature: s.options.Temperature}
		draft.declined = func(name string) bool {
			_, known := s.declined.Load(name)
			return known || slices.Contains(suspects, name)
		}
		response, err := s.ask(ctx, draft)
		if refusal, ok := errors.AsType[*declinedError](err); ok {
			suspects = append(suspects, refusal.extra)
			continue
		}
		if err == nil { // only now is it known that they were the cause
			for _, name := range suspects {
				s.declined.Store(name, true)
			}
		}
		return response, err
	}
}

// declinedError is a refusal that blames an extra.
type declinedError struct{ extra string }

func (e *declinedError) Error() string { return "the server does not take " + e.extra }

func (s *Server) ask(ctx context.Context, draft *Draft) (agent.Response, error) {
	var response agent.Response
	shown := &display{show: draft.OnText, secrets: s.secrets}
	body := s.api.Encode(draft)
	err := s.send(ctx, exchange{
		route: s.api.Route, body: body, extras: draft.extras, api: "chat", limit: maxResponse,
		final: func() bool { return shown.begun },
		whole: func(body []byte) (err error) {
			if response, err = s.api.Parse(body); err == nil {
				shown.restart()
				shown.write(withoutThinking(response.Text))
			}
			return err
		},
		stream: func(events iter.Seq2[sse.Event, error]) (err error) {
			shown.restart()
			response, err = s.api.Gather(events, shown.write)
			return err
		},
	})
	if err != nil {
		return agent.Response{}, err
	}
	shown.flush()
	return s.tidy(response), nil
}

// Post sends body to another of the server's routes, and gives read a response
// of at most limit bytes. api is the route's name in errors.
func (s *Server) Post(ctx context.Context, route string, body any, api string, limit int, read func([]byte) error) error {
	return s.send(ctx, exchange{route: route, body: body, api: api, limit: limit, whole: read})
}

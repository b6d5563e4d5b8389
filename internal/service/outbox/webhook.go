package outbox

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Hook is where a webhook's messages go.
type Hook struct {
	URL, Token string
	Headers    map[string]string
	// Table is the config's, for hints.
	Table string
	// Lacks says what this process has not been given, such as a secret. Messages then wait.
	Lacks error
}

// Webhook posts JSON. hooks are by recipient in lower case, with "" for all others.
// transport may be nil.
func Webhook(hooks map[string]Hook, transport http.RoundTripper) Channel {
	servers := map[string]*server{}
	for name, hook := range hooks {
		servers[name] = newServer(hook.URL, hook.Table, transport)
	}
	find := func(recipient string) (name string, failure *tools.Error) {
		for _, name := range []string{strings.ToLower(recipient), ""} {
			if servers[name] != nil {
				return name, nil
			}
		}
		return "", tools.Errorf(tools.InvalidArgs, "the config has no webhook for %s", names.Quote(recipient)).
			WithHint("%s", names.Suggest(recipient, slices.Sorted(maps.Keys(hooks))))
	}
	check := func(recipient string) error {
		if _, failure := find(recipient); failure != nil {
			return failure
		}
		return nil
	}
	send := func(ctx context.Context, m Message) error {
		name, failure := find(m.Recipient)
		if failure != nil {
			failure.Code = Refused
			return failure
		}
		return hooks[name].send(ctx, servers[name], m)
	}
	return Channel{Send: send, Classes: []tools.Class{tools.Write, tools.Net}, check: check, parallel: 8, commitWithin: repeatWindow}
}

func (h Hook) send(ctx context.Context, to *server, m Message) error {
	if h.Lacks != nil {
		return h.Lacks
	}
	if err := to.held(); err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	for name, value := range h.Headers {
		header.Set(name, value)
	}
	if h.Token != "" {
		header.Set("Authorization", "Bearer "+h.Token)
	}
	header.Set("Idempotency-Key", strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '_'
		}
		return r
	}, m.ID))
	answer, err := to.post(ctx, header, m.described(m.Payload))
	if err != nil {
		return err
	}
	if failure := to.judge(answer); failure != nil {
		return to.hold(failure, answer.retryAfter())
	}
	return nil
}

package modelapi

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/mask"
)

const (
	thinkStart, thinkEnd = "<think>", "</think>"
	// A shorter key is a stand-in such as "ollama", and a word that answers need.
	shortestSecret = 12
)

// secretsOf has the query's values too, which is where some gateways want a key.
func secretsOf(key string, base *url.URL) *mask.Set {
	secrets := []string{key}
	for name, values := range base.Query() {
		if !strings.Contains(name, "version") {
			secrets = append(secrets, values...)
		}
	}
	return new(mask.Of(slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })...))
}

func (s *Server) tidy(response agent.Response) agent.Response {
	hide := s.secrets.Text
	response.Text = hide(withoutThinking(response.Text))
	for i, call := range response.Calls {
		response.Calls[i] = agent.Call{ID: hide(call.ID), Tool: hide(strings.TrimSpace(call.Tool)), Args: hide(call.Args)}
	}
	// A count below zero would give a prompt more tokens to spend.
	usage := response.Usage
	response.Usage = agent.Usage{Input: max(usage.Input, 0), Output: max(usage.Output, 0), Cached: max(usage.Cached, 0)}
	return response
}

// withoutThinking drops the reasoning that leads an answer. The same tags
// further on are part of the answer.
func withoutThinking(text string) string {
	// Some chat templates write the opening tag themselves.
	if thought, answer, found := strings.Cut(text, "\n"+thinkEnd); found && !strings.Contains(thought, thinkStart) {
		text = answer
	}
	for text = strings.TrimSpace(text); strings.HasPrefix(text, thinkStart); text = strings.TrimSpace(text) {
		_, text, _ = strings.Cut(text, thinkEnd)
	}
	return text
}

// display does to text in pieces what tidy does to the whole, by holding back
// what may yet turn out to be a tag, a key or the space at the end. Reasoning
// with no opening tag cannot be told in time, and is shown.
type display struct {
	show    func(string) // may be nil
	secrets *mask.Set

	held                string
	thinking, answering bool
	// begun is true once something has been shown.
	begun bool
}

func (d *display) restart() { d.held, d.thinking, d.answering = "", false, false }

func (d *display) write(piece string) {
	if d.show == nil {
		return
	}
	if d.held += piece; !d.answering && !d.skipThinking() {
		return
	}
	d.held = d.secrets.Text(d.held)
	d.release(d.secrets.Unfinished(d.held))
}

// skipThinking reports whether the answer has started.
func (d *display) skipThinking() bool {
	for {
		if d.thinking {
			_, rest, ended := strings.Cut(d.held, thinkEnd)
			if !ended {
				d.held = d.held[max(len(d.held)-len(thinkEnd), 0):]
				return false
			}
			d.held = rest
		}
		d.held, d.thinking = strings.CutPrefix(strings.TrimLeftFunc(d.held, unicode.IsSpace), thinkStart)
		if !d.thinking {
			d.answering = !strings.HasPrefix(thinkStart, d.held)
			return d.answering
		}
	}
}

func (d *display) flush() {
	if !d.thinking {
		d.release(len(d.held))
	}
}

func (d *display) release(length int) {
	if piece := strings.TrimRightFunc(d.held[:length], unicode.IsSpace); piece != "" {
		d.held, d.begun = d.held[len(piece):], true
		d.show(piece)
	}
}

package mcp

import (
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Health is what is known of a server without starting it.
type Health struct {
	Name, Summary string
	Problems      []*tools.Error
}

// Examine describes each of these servers.
func Examine(options Options, servers []Settings) (list []Health) {
	for _, settings := range servers {
		list = append(list, newServer(settings.withDefaults(), &options, nil).health())
	}
	return list
}

func (s *server) health() Health {
	h, known := Health{Name: s.Name}, s.known.Load()
	if _, _, err := s.prepare(); err != nil {
		h.Problems = append(h.Problems, tools.AsError(err))
	} else if known == nil {
		h.Problems = append(h.Problems, tools.Errorf(tools.Unavailable, "it has never listed its tools").
			WithHint("`edgeclaw call %s%s` starts it, or says why it fails", s.prefix(), listerName))
	}
	if known != nil {
		h.Summary = fmt.Sprintf("%d tools, by protocol %s", len(known.tools), known.protocol)
		if known.leftOut != nil {
			h.Problems = append(h.Problems, tools.Errorf(tools.Failed, "left out: %s", strings.Join(known.leftOut, "; ")).
				WithHint("update the server, or choose its other tools with tools = [...]"))
		}
	}
	if s.Unconfined {
		h.Problems = append(h.Problems, tools.Errorf(tools.Unavailable, "it runs unconfined, so it can read and change edgeclaw's config").
			WithHint("take out sandbox = false, and give it what it needs with read, cwd and network"))
	}
	return h
}

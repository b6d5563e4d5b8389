package app

import (
	"errors"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

// shelf holds the tools of one source that changes while edgeclaw runs, such as the skills.
type shelf struct {
	registry *tools.Registry

	mu   sync.Mutex
	held []string
}

// set makes these the source's tools, by their names. One whose name is another's is
// left out, and the error says so.
func (s *shelf) set(offered map[string]*tools.Tool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var held []string
	for name, tool := range offered {
		register := s.registry.Add
		if slices.Contains(s.held, name) {
			register = s.registry.Replace
		}
		if refusal := register(tool); refusal != nil {
			err = errors.Join(err, refusal)
			continue
		}
		held = append(held, name)
	}
	for _, name := range s.held {
		if !slices.Contains(held, name) {
			s.registry.Remove(name)
		}
	}
	s.held = held
	return err
}

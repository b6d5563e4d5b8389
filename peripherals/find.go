package peripherals

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *Set) available() error {
	if len(s.snapshot()) > 0 {
		return nil
	}
	return tools.Errorf(tools.Unavailable, "no board is configured").
		WithHint("plug one in and run `edgeclaw peripheral add`, or add a [[peripherals.boards]] entry to config.toml; another host's boards take --device")
}

// boardArgument is part of every hardware tool's arguments.
type boardArgument struct {
	Board string `json:"board,omitempty" jsonschema:"the board's name; optional if there is only one"`
}

// find takes a board's name, or else a catalogue id that only one board has. It
// never picks among several.
func (s *Set) find(name string) (*member, error) {
	m, _, err := findAble[Peripheral](s, name, "")
	return m, err
}

// findAble is find for a board with some ability. With no name, only those that
// have it count. lack completes "the board has no".
func findAble[T Peripheral](s *Set, name, lack string) (m *member, able T, err error) {
	if m, err = s.pick(name, lack, is[T]); err == nil {
		able = m.Peripheral.(T)
	}
	return m, able, err
}

func is[T Peripheral](m *member) bool {
	_, has := m.Peripheral.(T)
	return has
}

func (s *Set) pick(name, lack string, able func(*member) bool) (*member, error) {
	var all []string
	var fitting []*member
	members := s.snapshot()
	for _, m := range members {
		if strings.EqualFold(m.Name(), name) {
			fitting = []*member{m}
			break
		}
		if name == "" && (able(m) || len(members) == 1) || strings.EqualFold(m.Board().ID, name) {
			fitting = append(fitting, m)
		}
		all = append(all, m.Name())
	}
	switch {
	case len(fitting) > 1:
		all = all[:0]
		for _, m := range fitting {
			all = append(all, m.Name())
		}
		return nil, tools.Errorf(tools.InvalidArgs, "%d boards could be meant", len(fitting)).
			WithHint("set board to one of: %s", strings.Join(all, ", "))
	case len(fitting) == 0 && name == "":
		return nil, tools.Errorf(tools.Unavailable, "no board has %s", cmp.Or(lack, "been configured")).WithHint("peripheral_list shows the boards")
	case len(fitting) == 0:
		return nil, tools.Errorf(tools.InvalidArgs, "there is no board named %s", names.Quote(name)).
			WithHint("%s", names.Suggest(name, all))
	case !able(fitting[0]):
		return nil, tools.Errorf(tools.Unavailable, "%s has no %s", fitting[0].Name(), lack).WithHint("peripheral_list shows the boards")
	}
	return fitting[0], nil
}

// availableIf switches a tool on while some board has the ability.
func availableIf[T Peripheral](s *Set, lack string) func() error { return s.availableWith(lack, is[T]) }

func (s *Set) availableWith(lack string, able func(*member) bool) func() error {
	return func() error {
		if err := s.available(); err != nil || slices.ContainsFunc(s.snapshot(), able) {
			return err
		}
		return tools.Errorf(tools.Unavailable, "no board has %s", lack).WithHint("peripheral_list shows the boards")
	}
}

const memoryInReach = "memory that edgeclaw can reach"

func (s *Set) findProgrammable(name string) (*member, Programmable, error) {
	return findAble[Programmable](s, name, memoryInReach)
}

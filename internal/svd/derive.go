package svd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

// A few lines of derivedFrom and dim can describe billions of registers, so one
// search has a budget.
const maxSteps, maxDerivations = 2_000_000, 16

const mendTheFile = "mend that line of the SVD file, or get a newer one from the chip's vendor"

// search is the work of one lookup.
type search struct {
	steps, deriving int
}

// spend reports whether the budget allows so many more steps.
func (s *search) spend(steps int) bool {
	s.steps += steps
	return !s.exhausted()
}

func (s *search) exhausted() bool { return s.steps > maxSteps }

func (e *element) fault(format string, args ...any) error {
	return fault(mendTheFile, "the %s %s at line %d %s", e.kind, names.Quote(e.name()), e.line, fmt.Sprintf(format, args...))
}

// lineage is an element, then the one that it derives from, and so on.
type lineage []*element

func (l lineage) get(key string) string {
	for _, e := range l {
		if value, ok := e.get(key); ok {
			return value
		}
	}
	return ""
}

func (l lineage) number(key string) (uint64, error) {
	text := l.get(key)
	if text == "" {
		return 0, l[0].fault("has no %s", key)
	}
	value, ok := parseNumber(text)
	if !ok {
		return 0, l[0].fault("has the %s %s, which is not a number", key, names.Quote(text))
	}
	return value, nil
}

// derive returns as much of the lineage as there is, even with an error.
func (s *search) derive(e *element) (lineage, error) {
	s.deriving++
	defer func() { s.deriving-- }()
	for line := (lineage{e}); ; {
		last := line[len(line)-1]
		path, derived := last.get("derivedFrom")
		if !derived {
			return line, nil
		}
		if len(line) > maxDerivations || s.deriving > maxDerivations {
			return line, e.fault("derives from itself, or through more than %d others", maxDerivations)
		}
		base := s.base(last, strings.Split(path, "."))
		if base == nil {
			return line, last.fault("derives from %s, which the file does not have", names.Quote(path))
		}
		line = append(line, base)
	}
}

// base looks in the element's own scope first, and then in each wider one.
func (s *search) base(e *element, path []string) *element {
	for scope := e.parent; scope != nil; scope = scope.parent {
		if found := s.descend(scope, path, e); found != nil {
			return found
		}
	}
	// A set of values needs only as much of its path as makes it unique.
	for scope := e.parent; scope != nil && e.kind == kindValues; scope = scope.parent {
		if found := s.descendAnywhere(scope, path, e); found != nil {
			return found
		}
	}
	return nil
}

func (s *search) descend(scope *element, path []string, heir *element) *element {
	line, _ := s.derive(scope) // what a broken scope has of its own still counts
	for _, owner := range line {
		for _, child := range owner.children {
			name := child.name()
			switch {
			case !s.spend(1):
				return nil
			case child == heir || !strings.EqualFold(name, path[0]) && !strings.EqualFold(strings.TrimSuffix(name, "[%s]"), path[0]):
			case len(path) > 1:
				if found := s.descend(child, path[1:], heir); found != nil {
					return found
				}
			case child.kind == heir.kind:
				return child
			}
		}
	}
	return nil
}

func (s *search) descendAnywhere(scope *element, path []string, heir *element) *element {
	for _, child := range scope.children {
		if child.kind == kindValues || !s.spend(1) {
			continue
		}
		if found := s.descend(child, path, heir); found != nil {
			return found
		}
		if found := s.descendAnywhere(child, path, heir); found != nil {
			return found
		}
	}
	return nil
}

// members are an element's own children, and the inherited ones that those do not replace.
func (s *search) members(line lineage) (members []*element) {
	taken := map[string]bool{}
	for _, owner := range line {
		own := len(members)
		if !s.spend(len(owner.children)) {
			return nil
		}
		members = append(members, owner.children...)
		members = members[:own+len(slices.DeleteFunc(members[own:], func(e *element) bool { return e.kind == kindCPU || taken[e.name()] }))]
		for _, e := range members[own:] {
			taken[e.name()] = true
		}
	}
	return members
}

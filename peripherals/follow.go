package peripherals

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/readings"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Bias is the resistor that holds an input while nothing drives it.
type Bias string

// The zero Bias leaves the pin as it is.
const (
	PullUp   Bias = "pull-up"
	PullDown Bias = "pull-down"
	NoBias   Bias = "none"
)

// Input says how a followed pin is set up.
type Input struct {
	Bias Bias
	// Debounce is how long a level must last to count.
	Debounce time.Duration
}

// Edge is a followed pin's new level.
type Edge struct {
	High bool
	// Initial is the level at which the pin was found, which is no change.
	Initial bool
	// Err says why no more will come.
	Err error
}

// Follower is a peripheral that reports its pins' edges with no polling.
type Follower interface {
	Pinned
	// FollowPin makes an input of a pin, and gives receive its level and then each
	// edge, until stop. receive must not block or call stop.
	FollowPin(pin string, input Input, receive func(Edge)) (stop func(), err error)
}

// A Feed is something of one board's that can be followed. Getting it checks its
// names and touches no device.
type Feed[T any] struct {
	// Board is the board's name.
	Board string
	// StaleAfter is how long a sample stays fresh. 0 is for ever.
	StaleAfter time.Duration
	// Open gives receive each sample, until stop. receive must neither block, nor
	// call a tool or stop.
	Open func(receive func(T)) (stop func(), err error)
}

// Edges is the feed of a pin, by any of its names.
func (s *Set) Edges(board, pin string, input Input) (Feed[Edge], error) {
	m, follower, found, err := findPin[Follower](s, pinArgs{boardArgument{board}, pin}, "pins that report their edges, as the host's do")
	if err != nil {
		return Feed[Edge]{}, err
	}
	return Feed[Edge]{Board: m.Name(), Open: func(receive func(Edge)) (func(), error) {
		return follower.FollowPin(found.Pin, input, receive)
	}}, nil
}

// Lines is the feed of the whole lines on a board's console, while [Set.Watch] runs.
func (s *Set) Lines(board string) (Feed[string], error) {
	m, _, err := findAble[Talker](s, board, "a console")
	if err != nil {
		return Feed[string]{}, err
	}
	return Feed[string]{Board: m.Name(), Open: func(receive func(string)) (func(), error) {
		return m.readings.table.OnLine(receive), nil
	}}, nil
}

// Readings is the feed of one of a board's values, while [Set.Watch] runs.
func (s *Set) Readings(board, value string) (Feed[Reading], error) {
	m, err := s.findValues(board)
	if err != nil {
		return Feed[Reading]{}, err
	}
	known := slices.Sorted(maps.Keys(m.settings.Values))
	at := slices.Index(known, value)
	if at < 0 {
		at = slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, value) })
	}
	if at < 0 {
		return Feed[Reading]{}, tools.Errorf(tools.InvalidArgs, "%s has no value named %s", m.Name(), names.Quote(value)).WithHint("%s", names.Suggest(value, known))
	}
	return Feed[Reading]{m.Name(), m.settings.StaleAfter, func(receive func(Reading)) (func(), error) {
		return m.readings.table.OnReading(func(r readings.Reading) {
			if r.Name == known[at] {
				receive(Reading{r.Name, r.Unit, r.Value, r.Time})
			}
		}), nil
	}}, nil
}

// Reading is one of a board's values, as it has just been printed.
type Reading struct {
	Name, Unit string
	Value      float64
	Time       time.Time
}

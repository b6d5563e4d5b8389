package watch

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// gauge follows a condition through the samples, and says when it is due to fire.
// It does no I/O, and knows the time only as it is told.
type gauge struct {
	*rule
	// active is whether the watch has fired and not cleared since.
	active bool
	// baseline is what "changed" compares with.
	baseline string

	// met is the latest sample while the condition is true, and has been from since.
	met          *trigger
	since, metAt time.Time
	// spent is whether met has fired, or cannot fire a second time.
	spent bool
}

// observe reports whether the sample ends an episode.
func (g *gauge) observe(now time.Time, t *trigger) (clears bool) {
	if g.Changed && g.baseline == "" {
		g.baseline = mark(t.value)
	}
	if !g.holds(t.value, 0) || g.bare() && t.Old {
		g.interrupt()
		return g.active && !g.holds(t.value, g.Hysteresis)
	}
	if g.met == nil {
		g.since = now
	}
	g.met, g.metAt, g.spent = t, now, t.Old && g.active
	return false
}

// interrupt starts the hold afresh. It ends no episode, since not knowing is not
// the same as being well.
func (g *gauge) interrupt() { g.met = nil }

// holds tests the value, with the thresholds moved by slack to favour true.
func (g *gauge) holds(value any, slack float64) bool {
	n, _ := number(value)
	above, below := g.Above != nil && n > *g.Above-slack, g.Below != nil && n < *g.Below+slack
	switch {
	case g.Above != nil && g.Below != nil && *g.Above < *g.Below:
		return above && below
	case g.Above != nil || g.Below != nil:
		return above || below
	case g.Equals != nil:
		return mark(value) == mark(g.Equals)
	case g.pattern != nil:
		return g.pattern.MatchString(show(value))
	case g.Changed && g.Hysteresis > 0:
		before, _ := strconv.ParseFloat(g.baseline, 64)
		return math.Abs(n-before) > g.Hysteresis
	case g.Changed:
		return mark(value) != g.baseline
	}
	return true
}

// mark is the same for values that are equal, and keeps nobody's text.
func mark(value any) string {
	text := strings.ToLower(strings.TrimSpace(show(value)))
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.FormatInt(whole, 10) // a long id has more digits than a float
	}
	if text == "true" || text == "false" {
		value = text == "true"
	}
	if n, isNumber := number(value); isNumber {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return "#" + digest(text)
}

// due is when to fire if no more samples come, given when the cool-down ends. ok is
// false if only another sample can make it fire.
func (g *gauge) due(cooled time.Time) (at time.Time, ok bool) {
	if g.met == nil || g.active && !g.repeat {
		return at, false
	}
	if at = g.since.Add(g.hold); at.Before(cooled) {
		at = cooled
	}
	// Only a pin is known to be as it was. A sensor that died saying "dry" must not
	// keep a pump going.
	if !g.bare() && (g.kind == "gpio" || g.standing() && !g.active) {
		return at, true
	}
	return at, !g.spent && !g.metAt.Before(at)
}

// fire returns the sample that does it.
func (g *gauge) fire() *trigger {
	t := g.met
	if g.active, g.spent = g.level(), true; !g.active {
		g.interrupt()
	}
	if g.Changed {
		g.baseline = mark(t.value)
	}
	return t
}

// news is whether firing now would be for something that happened, and not for a
// reading that is as it was.
func (g *gauge) news() bool {
	if g.kind == "poll" || g.kind == "value" {
		return g.Changed || g.level() && !g.active
	}
	return true
}

package readings

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
)

const (
	maxLine = 1024
	// settleTime is how long after a port opens its bytes may be the rest of a
	// line, or old ones that a driver had kept.
	settleTime = 250 * time.Millisecond
	// resetTime is less than any visit to a bootloader takes.
	resetTime = 100 * time.Millisecond
)

// Reading is the latest value for a rule. Time is zero while none has come.
type Reading struct {
	Name, Unit string
	Value      float64
	Time       time.Time
	Stale      bool
}

// Table is one board's readings. It is safe for concurrent use.
type Table struct {
	rules      []Rule
	staleAfter time.Duration
	arrived    chan struct{}

	mu        sync.Mutex
	latest    []Reading
	hooks     []*func(Reading)
	lineHooks []*func(string)
	splitter  console.Splitter
	began     time.Time // of the line that has not ended
	doubted   bool      // that line is not known to be whole
	opening   bool
	opened    time.Time

	// since is when the wait for readings began: at first, or when a silence ended.
	created, since time.Time
	silent         bool
	// announced has the readings that Review has called stale.
	announced []bool
}

// NewTable returns an empty table. With staleAfter 0, age makes no reading stale.
func NewTable(rules []Rule, staleAfter time.Duration) *Table {
	t := &Table{
		rules: rules, staleAfter: staleAfter, arrived: make(chan struct{}, 1), splitter: console.Splitter{Limit: maxLine},
		created: time.Now(), since: time.Now(), announced: make([]bool, len(rules)),
	}
	for _, rule := range rules {
		t.latest = append(t.latest, Reading{Name: rule.Name, Unit: rule.Unit})
	}
	return t
}

// OnReading has hook told of each reading, until stop. It must not block or use the table.
func (t *Table) OnReading(hook func(Reading)) (stop func()) { return add(&t.mu, &t.hooks, hook) }

// OnLine is OnReading for each line that is known to be whole.
func (t *Table) OnLine(hook func(string)) (stop func()) { return add(&t.mu, &t.lineHooks, hook) }

func add[T any](mu *sync.Mutex, hooks *[]*T, hook T) (remove func()) {
	mu.Lock()
	defer mu.Unlock()
	*hooks = append(*hooks, &hook)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		*hooks = slices.DeleteFunc(*hooks, func(other *T) bool { return other == &hook })
	}
}

// Opening is told before the port is opened, and opened after that.
func (t *Table) Opening() (opened func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.splitter.Drop()
	t.opening, t.doubted = true, false
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.opening, t.opened = false, time.Now()
	}
}

// NewProgram is told that one starts now. What the last one said is stale.
func (t *Table) NewProgram() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.splitter.Drop()
	t.doubted, t.opened = false, time.Time{}
	for i, reading := range t.latest {
		t.latest[i].Stale = !reading.Time.IsZero()
	}
}

// Restarted is told that the program may just have been. A line from before that
// lacks its end, and the next line end is not its own.
func (t *Table) Restarted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.doubted = t.doubted || time.Since(t.began) > resetTime
}

// Feed takes the board's output.
func (t *Table) Feed(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	early := t.opening || now.Sub(t.opened) < settleTime
	if len(t.splitter.Rest()) == 0 {
		t.began, t.doubted = now, early
	}
	t.splitter.Split(data, func(line []byte, ended bool) {
		if ended && !t.doubted {
			t.take(line)
		}
		t.began, t.doubted = now, early || !ended
	})
}

func (t *Table) take(line []byte) {
	if len(t.rules) > 0 {
		Parse(t.rules, line, t.keep)
	}
	for _, hook := range t.lineHooks {
		(*hook)(strings.ToValidUTF8(string(line), "\ufffd"))
	}
}

// keep dates a reading by its line's start: the end may come only with a restart.
func (t *Table) keep(rule int, value float64, unit string) {
	t.latest[rule] = Reading{Name: t.rules[rule].Name, Unit: unit, Value: value, Time: t.began}
	for _, hook := range t.hooks {
		(*hook)(t.latest[rule])
	}
	select {
	case t.arrived <- struct{}{}:
	default:
	}
}

// Latest returns a reading for each rule.
func (t *Table) Latest() []Reading {
	t.mu.Lock()
	defer t.mu.Unlock()
	latest := slices.Clone(t.latest)
	for i, reading := range latest {
		latest[i].Stale = reading.Stale || t.staleAfter > 0 && time.Since(later(reading.Time, t.created)) >= t.staleAfter
	}
	return latest
}

// Arrived holds a token when a reading has come, which is a reason to Review.
func (t *Table) Arrived() <-chan struct{} { return t.arrived }

// Review names the readings that have gone stale or come back since it was last
// called. It is due again at next, unless that is zero.
//
// A board that falls silent is news once, though its readings differ in age. So
// one reading is called stale alone only when another shows that the board lives.
func (t *Table) Review() (stale, fresh []string, next time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, newest := time.Now(), t.created
	for i, reading := range t.latest {
		newest = later(newest, reading.Time)
		if t.announced[i] && reading.Time.Add(t.staleAfter).After(now) {
			fresh, t.announced[i] = append(fresh, reading.Name), false
		}
	}
	if t.silent && fresh != nil {
		t.silent, t.since = false, now
	}
	next = newest.Add(t.staleAfter)
	fell := !t.silent && !next.After(now)
	t.silent = t.silent || fell
	for i, reading := range t.latest {
		if fell || !t.announced[i] && newest.Sub(later(reading.Time, t.since)) >= t.staleAfter {
			stale, t.announced[i] = append(stale, reading.Name), true
		}
	}
	if t.silent {
		next = time.Time{}
	}
	return stale, fresh, next
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

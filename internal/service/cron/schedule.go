package cron

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"

	expression "github.com/netresearch/go-cron"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	minInterval = time.Second
	maxInterval = 3650 * 24 * time.Hour
	maxSchedule = 256 // bytes
)

// schedule says when a job runs. One of every, at and calendar is set.
type schedule struct {
	every    time.Duration
	at       time.Time
	calendar *calendar
	once     bool
}

func parseSchedule(text, timezone string) (parsed schedule, err error) {
	zone, err := loadZone(timezone)
	if err != nil {
		return parsed, err
	}
	fields := fromPhrase(strings.Fields(text))
	switch {
	case len(text) > maxSchedule:
		err = fmt.Errorf("it is longer than %d bytes", maxSchedule)
	case len(fields) == 0:
		err = errors.New("it is empty")
	case strings.EqualFold(fields[0], "@every"):
		parsed.every, err = parseInterval(fields[1:])
	case strings.EqualFold(fields[0], "@in"):
		// A delay is an interval that comes once, so it needs no wall clock.
		parsed.every, err = parseInterval(fields[1:])
		parsed.once = true
	case strings.EqualFold(fields[0], "@at"):
		parsed.once = true
		parsed.at, err = parseInstant(strings.Join(fields[1:], " "))
	default:
		parsed.calendar, err = parseCalendar(fields, zone)
	}
	if err != nil {
		return schedule{}, tools.Errorf(tools.InvalidArgs, "the schedule %s cannot be used: %v", names.Quote(text), err).
			WithHint(`write "30 6 * * mon-fri" (minute hour day month weekday), "@daily", "weekdays at 9am", "@every 5m", "@in 30m" or "@at 2030-01-31T06:30:00Z"`)
	}
	return parsed, nil
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if zone, found := clock.Zone(name); found {
		return zone, nil
	}
	return nil, tools.Errorf(tools.InvalidArgs, "there is no time zone named %s", names.Quote(name)).
		WithHint(`use a name such as "Europe/London" or "UTC", or leave it out for the host's zone`)
}

// parseInterval adds up its parts one by one: joined, "1 5m" would be 15m.
func parseInterval(parts []string) (interval time.Duration, _ error) {
	if len(parts) == 0 {
		parts = []string{""}
	}
	for _, part := range joinUnits(parts) {
		part = strings.ToLower(part)
		for unit, hours := range map[string]uint64{"d": 24, "w": 7 * 24} {
			if count, err := strconv.ParseUint(strings.TrimSuffix(part, unit), 10, 16); err == nil && strings.HasSuffix(part, unit) {
				part = fmt.Sprintf("%dh", count*hours)
			}
		}
		length, err := time.ParseDuration(part)
		if err != nil {
			return 0, errors.New("it takes a length of time such as 30s, 1h30m or 7d")
		}
		if length < 0 || length > maxInterval-interval {
			interval = 0
			break
		}
		interval += length
	}
	if interval < minInterval {
		return 0, errors.New("an interval must be from 1s to 3650d")
	}
	return interval, nil
}

func parseInstant(text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(text, " ", "T", 1)))
	if err != nil || at.Unix() <= 0 || at.UTC().Year() > 9999 {
		return at, errors.New("@at takes an RFC 3339 time, with seconds and a Z or an offset")
	}
	return at.UTC(), nil
}

// calendar is a cron expression in a time zone. The library matches it against
// UTC only, where no hour is missing or repeated; the zone's rules are ours.
type calendar struct {
	inUTC *expression.SpecSchedule
	zone  *time.Location
	// fixed is true for times of day, as in "30 2 * * *", which must come once
	// a day whatever the clocks do. "*/5 * * * *" only keeps a rhythm.
	fixed bool
}

func parseCalendar(fields []string, zone *time.Location) (_ *calendar, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is not a cron expression")
		}
	}()
	text := strings.ToLower(strings.Join(fields, " "))
	switch {
	case strings.Contains(text, "="):
		return nil, errors.New("a time zone goes in timezone, not in the schedule")
	case text[0] != '@' && len(fields) != 5 && len(fields) != 6:
		return nil, fmt.Errorf("a cron expression has 5 fields, or 6 with seconds first, and this has %d", len(fields))
	}
	// As in crontab(5), a day of the month and a weekday are alternatives.
	parsed, err := expression.MustNewParser(expression.SecondOptional | expression.Minute | expression.Hour |
		expression.Dom | expression.Month | expression.Dow | expression.DowOrDom | expression.Descriptor).Parse(text)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*expression.SpecSchedule)
	if !ok {
		return nil, errors.New("it names no time")
	}
	spec.Location = time.UTC
	spec.MaxSearchYears = 9 // leap days can be eight years apart
	if spec.Second == 0 || spec.Minute == 0 || spec.Hour == 0 || spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("that time never comes")
	}
	rhythm := bits.OnesCount64(spec.Hour) >= 24
	for _, field := range fields[:max(0, len(fields)-3)] {
		rhythm = rhythm || field[0] == '*'
	}
	return &calendar{inUTC: spec, zone: zone, fixed: !rhythm}, nil
}

// next returns the first matching instant later than after. It searches one
// stretch of constant UTC offset at a time. A fixed time that the clocks skip
// comes at the end of the gap, and one that they repeat comes only once.
func (c *calendar) next(after time.Time) time.Time {
	from := after.Truncate(time.Second).Add(time.Second)
	for {
		start, end := from.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			end = from.Add(time.Hour) // ZoneBounds ends a leap year a day early
		}
		offset := c.offset(from)
		if c.fixed && !start.IsZero() {
			repeated := c.offset(start.Add(-time.Second)) - offset
			if fresh := start.Add(repeated); fresh.After(from) {
				from = fresh
			}
		}
		match := c.inUTC.Next(from.UTC().Add(offset - time.Second)).Add(-offset)
		if end.IsZero() || match.Before(end) {
			return match
		}
		if skipped := c.offset(end) - offset; c.fixed && match.Before(end.Add(skipped)) {
			return end.UTC()
		}
		from = end
	}
}

func (c *calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

package peripherals

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/readings"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxValues, maxValueText = 64, 512

type consoleState struct {
	table *readings.Table
	// origin is added to the cursors that callers get, so that one from another
	// process is known for what it is. It leaves them exact as JSON numbers.
	origin int64
	// disturbed is when the board may last have been restarted by us.
	disturbed atomic.Pointer[time.Time]
}

func (s *Set) consoleTools() []*tools.Tool {
	return append(s.commandTools(), s.serialWriteTool(), s.valuesTool(), s.testTool(), s.leaseTool())
}

func (m *member) setUpConsole() error {
	rules, err := m.valueRules()
	if err := cmp.Or(err, m.checkCommands()); err != nil {
		return err
	}
	m.readings.table, m.readings.origin = readings.NewTable(rules, m.settings.StaleAfter), 1<<32+rand.Int64N(1<<48)
	m.console.Tap(m.readings.table.Feed)
	return nil
}

func settingFault(hint, format string, args ...any) error {
	return tools.Errorf(tools.InvalidArgs, format, args...).WithHint("%s", hint)
}

func (m *member) valueRules() (rules []readings.Rule, err error) {
	values, staleAfter := m.settings.Values, m.settings.StaleAfter
	switch _, talks := m.Peripheral.(Talker); {
	case len(values) > 0 && !talks:
		return nil, settingFault("take it out", "values needs a console, and %s has none", m.Name())
	case len(values) > maxValues:
		return nil, settingFault("take some out", "values has %d entries, and the limit is %d", len(values), maxValues)
	case staleAfter != 0 && len(values) == 0:
		return nil, settingFault(`add some, as in values = { temperature = { key = "T" } }`, "stale_after is for values, and %s has none", m.Name())
	case staleAfter != 0 && staleAfter < time.Second:
		return nil, settingFault(`write a few times the gap between readings, such as "2m"`, "stale_after cannot be under a second")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		rule, err := values[name].rule(name)
		if err != nil {
			return nil, err
		}
		for i, other := range rules {
			if other.Key != rule.Key && strings.EqualFold(other.Key, rule.Key) {
				rule.ExactCase, rules[i].ExactCase = true, true
			}
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func (v Value) rule(name string) (rule readings.Rule, err error) {
	rule = readings.Rule{Name: name, Key: cmp.Or(strings.TrimSpace(v.Key), name), Unit: v.Unit}
	switch {
	case names.CheckDevice(name) != nil:
		return rule, settingFault("use letters, digits, _ and -, and put what the board prints in key", "values cannot have the name %s", names.Quote(name))
	case max(len(v.Key), len(v.Pattern), len(v.Unit)) > maxValueText:
		return rule, settingFault("shorten it", "values: %s has a text of over %d bytes", name, maxValueText)
	case v.Key != "" && v.Pattern != "":
		return rule, settingFault("keep one of them", "values: %s has both key and pattern", name)
	case strings.HasSuffix(rule.Key, "=") || strings.HasSuffix(rule.Key, ":"):
		return rule, settingFault(`write key = "T" for lines such as T=21.5`, "values: %s has a key that ends in its separator", name)
	case v.Pattern == "":
		return rule, nil
	}
	const hint = `put the number in brackets, as in 'soil is (\d+)'`
	if rule.Pattern, err = regexp.Compile(v.Pattern); err != nil {
		return rule, settingFault(hint, "values: %s: %v", name, err)
	}
	if rule.Pattern.NumSubexp() == 0 {
		return rule, settingFault(hint, "values: %s has a pattern with no group", name)
	}
	return rule, nil
}

type valuesEvent struct {
	Board  string   `json:"board"`
	Values []string `json:"values"`
}

// watchReadings sleeps until a reading comes or the newest is due to go stale.
func (s *Set) watchReadings(ctx context.Context, m *member) {
	for table := m.readings.table; m.settings.StaleAfter > 0; {
		stale, fresh, next := table.Review()
		if fresh != nil {
			s.options.OnEvent("values_fresh", valuesEvent{m.Name(), fresh})
		}
		if stale != nil {
			s.options.OnEvent("values_stale", valuesEvent{m.Name(), stale})
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-table.Arrived():
		}
	}
}

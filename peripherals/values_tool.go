package peripherals

import (
	"context"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/readings"
	"github.com/edgeclaw/edgeclaw/tools"
)

type valuesArgs struct {
	boardArgument
	WaitSeconds float64 `json:"wait_seconds,omitempty" min:"0" max:"600" jsonschema:"for values that are missing or stale"`
}

type valuesResult struct {
	Board  string                `json:"board"`
	Values map[string]shownValue `json:"values"`
	// Stale is whether any of them is.
	Stale bool `json:"stale"`
	Reset bool `json:"reset,omitempty"`
}

// shownValue has a null value until one has come.
type shownValue struct {
	Value *float64  `json:"value"`
	Unit  string    `json:"unit,omitempty"`
	Time  time.Time `json:"time,omitzero"`
	Age   *float64  `json:"age_seconds,omitempty"`
	Stale bool      `json:"stale"`
}

const valuesHint = `add them to the board's entry in config.toml, as in values = { temperature = { key = "T", unit = "°C" } }`

func (s *Set) valuesTool() *tools.Tool {
	return tools.New(tools.Spec[valuesArgs]{
		Name: "hardware_values", Description: "Give the latest readings that a board printed, and whether they are stale.",
		Risk: []tools.Class{tools.Read}, Timeout: queuedTimeout + maxConsoleWait,
		Available: func() error {
			if err := s.available(); err != nil || len(s.withValues()) > 0 {
				return err
			}
			return tools.Errorf(tools.Unavailable, "no board has values").WithHint(valuesHint)
		},
		Needs: func(args valuesArgs) (tools.Needs, error) {
			_, err := s.findValues(args.Board)
			return tools.Needs{}, err
		},
	}, s.values)
}

func (s *Set) withValues() []*member {
	return slices.DeleteFunc(s.snapshot(), func(m *member) bool { return len(m.settings.Values) == 0 })
}

func (s *Set) findValues(name string) (*member, error) {
	if fitting := s.withValues(); name == "" && len(fitting) == 1 {
		return fitting[0], nil
	}
	m, err := s.find(name)
	if err == nil && len(m.settings.Values) == 0 {
		return nil, tools.Errorf(tools.Unavailable, "%s has no values", m.Name()).WithHint(valuesHint)
	}
	return m, err
}

func (s *Set) values(ctx context.Context, args valuesArgs) (*valuesResult, error) {
	m, err := s.findValues(args.Board)
	if err != nil {
		return nil, err
	}
	result := &valuesResult{Board: m.Name(), Values: map[string]shownValue{}}
	patience, alone := seconds(args.WaitSeconds), !s.watched.Load()
	if alone && patience == 0 {
		patience = defaultConsoleWait
	}
	if patience > 0 {
		result.Reset, err = s.overhear(ctx, m, patience, func() bool {
			return !slices.ContainsFunc(m.readings.table.Latest(), func(r readings.Reading) bool { return r.Time.IsZero() || r.Stale })
		})
		// The daemon's last readings, with their age, say more than that the board is away.
		if err != nil && (alone || ctx.Err() != nil) {
			return nil, err
		}
	}
	heard := false
	for _, reading := range m.readings.table.Latest() {
		shown := shownValue{Unit: reading.Unit, Time: reading.Time, Stale: reading.Stale}
		if !reading.Time.IsZero() {
			shown.Value, shown.Age, heard = &reading.Value, new(time.Since(reading.Time).Round(time.Millisecond).Seconds()), true
		}
		result.Values[reading.Name], result.Stale = shown, result.Stale || reading.Stale
	}
	if alone && !heard {
		printed, _, _ := m.console.BytesSince(0)
		return nil, tools.Errorf(NoAnswer, "%s gave no reading within %v: %s", m.Name(), patience, describeOutput(string(printed))).
			WithHint("compare values in config.toml with `edgeclaw peripheral monitor`, or raise \"wait_seconds\"").WithDetails(result)
	}
	return result, nil
}

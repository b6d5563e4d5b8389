package footprint

import (
	"fmt"
	"slices"
	"strings"
)

// row is one measure: its samples, by the subject's name.
type row struct {
	title, format string
	samples       map[string][]float64
	// quantile picks the figure from the samples.
	quantile float64
	targets  []target
}

// target is what a subject's figure should keep to.
type target struct {
	subject string
	// The bound is times the figure of against, plus plus.
	times, plus float64
	against     func() (float64, bool)
	text        string
	atLeast     bool
}

type table struct {
	columns []string
	rows    []*row
}

func (t *table) row(title, format string) *row {
	r := &row{title: title, format: format, samples: map[string][]float64{}, quantile: 0.5}
	t.rows = append(t.rows, r)
	return r
}

func (r *row) add(subject string, sample float64) {
	r.samples[subject] = append(r.samples[subject], sample)
}

func (r *row) figure(subject string) (float64, bool) {
	sorted := slices.Sorted(slices.Values(r.samples[subject]))
	if len(sorted) == 0 {
		return 0, false
	}
	return sorted[min(len(sorted)-1, int(r.quantile*float64(len(sorted))))], true
}

func (r *row) of(subject string) func() (float64, bool) {
	return func() (float64, bool) { return r.figure(subject) }
}

// atMost holds a subject to a multiple of another's figure.
func (r *row) atMost(subject string, times float64, other string) *row {
	r.targets = append(r.targets, target{subject: subject, times: times, against: r.of(other), text: fmt.Sprintf("≤ %g× %s", times, other)})
	return r
}

func (r *row) verdict(t target) string {
	got, measured := r.figure(t.subject)
	other, known := t.against()
	if !measured || !known {
		return t.text + ": not measured"
	}
	bound, outcome := other*t.times+t.plus, "met"
	if t.atLeast && got <= bound || !t.atLeast && got > bound {
		outcome = "**missed**"
	}
	if t.plus == 0 && other > 0 {
		outcome = fmt.Sprintf("%.2f×, %s", got/other, outcome)
	}
	return t.text + ": " + outcome
}

// String is the table in Markdown. Each subject that has a target gets a column for it.
func (t *table) String() string {
	header := slices.Concat([]string{""}, t.columns, []string{"Target: " + defaultColumn, "Target: " + slimColumn})
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, r := range t.rows {
		cells := []string{r.title}
		for _, subject := range t.columns {
			if figure, measured := r.figure(subject); measured {
				cells = append(cells, fmt.Sprintf(r.format, figure))
			} else {
				cells = append(cells, "")
			}
		}
		for _, subject := range []string{defaultColumn, slimColumn} {
			if i := slices.IndexFunc(r.targets, func(t target) bool { return t.subject == subject }); i >= 0 {
				cells = append(cells, r.verdict(r.targets[i]))
			} else {
				cells = append(cells, "")
			}
		}
		lines = append(lines, cells)
	}
	var text strings.Builder
	for _, cells := range lines {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
	}
	return text.String()
}

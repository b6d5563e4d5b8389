package metrics

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

const (
	maxSeries = 256 // of one metric
	maxLabel  = 128 // characters in a label's value
)

// Page is a set of metrics, for Prometheus's text format 0.0.4. Names and help
// texts are the program's own, and only labels' values may be a user's.
type Page struct{ metrics []*Metric }

// Metric is the series that share a name.
type Metric struct {
	name, kind, help string
	lines            strings.Builder
	seen             map[string]bool
	omitted          int
}

// Gauge adds a metric that goes up and down. Its name gets the program's prefix.
func (p *Page) Gauge(name, help string) *Metric { return p.add(name, "gauge", help) }

// Counter is Gauge for one that only rises.
func (p *Page) Counter(name, help string) *Metric { return p.add(name, "counter", help) }

func (p *Page) add(name, kind, help string) *Metric {
	metric := &Metric{name: "edgeclaw_" + name, kind: kind, help: help, seen: map[string]bool{}}
	p.metrics = append(p.metrics, metric)
	return metric
}

// Set adds a series. labels are names and values in turn. One that is there
// already is left out, because it would spoil the scrape.
func (m *Metric) Set(value float64, labels ...string) {
	var pairs []string
	for i := 0; i+1 < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+labelValue(labels[i+1])+`"`)
	}
	series := m.name
	if len(pairs) > 0 {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	if m.seen[series] || len(m.seen) == maxSeries {
		m.omitted++
		return
	}
	m.seen[series] = true
	m.lines.WriteString(series + " " + strconv.FormatFloat(value, 'f', -1, 64) + "\n")
}

// SetBool is Set with 1 for true.
func (m *Metric) SetBool(value bool, labels ...string) {
	if value {
		m.Set(1, labels...)
	} else {
		m.Set(0, labels...)
	}
}

// labelValue ends a value that it had to change with a checksum, so that two stay apart.
func labelValue(text string) string {
	clean := strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) { // the format has no escape for these
			return unicode.ReplacementChar
		}
		return r
	}, plaintext.Fit(text, maxLabel))
	if clean != text {
		sum := fmt.Sprintf("~%08x", crc32.ChecksumIEEE([]byte(text)))
		clean = plaintext.Fit(clean, maxLabel-len(sum)) + sum
	}
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(clean)
}

func (p *Page) String() string {
	var text strings.Builder
	write := func(m *Metric) {
		if len(m.seen) > 0 {
			fmt.Fprintf(&text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[4]s", m.name, m.help, m.kind, m.lines.String())
		}
	}
	count := 0
	for _, metric := range p.metrics {
		write(metric)
		count += metric.omitted
	}
	omitted := new(Page).Gauge("omitted_series", "Series that this page had no room for.")
	omitted.Set(float64(count))
	write(omitted)
	return text.String()
}

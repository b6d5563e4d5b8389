package metrics

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const parse = `import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
print(json.dumps([s.labels.get("name") for f in parse(open(sys.argv[1], encoding="utf-8", newline="").read()) for s in f.samples if s.labels]))`

func TestPrometheussParserReadsEveryLabelBack(t *testing.T) {
	testenv.File(t, "/usr/lib/python3/dist-packages/prometheus_client", "python3-prometheus-client")
	kept := []string{`a"b`, `back\slash\`, `\n`, "two\nlines", "x\"} 1\nforged{name=\"y", "Küche 温度", "a,b=c{d}#", strings.Repeat("é", maxLabel)}
	changed := []string{"\xff", "\xfe", "a\rb", "a\x00b", strings.Repeat("x", 5000) + "1", strings.Repeat("x", 5000) + "2"}
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{`\`, `"`, "\n", "n", "}", ",", " ", "é"}
	for i := range 200 {
		label := fmt.Sprint(i)
		for range random.IntN(12) {
			label += pieces[random.IntN(len(pieces))]
		}
		kept = append(kept, label+".")
	}
	var page Page
	metric := page.Gauge("test", "A test.")
	for _, label := range append(kept, changed...) {
		metric.Set(1, "name", label)
	}
	var got []string
	file := testenv.Write(t, t.TempDir(), "page", page.String())
	testenv.Must(t, json.Unmarshal([]byte(testenv.Run(t, ".", "/usr/bin/python3", "-c", parse, file)), &got))
	if len(got) != len(kept)+len(changed) {
		t.Fatalf("%d series came back, of %d", len(got), len(kept)+len(changed))
	}
	seen := map[string]bool{}
	for i, label := range got {
		if i < len(kept) && label != kept[i] || seen[label] || utf8.RuneCountInString(label) > maxLabel {
			t.Errorf("label %d came back as %q", i, label)
		}
		seen[label] = true
	}
}

func TestSeriesAreBoundedAndNeverRepeated(t *testing.T) {
	var page Page
	page.Gauge("empty", "It has no series.")
	metric := page.Counter("n_total", "A count.")
	metric.Set(1<<40, "name", "0")
	for i := range maxSeries + 9 {
		metric.Set(0, "name", fmt.Sprint(i))
	}
	text := page.String()
	const head = "# HELP edgeclaw_n_total A count.\n# TYPE edgeclaw_n_total counter\nedgeclaw_n_total{name=\"0\"} 1099511627776\n"
	if !strings.HasPrefix(text, head) || strings.Count(text, "{") != maxSeries || !strings.HasSuffix(text, "\nedgeclaw_omitted_series 10\n") {
		t.Errorf("the page is\n%s", text)
	}
}

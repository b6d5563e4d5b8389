package watch

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// The rule is checked against the whole history, which the gauge does not keep.
func TestAGaugeFiresExactlyWhenTheHistorySaysSo(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		hold, cooldown, slack, repeat := random.IntN(5), random.IntN(9), random.IntN(3), random.IntN(2) == 0
		r, err := compile(Spec{
			Name: "w", Source: Source{Value: "v"}, Condition: Condition{Above: new(5.0), Hysteresis: float64(slack)}, Action: Action{Tool: "t"},
			Hold: strconv.Itoa(hold) + "s", Cooldown: strconv.Itoa(cooldown) + "s", Repeat: &repeat,
		}, cli(), false)
		testenv.Must(t, err)
		g, fired, cooled := gauge{rule: r}, -1, time.Time{}
		var values []int
		for i := range 300 {
			values = append(values, 3+random.IntN(8))
			now := time.Unix(int64(i), 0)
			want := i >= hold && (fired < 0 || i-fired >= cooldown)
			for _, value := range values[max(0, i-hold):] {
				want = want && value > 5
			}
			cleared := fired < 0
			for _, value := range values[fired+1:] {
				cleared = cleared || value <= 5-slack
			}
			if g.observe(now, &trigger{value: json.Number(strconv.Itoa(values[i]))}) {
				g.active = false
			}
			at, ok := g.due(cooled)
			if got := ok && !at.After(now); got != (want && (repeat || cleared)) {
				t.Fatalf("seed %d: after %v it fires: %v", seed, values, got)
			} else if got {
				g.fire()
				fired, cooled = i, now.Add(r.cooldown)
			}
		}
	}
}

func FuzzSamples(f *testing.F) {
	f.Add(`{"topic": "t", "field": "a[0]", "above": 1}`, []byte(`{"a": [2]}`))
	f.Add(`{"console": "x(\\d)?", "changed": true}`, []byte("x\xff"))
	f.Add(`{"poll": {"tool": "t"}, "equals": "a", "args": {"a": "{{data.b}}"}}`, []byte(`{"value": [1e999]}`))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		spec := Spec{Name: "w", Action: Action{Tool: "t"}}
		if json.Unmarshal([]byte(text), &spec) != nil {
			return
		}
		r, err := compile(spec, cli(), false)
		if err != nil {
			return
		}
		understood, err := r.understand(Sample{Data: data})
		if err != nil {
			return
		}
		(&gauge{rule: r}).observe(time.Now(), understood)
		if request, err := r.request(understood.values("w")); err == nil && r.Tool != "" && (request.Tool != r.Tool || !json.Valid(request.Args)) {
			t.Errorf("the call is %s %s", request.Tool, request.Args)
		}
	})
}

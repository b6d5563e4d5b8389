package readings

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func testRules() []Rule {
	return []Rule{
		{Name: "t", Key: "T"}, {Name: "h", Key: "H"}, {Name: "air", Key: "air.t"}, {Name: "wet", Key: "Soil moisture", Unit: "vwc"},
		{Name: "p", Pattern: regexp.MustCompile(`soil is (\S+)`)},
	}
}

func describe(rules []Rule, line string) string {
	var found []string
	Parse(rules, []byte(line), func(rule int, value float64, unit string) {
		found = append(found, fmt.Sprint(rules[rule].Name, "=", value, unit))
	})
	return strings.Join(found, " ")
}

func TestWhatALineGives(t *testing.T) {
	for line, want := range map[string]string{
		"T=21.5 H=60":                         "t=21.5 h=60",
		"T: 21.5C, H: 60%":                    "t=21.5C h=60%",
		"\ufeff t = -3.25 °C;h=6e1\t":         "t=-3.25°C h=60",
		"T:21,H:60":                           "t=21 h=60",
		"[12:30:05] T=21.5\xb0C":              "t=21.5°C",
		"T=21 V=5 H=60 C: 2":                  "t=21 h=60",
		"t=1 T=2":                             "t=2",
		"T=ON H=false":                        "t=1 h=0",
		"Soil moisture: 41vwc":                "wet=41vwc",
		"soil is 412 today, T=1.":             "t=1 p=412",
		`{"t":21.5,"H":"60%","air":{"T":-1}}`: "t=21.5 h=60% air=-1",
		`{"air.t":3,"H":true,"T":null}`:       "h=1 air=3",

		"T=nan H=60":           "h=60",
		"T=inf H=ovf":          "",
		"T=1e999 H=-":          "",
		"soil is NaN":          "",
		"T= H=60":              "h=60",
		"T= on=1":              "",
		"T=21,5":               "",
		"T=1.2.3 H=0x10":       "",
		"T=12:30 H=1/2":        "",
		"T=2T=21.5":            "",
		"T=2booting":           "",
		"SET=5 max_T=9 a.H=1":  "",
		"in T=20 out T=5":      "",
		"T=21.5 \xff\xfe H=60": "",
		"T=21\x005":            "",
		`{"T":21.5,"H":6`:      "",
		`{"T":[1],"air":2}`:    "",
	} {
		if got := describe(testRules(), line); got != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestKeysThatDifferOnlyByCaseAreKeptApart(t *testing.T) {
	rules := []Rule{{Name: "time", Key: "t", ExactCase: true}, {Name: "heat", Key: "T", ExactCase: true}}
	for _, line := range []string{"t=5", `{"t":5}`} {
		if got := describe(rules, line); got != "time=5" {
			t.Errorf("%q gave %q", line, got)
		}
	}
}

func TestWhatIsPrintedInAnyStyleIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 3000 {
		var pairs, fields, want, bare []string
		for _, key := range []string{"T", "H"} {
			number := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(9)), pick("f", "e")[0], random.IntN(4), 64)
			value, _ := strconv.ParseFloat(number, 64)
			unit := pick("", "%", "°C", "hPa")
			pairs = append(pairs, key+pick("=", ":", ": ", " = ")+number+pick("", " ")+unit)
			fields = append(fields, fmt.Sprintf("%q:%s", key, number))
			bare = append(bare, fmt.Sprint(strings.ToLower(key), "=", value))
			want = append(want, bare[len(bare)-1]+unit)
		}
		line := pick("", "up=3 ", "[info] ") + strings.Join(pairs, pick(" ", ", ", ",", "\t", ";", " | "))
		for line, want := range map[string][]string{line: want, "{" + strings.Join(fields, ",") + "}": bare} {
			if got := describe(testRules(), line); got != strings.Join(want, " ") {
				t.Fatalf("%q gave %q, want %q", line, got, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"T=21.5 H=60", "T: 21.5C, H: nan%", `{"air":{"t":"1e3"}}`, "soil is 4\xb0"} {
		f.Add([]byte(seed))
	}
	rules := testRules()
	f.Fuzz(func(t *testing.T, line []byte) {
		last := -1
		Parse(rules, line, func(rule int, value float64, unit string) {
			if rule <= last || math.IsNaN(value) || math.IsInf(value, 0) || unit != "" && !rules[rule].isUnit(unit) {
				t.Errorf("rule %d gave %v %q", rule, value, unit)
			}
			last = rule
		})
	})
}

func BenchmarkFeed(b *testing.B) {
	table, line := NewTable(testRules(), 0), []byte("T: 21.5C, H: 60%\r\n")
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		table.Feed(line)
	}
}

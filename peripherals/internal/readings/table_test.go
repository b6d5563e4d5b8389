package readings

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAWholeLineIsRead(t *testing.T) {
	// "open" opens the port, "flash" starts a program, and "" lets a second pass.
	for name, test := range map[string]struct {
		steps []string
		want  string
	}{
		"the rest of a line":           {[]string{"open", "T=5", "", " H=6\n", "T=21\n"}, "[21]"},
		"old lines that a driver kept": {[]string{"open", "T=1\nT=2\nT", "", "=3\nT=4\n"}, "[4]"},
		"a first line after silence":   {[]string{"open", "", "T=2", "1\r"}, "[21]"},
		"a line cut by unplugging":     {[]string{"T=2", "open", "", "\nT=7\n"}, "[7]"},
		"a line cut by a flash":        {[]string{"T=2", "flash", "\r\nT=7\n"}, "[7]"},
		"a line cut by a reset":        {[]string{"T=2", "", "reset", "\r\nT=7\n"}, "[7]"},
		"a new program's first line":   {[]string{"open", "flash", "T=7\n"}, "[7]"},
		"the end of an endless line":   {[]string{strings.Repeat("x", maxLine), "T=5", "\nT=6\n"}, "[6]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable(testRules(), 0)
			var got []float64
			table.OnReading(func(reading Reading) { got = append(got, reading.Value) })
			for _, step := range test.steps {
				switch step {
				case "open":
					table.Opening()()
				case "flash":
					table.NewProgram()
				case "reset":
					table.Restarted()
				case "":
					time.Sleep(time.Second)
				default:
					table.Feed([]byte(step))
				}
			}
			if fmt.Sprint(got) != test.want {
				t.Errorf("%s gave %v, want %s", name, got, test.want)
			}
		})
	}
}

func TestWhatIsNews(t *testing.T) {
	// Each character is a second, in which T, H, both (B) or neither is printed.
	for script, want := range map[string]string{
		"BBBBBBBB":        "",
		"......":          "3:stale[t h]",
		"THTH......":      "6:stale[t h]",
		"B.....THTHTH":    "3:stale[t h] 6:fresh[t] 7:fresh[h]",
		"BTTTTTTB":        "3:stale[h] 7:fresh[h]",
		"TTTTT.....TTTTT": "3:stale[h] 7:stale[t h] 10:fresh[t]",
	} {
		synctest.Test(t, func(t *testing.T) {
			table := NewTable(testRules()[:2], 3*time.Second)
			var news []string
			for second, printed := range script {
				table.Feed([]byte(map[rune]string{'T': "T=1\n", 'H': "H=1\n", 'B': "T=1 H=1\n"}[printed]))
				stale, fresh, next := table.Review()
				if stale != nil {
					news = append(news, fmt.Sprint(second, ":stale", stale))
				}
				if fresh != nil {
					news = append(news, fmt.Sprint(second, ":fresh", fresh))
				}
				if latest := table.Latest(); next.IsZero() != (latest[0].Stale && latest[1].Stale) {
					t.Errorf("%s: with %v, the next review is at %v", script, latest, next)
				}
				time.Sleep(time.Second)
			}
			if got := strings.Join(news, " "); got != want {
				t.Errorf("%s gave %q, want %q", script, got, want)
			}
		})
	}
}

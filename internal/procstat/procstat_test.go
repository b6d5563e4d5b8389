package procstat

import "testing"

func FuzzParse(f *testing.F) {
	for _, name := range []string{"edgeclaw", "", "a b", "x) Z 1 1 1 0 -1 64 (", "two\nlines"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		Parse([]byte(name))
		for text, want := range map[string]Stat{
			"":                     {},
			"7 (" + name + ") Z 1": {},
			"7 (" + name + ") D 1 7 7 0 -1 4194304 9": {State: DiskWait},
			"7 (" + name + ") Z 1 7 7 0 -1 4194368 9": {State: Zombie, Forked: true},
		} {
			if got := Parse([]byte(text)); got != want {
				t.Errorf("%q gave %+v, want %+v", text, got, want)
			}
		}
	})
}

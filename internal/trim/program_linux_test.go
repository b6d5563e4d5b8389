package trim

import (
	"os"
	"reflect"
	"slices"
	"testing"
)

func TestOnlyUnwrittenPagesOfTheProgramAreLetGo(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7 /usr/bin/edge claw
Anonymous:             0 kB
2000-3000 r--p 00001000 fe:00 7 /usr/bin/edge claw
Anonymous:             0 kB
Swap:                  0 kB
3000-4000 r--p 00002000 fe:00 7 /usr/bin/edge claw
Anonymous:             4 kB
4000-5000 r--p 00003000 fe:00 7 /usr/bin/edge claw
Anonymous:             0 kB
Swap:                  4 kB
5000-6000 rw-p 00004000 fe:00 7 /usr/bin/edge claw
Anonymous:             0 kB
6000-7000 r--s 00000000 fe:00 8 /var/lib/edgeclaw/edgeclaw.db
Anonymous:             0 kB
7000-8000 r-xp 00000000 00:00 0
Anonymous:             0 kB
8000-9000 r--p 00005000 fe:00 7 /usr/bin/edge claw
`
	for code, want := range map[uintptr][]uintptr{0x1800: {0x1000, 0x2000}, 0x7800: nil, 0x9800: nil} {
		var got []uintptr
		for _, m := range cleanMappings(smaps, code) {
			got = append(got, m.start)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with code at %x: got %x, want %x", code, got, want)
		}
	}
}

func TestTheKernelsOwnListIsUnderstood(t *testing.T) {
	unmapProgram()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if found := cleanMappings(string(smaps), reflect.ValueOf(unmapProgram).Pointer()); len(found) == 0 {
		t.Errorf("no mapping was found (%v) in:\n%s", err, smaps)
	}
}

package clock

import (
	"runtime"
	"testing"
	"time"
)

func TestAStampsAge(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	then := Stamp{Wall: noon, Boot: "a", Uptime: time.Hour}
	for name, test := range map[string]struct {
		now   Stamp
		age   time.Duration
		known bool
	}{
		"stepped forward":         {Stamp{noon.Add(24 * time.Hour), "a", 2 * time.Hour}, time.Hour, true},
		"stepped back":            {Stamp{noon.Add(-24 * time.Hour), "a", 2 * time.Hour}, time.Hour, true},
		"rebooted":                {Stamp{noon.Add(3 * time.Hour), "b", time.Minute}, 3 * time.Hour, true},
		"rebooted, slow clock":    {Stamp{noon.Add(time.Second), "b", time.Minute}, time.Minute, true},
		"rebooted into 1970":      {Stamp{time.Time{}, "b", time.Minute}, time.Minute, false},
		"rebooted into yesterday": {Stamp{noon.Add(-24 * time.Hour), "b", time.Minute}, time.Minute, false},
	} {
		if age, known := test.now.Since(then); age != test.age || known != test.known {
			t.Errorf("%s: got %v, %v", name, age, known)
		}
	}
	if now := Now(); runtime.GOOS == "linux" && (now.Boot == "" || now.Uptime <= 0) {
		t.Errorf("this host's stamp is %+v", now)
	}
}

package clock

import (
	"testing"
	"time"
)

func TestAReadingIsMendedOnlyWithinItsBoot(t *testing.T) {
	unset, noon := time.Unix(40, 0), time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		read time.Time
		now  Stamp
		want time.Time
	}{
		"from 1970":              {unset, Stamp{noon, "a", time.Hour + time.Minute}, noon.Add(-time.Hour)},
		"from the last shutdown": {noon.Add(-48 * time.Hour), Stamp{noon, "a", 2 * time.Minute}, noon.Add(-time.Minute)},
		"it was right":           {noon, Stamp{noon.Add(time.Minute + time.Second/10), "a", 2 * time.Minute}, noon},
		"still not set":          {unset, Stamp{Boot: "a", Uptime: time.Hour}, unset},
		"after a reboot":         {unset, Stamp{noon, "b", time.Hour}, unset},
	} {
		if got := (Reading{test.read, &Stamp{Boot: "a", Uptime: time.Minute}}).mendedAt(test.now); !got.Equal(test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

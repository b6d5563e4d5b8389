package clock

import (
	"os"
	"strings"
	"time"
)

// A Stamp is a moment whose age a later process can tell, even if the wall clock
// was wrong or has been stepped.
type Stamp struct {
	// Wall is zero unless the clock had settled.
	Wall time.Time `json:"wall,omitzero"`
	// Boot names the host's boot, and is empty where the system does not.
	Boot   string        `json:"boot,omitempty"`
	Uptime time.Duration `json:"uptime,omitempty"`
}

// Now stamps the present.
func Now() (now Stamp) {
	if Settled() {
		now.Wall = time.Now().UTC()
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	text, _ := os.ReadFile("/proc/uptime")
	seconds, _, _ := strings.Cut(string(text), " ")
	if uptime, err := time.ParseDuration(seconds + "s"); err == nil {
		now.Boot, now.Uptime = strings.TrimSpace(string(boot)), uptime
	}
	return now
}

// Since is the time from then to s. Across a reboot only the wall clock can tell,
// and where that cannot be believed the result is a lower bound, and not known.
func (s Stamp) Since(then Stamp) (atLeast time.Duration, known bool) {
	switch {
	case s.Boot != "" && s.Boot == then.Boot:
		return s.Uptime - then.Uptime, true
	case s.Wall.IsZero() || then.Wall.IsZero() || s.Wall.Before(then.Wall):
		return s.Uptime, false
	}
	return max(s.Wall.Sub(then.Wall), s.Uptime), true
}

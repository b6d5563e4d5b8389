package footprint

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// usage is what Linux says of a process. Memory is in MiB.
type usage struct{ rss, anonymous, peak, wakeUps, written float64 }

func usageOf(t testing.TB, pid int) usage {
	folder := fmt.Sprint("/proc/", pid)
	status := numbers(t, folder+"/status")
	u := usage{rss: status["VmRSS"] / 1024, anonymous: status["RssAnon"] / 1024, peak: status["VmHWM"] / 1024}
	u.written = numbers(t, folder+"/io")["write_bytes"]
	threads, _ := filepath.Glob(folder + "/task/*/status")
	for _, thread := range threads {
		switches := numbers(t, thread)
		u.wakeUps += switches["voluntary_ctxt_switches"] + switches["nonvoluntary_ctxt_switches"]
	}
	return u
}

func numbers(t testing.TB, path string) map[string]float64 {
	found := map[string]float64{}
	for line := range strings.Lines(string(testenv.Read(t, path))) {
		if fields := strings.Fields(line); len(fields) > 1 {
			found[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseFloat(fields[1], 64)
		}
	}
	return found
}

package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// Below diskNeeded, a build or a snapshot of the state may not fit.
	diskNeeded = 16 << 20
	diskLow    = 256 << 20
)

type hostStatus struct {
	Model      string
	Throttling *struct {
		Now       []string
		SinceBoot []string `json:"since_boot"`
		Advice    string
	}
	Disk *struct {
		Available uint64 `json:"available_bytes"`
		ReadOnly  bool   `json:"read_only"`
	}
	Unknown map[string]string
}

// Host judges the supply and the disk by what host_status says to the same caller.
func Host(call func(context.Context, tools.Principal, tools.Request) tools.Reply) Check {
	return func(ctx context.Context) []Finding {
		reply := call(ctx, tools.Caller(ctx), tools.Request{Tool: "host_status"})
		if !reply.OK {
			return []Finding{Explain("power and disk", Off, reply.Error)}
		}
		var status hostStatus
		if err := json.Unmarshal(reply.Result, &status); err != nil {
			return []Finding{Explain("power and disk", Warning, err)}
		}
		return []Finding{status.power(), status.disk()}
	}
}

func (s hostStatus) power() Finding {
	words := func(flags []string) string { return strings.ReplaceAll(strings.Join(flags, ", "), "_", "-") }
	switch t := s.Throttling; {
	case t == nil && strings.Contains(s.Model, "Raspberry Pi"):
		why, fix, _ := strings.Cut(s.Unknown["throttling"], "; ")
		return Finding{"power", Warning, "under-voltage cannot be seen: " + why, cmp.Or(fix, "let edgeclaw use /dev/vcio, which belongs to the group video")}
	case t == nil:
		return Finding{"power", Off, "only a Raspberry Pi reports under-voltage", ""}
	case slices.Contains(t.Now, "under_voltage"):
		return Finding{"power", Fault, "now: " + words(t.Now), t.Advice}
	case len(t.SinceBoot) > 0:
		return Finding{"power", Warning, "since boot: " + words(t.SinceBoot), t.Advice}
	}
	return Finding{"power", OK, "no under-voltage or throttling since boot", ""}
}

func (s hostStatus) disk() Finding {
	const makeRoom = "make room, as with `sudo apt clean` and `sudo journalctl --vacuum-size=50M`"
	if s.Disk == nil {
		return Finding{"disk", Warning, s.Unknown["disk"], "set EDGECLAW_HOME to a folder that this user may write"}
	}
	free := fmt.Sprintf("%d MiB free", s.Disk.Available>>20)
	switch {
	case s.Disk.ReadOnly:
		return Finding{"disk", Fault, "the state's disk is read-only", "a failing card does that, so look at `sudo dmesg`; then remount it, or move EDGECLAW_HOME"}
	case s.Disk.Available < diskNeeded:
		return Finding{"disk", Fault, "only " + free, makeRoom}
	case s.Disk.Available < diskLow:
		return Finding{"disk", Warning, "only " + free, makeRoom}
	}
	return Finding{"disk", OK, free, ""}
}

// Clock is a [Check] of the time.
func Clock(context.Context) []Finding { return []Finding{judgeClock(time.Now(), clock.Adrift())} }

func judgeClock(now time.Time, adrift bool) Finding {
	const fix = "`sudo timedatectl set-ntp true`, and let UDP port 123 out; with no network, fit a real-time clock"
	reads := now.Format("2006-01-02 15:04 MST")
	switch {
	case !clock.IsSet(now):
		return Finding{"clock", Fault, reads + " cannot be right, so certificates fail and jobs wait", fix}
	case adrift:
		return Finding{"clock", Warning, reads + ", but no time server keeps it", fix}
	}
	return Finding{"clock", OK, reads, ""}
}

// Programs is a [Check] for the optional programs.
func Programs(context.Context) []Finding {
	var missing, packages []string
	for _, program := range []struct{ anyOf, use, debian string }{
		{"openocd", "ST-Link debugging", "openocd"},
		{"arduino-builder arduino-cli", "sketches", "arduino-builder arduino-core-avr"},
		{"git", "repositories", "git"},
		{"pdftotext", "difficult PDFs", "poppler-utils"},
		{"ffmpeg", "cameras and audio", "ffmpeg"},
		{"espeak-ng piper", "speech", "espeak-ng"},
		{"chromium chromium-browser google-chrome", "the browser", "chromium"},
		{"podman docker", "containers", "podman"},
	} {
		if names := strings.Fields(program.anyOf); !slices.ContainsFunc(names, Installed) {
			missing, packages = append(missing, names[0]+" ("+program.use+")"), append(packages, program.debian)
		}
	}
	if missing == nil {
		return []Finding{{"programs", OK, "all the optional ones are installed", ""}}
	}
	return []Finding{{"programs", Off, "not installed: " + strings.Join(missing, ", "), "for those that you want: sudo apt install " + strings.Join(packages, " ")}}
}

// Installed reports whether a program is on the PATH.
func Installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

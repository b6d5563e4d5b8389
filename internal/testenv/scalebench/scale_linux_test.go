package scalebench

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

var only = flag.String("rows", "", "measure only the rows that match this `regexp`")

const (
	memoryLimit = 64_000_000
	// quiet is long enough for a daemon to notice that it is idle.
	quiet = 45 * time.Second
)

// load is what a daemon has. Its job is to use all of it once.
type load struct {
	name                          string
	unos, jobs, memories, backlog int
	image                         int // bytes, for a Nucleo-F767ZI
	limited                       bool
}

// loads has the large states early, so that their snapshots are over before idle memory is read.
func loads() []load {
	return []load{
		{name: "10,000 memories", memories: 10_000},
		{name: "100,000 memories", memories: 100_000},
		{name: "In 64 MB: all at 10×", unos: 20, jobs: 1000, memories: 100_000, backlog: 100_000, image: 2 << 20, limited: true},
		{name: "10,000 messages", backlog: 10_000},
		{name: "100,000 messages", backlog: 100_000},
		{name: "2 boards", unos: 2},
		{name: "20 boards", unos: 20},
		{name: "100 jobs", jobs: 100},
		{name: "1,000 jobs", jobs: 1000},
		{name: "205 KiB image", image: 2 << 20 / 10},
		{name: "2 MiB image", image: 2 << 20},
		{name: "In 64 MB: 1 board", unos: 1, limited: true},
		{name: "In 64 MB: 2 MiB image", image: 2 << 20, limited: true},
	}
}

func BenchmarkScale(b *testing.B) {
	lab, chosen := newLab(b), regexp.MustCompile(*only)
	var sheds []*shed
	var notes []string
	for i, l := range loads() {
		if !chosen.MatchString(l.name) {
			continue
		}
		var group *cgroup
		if l.limited {
			var err error
			if group, err = newCgroup(b, fmt.Sprint(i), memoryLimit); err != nil {
				notes = append(notes, fmt.Sprintf("%q was not measured: %v.", l.name, err))
				continue
			}
		}
		began, s := time.Now(), lab.newShed(fmt.Sprint("shed", i), l, group)
		s.timeCommand()
		s.timeStart()
		s.timeJob()
		b.Logf("%s took %.0f s in all: %s", l.name, time.Since(began).Seconds(), s.row())
		sheds = append(sheds, s)
	}
	time.Sleep(quiet)
	table := []string{
		"| Load | State, MiB | Start, ms (CPU) | Command, ms (CPU) | Job, s (CPU) | Idle RSS, MiB (anonymous) | Peak RSS, MiB (anonymous) |",
		"|---|--:|--:|--:|--:|--:|--:|",
	}
	for _, s := range sheds {
		if table = append(table, s.row()); s.group != nil {
			notes = append(notes, fmt.Sprintf("%s: %s.", s.name, s.group.verdict()))
		}
		if status := s.daemon.Stop(syscall.SIGTERM); status != 0 {
			b.Errorf("%s: the daemon ended with status %d", s.name, status)
		}
	}
	fmt.Printf("\n%s\n\n%s\n\n%s\n\n", strings.Join(table, "\n"), method, strings.Join(notes, "\n"))
}

const method = `Start is from exec to the reply to an MQTT command that waited at the broker and stores something.
Command is ` + "`edgeclaw call memory_list limit=1`" + ` with no daemon. Both are medians of five, from the page cache.
The job is: for boards, to flash 8 KiB to each Uno at once; for an image, to flash it from one MQTT message
through a GDB server, each flash with backup, verify and health check; for jobs, to run and deliver all in the
same second; for memories, 100 recalls, 10 stores and a forget by phrase; for messages, to deliver them all
from a start. CPU is the process's own. Idle is 45 s or more after the job. RSS includes mapped pages of the
program and the state, which the kernel can take back; the anonymous peak is sampled every 10 ms.`

func (s *shed) row() string {
	now := statusOf(s.pid)
	mib := func(kiB int64) float64 { return float64(kiB) / 1024 }
	ms := func(c cost) string { return fmt.Sprintf("%.0f (%.0f)", c.wall.Seconds()*1000, c.cpu.Seconds()*1000) }
	if now["VmRSS"] == 0 {
		testenv.Must(s.t, fmt.Errorf("%s: the daemon has ended", s.name))
	}
	return fmt.Sprintf("| %s | %.0f | %s | %s | %.2f (%.2f) | %.1f (%.1f) | %.1f (%.1f) |", s.name, mib(s.stateBytes>>10), ms(s.start), ms(s.command),
		s.job.wall.Seconds(), s.job.cpu.Seconds(), mib(now["VmRSS"]), mib(now["RssAnon"]), mib(now["VmHWM"]), mib(s.peakAnonymous))
}

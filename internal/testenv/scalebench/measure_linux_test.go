package scalebench

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const (
	samples = 5
	// stuck is long enough for the largest job on a busy machine.
	stuck = 10 * time.Minute
)

type cost struct{ wall, cpu time.Duration }

func median(measure func() cost) cost {
	var wall, cpu [samples]time.Duration
	for i := range samples {
		c := measure()
		wall[i], cpu[i] = c.wall, c.cpu
	}
	slices.Sort(wall[:])
	slices.Sort(cpu[:])
	return cost{wall[samples/2], cpu[samples/2]}
}

func (s *shed) timeCommand() {
	s.command = median(func() cost {
		command, began := s.edgeclaw("call", "memory_list", "limit=1"), time.Now()
		if output, err := command.CombinedOutput(); err != nil {
			s.t.Fatalf("%s: %v: %s", s.name, err, output)
		}
		return cost{time.Since(began), command.ProcessState.UserTime() + command.ProcessState.SystemTime()}
	})
}

func (s *shed) timeStart() {
	s.start = median(func() cost {
		ids := s.send("memory_store", arguments{"key": "start", "value": fmt.Sprint(s.requests)})
		began := time.Now()
		s.launch()
		defer s.stop()
		s.await(ids, `"key":"start"`)
		return cost{time.Since(began), cpuOf(s.t, s.pid)}
	})
}

func (s *shed) launch() {
	command := s.edgeclaw("run")
	if s.group != nil {
		s.group.admit(command)
	}
	s.daemon = testenv.Start(s.t, command)
	s.pid = command.Process.Pid
}

func (s *shed) stop() {
	if status := s.daemon.Stop(syscall.SIGTERM); status != 0 {
		s.t.Fatalf("%s: the daemon ended with status %d", s.name, status)
	}
}

// timeJob leaves the daemon running.
func (s *shed) timeJob() {
	if s.group != nil { // so that the group is charged for their pages
		evict(s.t, s.binary)
		evict(s.t, s.statePath())
	}
	flashes := s.flashes()
	began := time.Now()
	s.launch()
	defer s.samplePeak()()
	if s.backlog == 0 {
		s.await(s.send("memory_list", arguments{"limit": 1}), `"keys"`)
		s.job.cpu, began = -cpuOf(s.t, s.pid), time.Now()
	}
	if len(flashes) > 0 {
		s.await(s.send("hardware_flash", flashes...), `"verified":true`)
	}
	if s.memories > 0 {
		s.useMemories()
	}
	if s.jobs > 0 {
		began = began.Add(s.runJobs())
	}
	s.until("the backlog", func() bool { return s.count("out/soil") == s.backlog })
	s.job = cost{time.Since(began), s.job.cpu + cpuOf(s.t, s.pid)}
	for _, b := range s.boards {
		if !bytes.HasPrefix(b.Flash(), b.program()) {
			s.t.Fatalf("%s: %s does not hold the new program", s.name, b.name)
		}
	}
}

func (b board) program() []byte { return sim.Program(b.kind, "new", b.size).Segments[0].Data }

func (s *shed) flashes() (all []arguments) {
	for _, b := range s.boards {
		all = append(all, arguments{"board": b.name, "data": b.program(), "expect": "new", "expect_seconds": 100})
	}
	return all
}

func (s *shed) useMemories() {
	text := zipfText(2)
	var recalls, stores []arguments
	for i := range 100 {
		recalls = append(recalls, arguments{"query": text(3 + i%6)})
	}
	for i := range 10 {
		stores = append(stores, arguments{"key": fmt.Sprint("new", i), "value": fmt.Sprint(text(20), " mark ", i)})
	}
	s.await(s.send("memory_recall", recalls...), `"mode":"lexical"`)
	s.await(s.send("memory_store", stores...), `"key":"new`)
	s.await(s.send("memory_forget", arguments{"contains": "mark 7"}), `"forgotten":true`)
}

// runJobs has all come due in the same second, and returns how long it waited for that.
func (s *shed) runJobs() (waited time.Duration) {
	began := time.Now()
	s.configure("*/5 * * * * *")
	s.daemon.Signal(syscall.SIGHUP)
	s.until("a job", func() bool { return s.count("out/job") > 0 })
	waited = max(0, time.Now().Truncate(5*time.Second).Sub(began))
	s.until("the jobs", func() bool { return s.count("out/job") == s.jobs })
	return waited
}

func (s *shed) until(what string, holds func() bool) {
	look := time.NewTicker(time.Second)
	defer look.Stop()
	for began := time.Now(); !holds(); {
		select {
		case <-s.news:
		case <-look.C:
			if statusOf(s.pid)["VmRSS"] == 0 || time.Since(began) > stuck {
				s.t.Fatalf("%s: the daemon has ended or is stuck, before %s", s.name, what)
			}
		}
	}
}

// samplePeak is needed because the kernel keeps a peak only of all memory together.
func (s *shed) samplePeak() (stop func()) {
	var sampler sync.WaitGroup
	done := make(chan struct{})
	sampler.Go(func() {
		for {
			s.peakAnonymous = max(s.peakAnonymous, statusOf(s.pid)["RssAnon"])
			select {
			case <-done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() { close(done); sampler.Wait() }
}

// statusOf is empty for a process that has ended.
func statusOf(pid int) map[string]int64 { return numbersIn(fmt.Sprintf("/proc/%d/status", pid)) }

// numbersIn reads a file whose lines are a name and a number.
func numbersIn(path string) map[string]int64 {
	numbers := map[string]int64{}
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			numbers[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseInt(fields[1], 10, 64)
		}
	}
	return numbers
}

func cpuOf(t testing.TB, pid int) time.Duration {
	var used unix.Timespec
	testenv.Must(t, unix.ClockGettime(int32(^pid<<3|2), &used)) // the id that clock_getcpuclockid gives
	return time.Duration(used.Nano())
}

// evict drops a file from the page cache, but for the pages that a process has mapped.
func evict(t testing.TB, path string) {
	file, err := os.Open(path)
	testenv.Must(t, err)
	defer file.Close()
	testenv.Must(t, file.Sync())
	testenv.Must(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

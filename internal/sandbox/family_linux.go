package sandbox

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/internal/procstat"
)

// markLimit is a resource limit that every child inherits and that Linux has
// not enforced since 2.4, which leaves it free to carry a number.
const markLimit = unix.RLIMIT_LOCKS

// A family is all that a command has started, known by a mark that outlasts
// setsid, a double fork and exec. A cgroup would do the same, but needs rights
// that we seldom have.
type family struct {
	mark uint64
}

// endFamily is [family.end] for the starter's watcher, which is itself a member. It
// looks three times, for what forks meanwhile.
const endFamily = `read -r self line </proc/self/stat
[ "$mark" = 0 ] || for pass in 1 2 3; do for file in $(grep -ls "^Max file locks .* $mark " /proc/[0-9]*/limits); do
file=${file%/*}; [ "$file" = "/proc/$self" ] || kill -s KILL "${file##*/}"; done; done
`

// adopt marks a process that has not begun its work. If the host forbids that,
// its process group is all there is to end.
func adopt(pid int) family {
	f := family{mark: 1<<30 | rand.Uint64N(1<<30)} // a limit may be 32 bits wide
	_ = unix.Prlimit(pid, markLimit, &unix.Rlimit{Cur: f.mark, Max: f.mark}, nil)
	// When memory runs out, the kernel should pick the command and not us.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
	return f
}

// end kills the family and waits for it to die.
func (f family) end() {
	killed := map[int]bool{}
	for deadline := time.Now().Add(windUp); f.sweep(killed) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// sweep reports whether to look again: a member still runs, or is new and so
// may have forked since the list was read.
func (f family) sweep(killed map[int]bool) (again bool) {
	for pid := range f.members() {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
		again = again || !killed[pid] || running(pid)
		killed[pid] = true
	}
	return again
}

func (f family) members() iter.Seq[int] {
	return func(yield func(int) bool) {
		proc, err := os.Open("/proc")
		if err != nil {
			return
		}
		defer proc.Close()
		entries, _ := proc.Readdirnames(-1)
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry)
			var limit unix.Rlimit
			if err == nil && unix.Prlimit(pid, markLimit, nil, &limit) == nil && limit.Max == f.mark && !yield(pid) {
				return
			}
		}
	}
}

// running is false for a process that has ended, collected or not.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && procstat.Parse(stat).State != procstat.Zombie
}

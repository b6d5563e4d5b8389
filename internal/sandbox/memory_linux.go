package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
)

// trustedLists is how many measurements one list of members may serve. A process can be
// missed as it is born, and a container's /proc/loadavg can lag.
const trustedLists = 5

// A meter measures a family again and again.
type meter struct {
	family
	pids []int
	// newest is the host's latest process when pids were listed, and uses how often they have served.
	newest string
	uses   int
}

// list visits all of the host's processes only if it has made one since the last time.
func (m *meter) list() []int {
	load, _ := os.ReadFile("/proc/loadavg")
	newest := string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:]))
	if m.uses++; newest != m.newest || newest == "" || newest == "0" || m.uses >= trustedLists {
		m.pids, m.newest, m.uses = slices.AppendSeq(m.pids[:0], m.members()), newest, 0
	}
	return m.pids
}

// memory is the bytes that the family's processes hold, in RAM or in swap. Pages of files
// are left out, since the kernel can drop them. What a fork shares counts for each process.
func (m *meter) memory() (total int64) {
	for _, pid := range m.list() {
		total += held(pid)
	}
	return total
}

// unsharedMemory counts each page of the last measurement once. It is slower, because the kernel visits them all.
func (m *meter) unsharedMemory() (total int64) {
	for _, pid := range m.pids {
		share, found := sumOf(pid, "smaps_rollup", "Pss_Anon", "Pss_Shmem", "SwapPss")
		if !found { // Linux is older than 5.3, or the process forbids it.
			share = held(pid)
		}
		total += share
	}
	return total
}

func held(pid int) int64 {
	total, _ := sumOf(pid, "status", "RssAnon", "RssShmem", "VmSwap")
	return total
}

// sumOf adds up lines of one of a process's files, and reports whether all were there.
func sumOf(pid int, file string, names ...string) (total int64, found bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // it may have just ended
	seen := 0
	for line := range bytes.Lines(text) {
		if name, value, _ := bytes.Cut(line, []byte(":")); slices.Contains(names, string(name)) {
			kibibytes, _ := strconv.ParseInt(string(bytes.Trim(value, " \tkB\n")), 10, 64)
			total += kibibytes << 10
			seen++
		}
	}
	return total, seen == len(names)
}

package trim

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the pages of the program's code and constants. Linux maps
// them in runs around each one that is touched, so a start maps most of the binary.
// They stay in the page cache, from where those in use come back with no disk read;
// the rest are then the first that the kernel reclaims.
func unmapProgram() {
	smaps, _ := os.ReadFile("/proc/self/smaps") // without /proc there is nothing to go by
	for _, m := range cleanMappings(string(smaps), reflect.ValueOf(unmapProgram).Pointer()) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct {
	start, end  uintptr
	permissions string
	file        string // its device and inode
	written     bool
}

// cleanMappings finds those of the file that holds code which can be read back from it.
// One that a debugger or the loader has written to cannot.
func cleanMappings(smaps string, code uintptr) (clean []mapping) {
	var all []mapping
	program := ""
	for line := range strings.Lines(smaps) {
		if size, ok := strings.CutPrefix(line, "Anonymous:"); ok && all != nil {
			all[len(all)-1].written = strings.TrimSpace(size) != "0 kB"
		} else if size, ok := strings.CutPrefix(line, "Swap:"); ok && all != nil && strings.TrimSpace(size) != "0 kB" {
			all[len(all)-1].written = true
		} else if m, ok := parseMapping(line); ok {
			if all = append(all, m); m.start <= code && code < m.end {
				program = m.file
			}
		}
	}
	for _, m := range all {
		if m.file == program && !m.written && !strings.Contains(m.permissions, "w") && !strings.HasSuffix(program, " 0") {
			clean = append(clean, m)
		}
	}
	return clean
}

func parseMapping(line string) (m mapping, ok bool) {
	if first, _, _ := strings.Cut(line, " "); strings.HasSuffix(first, ":") {
		return m, false
	}
	var offset, device, inode string
	_, err := fmt.Sscanf(line, "%x-%x %s %s %s %s", &m.start, &m.end, &m.permissions, &offset, &device, &inode)
	m.file, m.written = device+" "+inode, true // until its own lines say otherwise
	return m, err == nil
}

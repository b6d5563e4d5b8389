package systemd

import (
	"io/fs"
	"os"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/procstat"
)

func newDiskMeter() func() bool { return diskMeter(os.DirFS("/proc/self")) }

// diskMeter returns a func that reports whether a process has moved bytes to or from
// a disk since it last asked, or waits for one now, as a long sync does.
func diskMeter(process fs.FS) (busy func() bool) {
	last := bytesMoved(process)
	return func() bool {
		before := last
		last = bytesMoved(process)
		return last != before || waitsForDisk(process)
	}
}

// bytesMoved leaves out rchar and wchar, which count sockets and serial ports too.
func bytesMoved(process fs.FS) (counters string) {
	text, _ := fs.ReadFile(process, "io") // a kernel may keep no such count
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "read_bytes:") || strings.HasPrefix(line, "write_bytes:") {
			counters += line
		}
	}
	return counters
}

func waitsForDisk(process fs.FS) bool {
	threads, _ := fs.ReadDir(process, "task")
	for _, thread := range threads {
		text, _ := fs.ReadFile(process, "task/"+thread.Name()+"/stat") // it may have just ended
		if procstat.Parse(text).State == procstat.DiskWait {
			return true
		}
	}
	return false
}

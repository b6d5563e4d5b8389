// Package stlink finds an ST-Link's USB drive, and reads whose it is.
package stlink

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/usb"
)

// maxMountLine is far more than two paths need. Only an overlay's list of
// layers is longer, and that comes after all that is read.
const maxMountLine = 64 << 10

// BoardCode finds the board's four digits in the address that MBED.HTM
// leads to, or returns "".
func BoardCode(page []byte) string {
	for _, mark := range []string{"?code=", "&code=", "&amp;code="} {
		_, rest, _ := bytes.Cut(bytes.ToLower(page), []byte(mark))
		code := string(rest[:min(4, len(rest))])
		if _, err := hex.DecodeString(code); err == nil && len(code) == 4 {
			return strings.ToUpper(code)
		}
	}
	return ""
}

// MountPoint is where disk is mounted, or "". Every mount of it shows the same.
func MountPoint(bus usb.Bus, disk string) string {
	table, err := os.Open(bus.Path("proc/self/mountinfo"))
	if err != nil {
		return ""
	}
	defer table.Close()
	mounts := parseMounts(table)
	for i, m := range mounts {
		hidden := slices.ContainsFunc(mounts[i+1:], func(later mount) bool { return later.point == m.point })
		if !hidden && SameFile(m.source, disk) {
			return m.point
		}
	}
	return ""
}

// SameFile reports whether two local paths lead to one file.
func SameFile(a, b string) bool {
	if !strings.HasPrefix(a, "/") || strings.HasPrefix(a, "//") { // such as tmpfs, or a server's share
		return false
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// mount is a file system that is mounted whole.
type mount struct{ source, point string }

// parseMounts reads the format of /proc/PID/mountinfo, and skips what is not.
func parseMounts(table io.Reader) (mounts []mount) {
	lines := bufio.NewReaderSize(table, maxMountLine)
	for continued := false; ; {
		line, cut, err := lines.ReadLine()
		if err != nil {
			return mounts
		}
		before, after, _ := strings.Cut(string(line), " - ")
		fields, system := strings.Split(before, " "), strings.Split(after, " ")
		if !continued && len(fields) >= 6 && len(system) >= 2 && fields[3] == "/" && strings.HasPrefix(fields[4], "/") {
			mounts = append(mounts, mount{source: unescapeMountPath(system[1]), point: unescapeMountPath(fields[4])})
		}
		continued = cut
	}
}

// unescapeMountPath undoes the kernel's octal escapes, such as \040 for a space.
func unescapeMountPath(field string) string {
	var path []byte
	for i := 0; i < len(field); i++ {
		value := field[i]
		if value == '\\' && i+3 < len(field) {
			if escaped, err := strconv.ParseUint(field[i+1:i+4], 8, 8); err == nil {
				value, i = byte(escaped), i+3
			}
		}
		path = append(path, value)
	}
	return string(path)
}

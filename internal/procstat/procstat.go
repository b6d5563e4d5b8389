// Package procstat reads what Linux says of a process or thread in /proc/PID/stat.
package procstat

import (
	"bytes"
	"strconv"
)

// Stat is the zero value for a file that could not be read, as when its process has ended.
type Stat struct {
	// State is a letter, such as [DiskWait] or [Zombie].
	State byte
	// Forked is true between fork and exec.
	Forked bool
}

// The states that callers ask about.
const (
	DiskWait = 'D'
	Zombie   = 'Z'
)

// Parse takes the file's content.
func Parse(text []byte) Stat {
	const flagsField, forkedNoExec = 6, 0x40
	// Fields count from after the program's name, which is in brackets and may hold some.
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= flagsField {
		return Stat{}
	}
	flags, _ := strconv.ParseUint(string(fields[flagsField]), 10, 64)
	return Stat{State: fields[0][0], Forked: flags&forkedNoExec != 0}
}

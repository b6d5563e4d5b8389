package files

import (
	"runtime/debug"
	"unsafe"
)

// large is the size from which a copy of a file is much of a small host's memory.
const large = 1 << 20

// collect gives back the memory of a large text that is no longer used. Left to itself,
// the collector waits until there is as much garbage as there is live data.
func collect(size int) {
	if size >= large {
		debug.FreeOSMemory()
	}
}

// asText spares a copy of bytes that nobody will change.
func asText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// asBytes spares a copy of a text for those who only read it.
func asBytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

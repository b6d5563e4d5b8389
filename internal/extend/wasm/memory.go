package wasm

import (
	"fmt"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

const pageSize = 64 << 10

// linearMemory is an instance's memory, mapped outside Go's heap. Only pages that
// are touched cost anything, growing copies nothing, and all goes back at once.
type linearMemory struct {
	mapped  []byte
	refused bool
}

func reserve(limit uint64) (*linearMemory, error) {
	size := max(limit/pageSize, 1) * pageSize
	mapped, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	return &linearMemory{mapped: mapped}, err
}

func (m *linearMemory) limit() uint64 { return uint64(len(m.mapped)) }

func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.limit() {
		m.refused = true
		return nil
	}
	return m.mapped[:size:size]
}

// Free leaves the work to unmap, since wazero calls it while a module that exits is still on the stack.
func (m *linearMemory) Free() {}

func (m *linearMemory) unmap() { _ = unix.Munmap(m.mapped) }

func mebibytes(size uint64) string { return fmt.Sprintf("%.4g MiB", float64(size)/(1<<20)) }

package store

import (
	"os"
	"sync/atomic"
	"syscall"
)

// EndDiskAt keeps the file from growing past size, until lift.
func (s *Store) EndDiskAt(size int64) (lift func()) {
	var lifted atomic.Bool
	s.extend = func(file *os.File, data []byte, at int64) (int, error) {
		if at+int64(len(data)) > size && !lifted.Load() {
			return 0, syscall.ENOSPC
		}
		return file.WriteAt(data, at)
	}
	return func() { lifted.Store(true) }
}

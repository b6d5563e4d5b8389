package web

import (
	"os"
)

// newSpool makes a file with no name, which nothing outlasts. It is on the
// workspace's disk, since a small host's /tmp is often memory.
func (f *family) newSpool() (*os.File, error) {
	dir, err := f.workspace.Dir()
	if err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp(dir, ".edgeclaw-*")
	if err != nil {
		return nil, cannotKeep(err)
	}
	if err := os.Remove(spool.Name()); err != nil {
		spool.Close()
		return nil, cannotKeep(err)
	}
	return spool, nil
}

// spill holds a body while it arrives and waits for its turn to be read. What is longer
// than a usual page goes to a spool, so that many at once do not fill the memory, and
// what the disk will not take stays in memory after all.
type spill struct {
	newSpool func() (*os.File, error) // nil once it has been tried
	spool    *os.File
	spooled  int
	// head comes before what is spooled, and tail after it.
	head, tail []byte
}

func (s *spill) size() int { return len(s.head) + s.spooled + len(s.tail) }

// Write never fails.
func (s *spill) Write(data []byte) (int, error) {
	if len(s.head) < usualPage {
		s.head = append(s.head, data...)
		return len(data), nil
	}
	if s.newSpool != nil {
		s.spool, _ = s.newSpool()
		s.newSpool = nil
	}
	written := 0
	if s.spool != nil && len(s.tail) == 0 {
		written, _ = s.spool.Write(data)
	}
	s.spooled, s.tail = s.spooled+written, append(s.tail, data[written:]...)
	return len(data), nil
}

// load returns the first limit bytes.
func (s *spill) load(limit int) ([]byte, error) {
	data := make([]byte, s.size())
	copy(data, s.head)
	copy(data[len(s.head)+s.spooled:], s.tail)
	if s.spooled > 0 {
		if _, err := s.spool.ReadAt(data[len(s.head):][:s.spooled], 0); err != nil {
			return nil, cannotKeep(err)
		}
	}
	return data[:min(len(data), limit)], nil
}

func (s *spill) close() {
	if s.spool != nil {
		s.spool.Close()
	}
}

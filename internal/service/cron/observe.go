package cron

import (
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/tools"
)

// OnResult has receive called with the reply of every run. It must neither
// block nor call the scheduler.
func (s *Scheduler) OnResult(receive func(job string, reply tools.Reply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onResult = append(s.onResult, receive)
}

// OnChange has notify called when [Scheduler.Names] may have changed. It must
// neither block nor call the scheduler.
func (s *Scheduler) OnChange(notify func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onChange = append(s.onChange, notify)
}

// Names lists the jobs in order, or none if they cannot be read.
func (s *Scheduler) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.load() != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.jobs))
}

// notify needs s.mu.
func (s *Scheduler) notify() {
	s.reviewed = moment{}
	for _, notify := range s.onChange {
		notify()
	}
	s.wake()
}

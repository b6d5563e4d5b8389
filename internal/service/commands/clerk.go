package commands

import (
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *Service) wakeClerk() {
	select {
	case s.chores <- struct{}{}:
	default:
	}
}

// keepBooks is the clerk, which does the disk work that [Service.Take] must not wait for.
func (s *Service) keepBooks(closing <-chan struct{}) {
	var retry <-chan time.Time
	for open := true; open; {
		due := false
		select {
		case <-s.chores:
		case <-retry:
			due, retry = true, nil
		case <-closing:
			due, open = true, false
		}
		if due {
			s.saveUnsaved()
		}
		s.storeArrivals()
		var recalls []*entry
		s.locked(func() {
			recalls, s.recalls = s.recalls, nil
			if len(s.unsaved) > 0 && retry == nil {
				retry = time.After(storeRetry)
			}
		})
		for _, e := range recalls {
			s.recall(e)
		}
	}
}

// storeArrivals gives one commit to all that came during the last, and to retention.
func (s *Service) storeArrivals() {
	var arrivals []*entry
	var whole, replies []memo
	var marks map[string]any
	overdue := false
	s.locked(func() {
		arrivals, s.arrivals, overdue = s.arrivals, nil, s.done.overdue()
		if len(arrivals) > 0 || overdue {
			whole, replies = s.done.surplus()
			s.forgetting(whole)
		}
		marks = s.unsavedMarks()
	})
	if len(arrivals)+len(marks) == 0 && !overdue {
		return
	}
	err := s.updateIfAdmitted(func(tx *bolt.Tx) error {
		for key, record := range marks {
			if err := store.Put(tx, signerBucket, []byte(key), record); err != nil {
				return err
			}
		}
		for _, m := range whole {
			if err := erase(tx, m.number); err != nil {
				return err
			}
		}
		for _, m := range replies {
			if err := store.Delete(tx, bodyBucket, keyOf(m.number)); err != nil {
				return err
			}
		}
		for _, e := range arrivals {
			if err := e.writeArrival(tx); err != nil {
				return err
			}
		}
		return nil
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.done.shed(whole, replies)
	} else {
		s.marksNotSaved(marks)
	}
	for _, e := range arrivals {
		notices := e.whenStored
		if err != nil {
			s.remove(e)
			s.void(e)
			s.line.Answer(e.ID, encode(e.Key, tools.Failure(e.ID, unstored(err))))
			notices = append(notices, e.whenAnswered...)
		}
		for _, notify := range notices {
			notify()
		}
		e.request, e.whenStored = nil, nil
		e.stored <- err == nil
	}
}

func (e *entry) writeArrival(tx *bolt.Tx) error {
	if e.start != nil {
		return e.start.write(tx)
	}
	return e.write(tx, e.record, e.request)
}

func unstored(cause error) error {
	refusal := tools.AsError(cause)
	refusal.Code, refusal.Message = tools.Unavailable, "the command was not run, because it could not be stored: "+refusal.Message
	if refusal.Hint == "" {
		refusal.Hint = "check that the disk has room and is writable, and send it again"
	}
	return refusal
}

// saveUnsaved stops at the first failure, since the rest would fail too.
func (s *Service) saveUnsaved() {
	for {
		var oldest *entry
		s.locked(func() {
			if len(s.unsaved) > 0 {
				oldest = s.unsaved[0]
			}
		})
		if oldest == nil || s.save(oldest, oldest.answer) != nil {
			return
		}
		s.locked(func() { s.unsaved = s.unsaved[1:] })
	}
}

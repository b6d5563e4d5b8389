package store

import (
	"errors"
	"fmt"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

// ErrDamaged marks the errors of a file that cannot be trusted.
var ErrDamaged = errors.New("damaged")

// crash is a panic that was caught: a bug of ours, or how bbolt meets a damaged page.
type crash struct {
	cause any
	stack []byte
}

func (c *crash) Error() string { return fmt.Sprint(c.cause) }

func guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = &crash{cause, debug.Stack()}
		}
	}()
	return work()
}

// Damage returns what was found wrong with the open file, or nil. Once there is
// any, nothing more is read or written: the store must be opened again.
func (s *Store) Damage() error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	return nil
}

func (s *Store) condemn(cause error) error {
	var damage error = marked{tools.Errorf(tools.Unavailable, "%s is damaged: %v", s.path, cause).
		WithHint("edgeclaw sets it aside and goes on from the last snapshot; try again in a moment"), ErrDamaged}
	if s.damage.CompareAndSwap(nil, &damage) {
		s.signal()
	}
	return s.Damage()
}

func (s *Store) begin(db *database, writable bool) (*bolt.Tx, error) {
	if err := s.Damage(); err != nil {
		return nil, err
	}
	return db.Begin(writable)
}

func (s *Store) examine(err error) error {
	if panicked, ok := errors.AsType[*crash](err); ok {
		s.logger.Error("a transaction panicked", "cause", panicked.cause, "stack", string(panicked.stack))
		return tools.Errorf(tools.Internal, "a transaction crashed: %v", panicked.cause).WithHint("this is a bug in edgeclaw; its log has the stack trace")
	}
	return err
}

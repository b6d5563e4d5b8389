package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/systemd"
	"github.com/edgeclaw/edgeclaw/tools"
)

// RunDaemon is the daemon's whole life, of which it keeps manager informed. load reads
// the config, at the start and whenever reloads fires. manager may be nil.
func RunDaemon(ctx context.Context, load func() (*config.Config, error), reloads <-chan os.Signal, manager *systemd.Manager, options Options) (err error) {
	s := &supervisor{manager: manager}
	defer manager.Watch(s.probe)()
	defer func() { s.ended(err) }()
	s.begin(nil)
	defer context.AfterFunc(ctx, s.stopping)()
	settings, err := load()
	if err != nil {
		return err
	}
	d, err := s.open(ctx, settings, options)
	if err != nil {
		return err
	}
	err = d.serve(ctx, s, reloads, load)
	s.stopping()
	return errors.Join(err, d.Close())
}

// supervisor follows the daemon through its restarts, for the service manager.
type supervisor struct {
	manager *systemd.Manager
	app     atomic.Pointer[App] // the newest, which may have been closed
	queued  atomic.Bool         // behind a command that holds the state

	mu        sync.Mutex
	endExtend func() // of the start, reload or stop that is under way
	stopped   bool
}

func (s *supervisor) open(ctx context.Context, settings *config.Config, options Options) (*Daemon, error) {
	defer s.queued.Store(false)
	d, err := openDaemon(ctx, settings, options, s.queued.Store)
	if err == nil {
		s.app.Store(d.App)
	}
	return d, err
}

// probe takes the locks that every call needs, and none that a call holds while it
// works, such as a board's. Only that it returns matters.
func (s *supervisor) probe() {
	if a := s.app.Load(); a != nil {
		_, _ = a.registry.Describe("audit_list")
		a.store.Ping()
	}
}

func (s *supervisor) obstacle() string {
	switch a := s.app.Load(); {
	case a != nil && a.flashes.underWay():
		return "a flash to end"
	case s.queued.Load():
		return "another edgeclaw command to end"
	}
	return ""
}

// begin starts a change that may take long, and has announce say so.
func (s *supervisor) begin(announce func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		s.beginLocked(announce)
	}
}

func (s *supervisor) beginLocked(announce func()) {
	if announce != nil {
		announce()
	}
	if s.endExtend == nil {
		s.endExtend = s.manager.Extend(s.obstacle)
	}
}

func (s *supervisor) reloading() { s.begin(s.manager.Reloading) }

func (s *supervisor) stopping() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		s.stopped = true
		s.beginLocked(s.manager.Stopping)
	}
}

// ready says that the socket takes commands. refusal is that of the last reload, if any.
func (s *supervisor) ready(refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	s.stopExtending()
	a := s.app.Load()
	status := fmt.Sprintf("running as %s; boards: %d", a.config.Device, len(a.boards.Peripherals()))
	if refusal != nil {
		status += "; the changed config was refused: " + tools.AsError(refusal).Message
	}
	s.manager.Ready(status)
}

// ended leaves the cause of a failure where `systemctl status` shows it.
func (s *supervisor) ended(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	if s.stopExtending(); err != nil {
		s.manager.Status(tools.AsError(err).Message)
	}
}

func (s *supervisor) stopExtending() {
	if s.endExtend != nil {
		s.endExtend()
		s.endExtend = nil
	}
}

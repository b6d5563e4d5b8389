// Package commands runs the requests that come over MQTT, so that none is lost
// and none takes effect twice.
//
// A command that changes something goes through a ledger in the store: queued
// before the broker gets its acknowledgement, started before it has any effect,
// and answered in the transaction that puts its reply in the outbox. One that need
// not wait takes the first two steps in one commit. Reads and refusals stay in memory.
package commands

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

// IDConflict refuses a request whose id belongs to a different one.
const IDConflict tools.Code = "id_conflict"

// Command is a request as it came from the broker.
type Command struct {
	tools.Request
	Expires time.Time
	// Keep is the id of a command to ask after and keep from expiring, in place of a tool or prompt.
	Keep string
	// Cancel is the id of a command to end, in place of a tool or prompt.
	Cancel string
	// Key is the label of the key that signed it, if one did, and Signed is when.
	Key    string
	Signed time.Time
	// Packet is the broker's number for the message, which it keeps when it is Redelivered.
	Packet      uint16
	Redelivered bool
	// Safe lets the broker forget the message. It must not block.
	Safe func()
}

// Line is the way back to the senders, for all that does not go through the outbox.
type Line interface {
	// Answer sends a reply from memory, and does not block.
	Answer(id string, payload []byte)
	// AwaitRoom waits while too many replies are unsent.
	AwaitRoom(ctx context.Context) error
	Progress(id string) (report func(tools.Progress), end func())
}

// Store is what the ledger needs of the store.
type Store interface {
	View(func(*bolt.Tx) error) error
	Update(func(*bolt.Tx) error) error
	// Finish is an Update for which a full disk still has a little room.
	Finish(func(*bolt.Tx) error) error
	// Admit says why new work must be refused, as the gate's auditor would.
	Admit() error
	Epoch() uint64
}

// Options configure a [Service].
type Options struct {
	Store  Store
	Gate   *tools.Registry
	Outbox interface {
		Put(*bolt.Tx, outbox.Message) error
	}
	// Audit is the gate's auditor, which lets a call's record share the commit of its
	// start. It is nil if the gate has none.
	Audit interface {
		Expect(tools.Action) (write func(*bolt.Tx) error, withdraw func())
	}
	// Boards names the boards that a call may use, given its tool and its board argument.
	Boards func(tool, board string) []string
	// ClockSettled is [clock.Settled] by default.
	ClockSettled func() bool
	Logger       *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	options    Options
	load       func() error
	order      order
	slots      slots
	chores     chan struct{} // wakes the clerk
	idleCancel sync.Mutex

	// Open sets these.
	line   Line
	opened time.Time
	life   context.Context
	stop   func()
	work   sync.WaitGroup // of the commands' goroutines

	mu sync.Mutex
	ledger
	trust    signature.Trust
	reads    map[string]usage // by board
	arrivals []*entry         // not yet stored
	recalls  []*entry         // whose stored reply is wanted again
	unsaved  []*entry         // whose answer the store refused
	stopping bool
	closed   bool
}

// New starts nothing, and reads nothing.
func New(options Options) *Service {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.ClockSettled == nil {
		options.ClockSettled = clock.Settled
	}
	s := &Service{options: options, chores: make(chan struct{}, 1), reads: map[string]usage{}}
	s.load = sync.OnceValue(s.readLedger)
	return s
}

// Open reads the ledger, so that [Service.Take] may be called. Run must follow.
func (s *Service) Open(line Line) error {
	if err := s.load(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.line, s.opened = line, time.Now()
	s.life, s.stop = shutdown.Context(context.Background())
	for _, e := range s.unanswered() {
		s.enliven(e)
		if e.State == queued && e.Epoch == s.epoch {
			uses := s.storedUses(e)
			e.turn, e.staged = s.order.join(uses.claims()), uses.staged
		}
		s.resumed = append(s.resumed, e)
	}
	return nil
}

// Run takes up what the last process left, and serves until ctx ends. Then it
// ends the running commands and waits for their answers. Queued ones stay queued.
func (s *Service) Run(ctx context.Context) {
	s.mu.Lock()
	for _, e := range s.resumed {
		s.launch(func() { s.resume(e) })
	}
	s.resumed = nil
	s.work.Go(func() { s.awaitFence(ctx) })
	s.mu.Unlock()

	closing := make(chan struct{})
	var clerk sync.WaitGroup
	clerk.Go(func() { s.keepBooks(closing) })

	<-ctx.Done()
	s.locked(func() { s.stopping = true })
	s.stop()
	s.work.Wait()
	s.locked(func() { s.closed = true })
	close(closing)
	clerk.Wait()
}

// launch gives a command its goroutine. That grows its stack at once, while it is
// nearly empty: on the way through the gate it would be copied three times.
func (s *Service) launch(command func()) {
	s.work.Go(func() {
		growStack(0)
		command()
	})
}

//go:noinline
func growStack(at int) byte {
	var frame [10 << 10]byte
	return frame[at]
}

func (s *Service) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// updateIfAdmitted is for the steps towards a run. Were the auditor the first to
// refuse it, a passing lack of room would be the command's final answer.
func (s *Service) updateIfAdmitted(change func(*bolt.Tx) error) error {
	if err := s.options.Store.Admit(); err != nil {
		return err
	}
	return s.options.Store.Update(change)
}

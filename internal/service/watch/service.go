// Package watch runs reflexes that need no model and no network: when what a source
// says meets a condition, a call is made or a message is sent.
//
// A [Spec] is compiled into a rule. A gauge follows the rule's condition through the
// samples, a ledger keeps what must outlast a restart, and a watch joins them to the
// source and the gate. All time is counted on the monotonic clock.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options configure a [Service]. Only Logger may be nil.
type Options struct {
	Store    Store
	Registry *tools.Registry
	Events   *events.Log
	Outbox   Outbox
	// Feed finds a value, console, gpio or topic source, and opens nothing.
	Feed   func(source Source, debounce time.Duration) (Feed, error)
	Logger *slog.Logger
}

// Store is the part of [store.Store] that watches use.
type Store interface {
	View(func(*bolt.Tx) error) error
	Update(func(*bolt.Tx) error) error
	Later(func(*bolt.Tx) error)
	Epoch() uint64
}

// Outbox is the part of [outbox.Outbox] that watches use.
type Outbox interface {
	Check(channel, recipient string) error
	Classes(channel string) []tools.Class
	Put(*bolt.Tx, outbox.Message) error
	PutLazy(outbox.Message)
}

// Service is the config's watches and the added ones. It is safe for concurrent use.
type Service struct {
	options Options

	mu         sync.Mutex
	configured []*rule
	watches    map[string]*watch // by key, and nil until they are loaded
	// latest has the newest watch of each key until it ends, removed or not, so that
	// the next can wait for it.
	latest  map[string]*watch
	daemon  context.Context // nil unless Run is running
	workers sync.WaitGroup
}

// New reads nothing and starts nothing.
func New(options Options) *Service {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Service{options: options, latest: map[string]*watch{}}
}

// Check finds a mistake in a config's watch, as a [*Fault]. What may be put right
// with no change to the watch, such as a tool that is switched off, is left to Run,
// which warns.
func (s *Service) Check(spec Spec) error {
	r, err := compile(spec, tools.Principal{Origin: tools.Config}, true)
	if err != nil {
		return err
	}
	for _, problem := range s.options.problems(r) {
		if code := tools.AsError(problem).Code; code != tools.Denied && code != tools.Unavailable {
			return problem
		}
	}
	return nil
}

// Configure sets the config's watches. One that is as it was goes on undisturbed.
func (s *Service) Configure(specs []Spec) (err error) {
	rules := make([]*rule, len(specs))
	for i, spec := range specs {
		if rules[i], err = compile(spec, tools.Principal{Origin: tools.Config}, true); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.configured = rules; s.watches == nil {
		return nil
	}
	for key, w := range s.watches {
		if w.fromConfig && !s.isConfigured(key) {
			w.ledger.setRemoved(true)
			s.forget(key)
			s.retire(w)
		}
	}
	for _, r := range rules {
		s.install(r)
	}
	return nil
}

func (s *Service) isConfigured(key string) bool {
	return slices.ContainsFunc(s.configured, func(r *rule) bool { return r.key() == key })
}

// forget drops the state of a watch that has left the config.
func (s *Service) forget(key string) {
	s.options.Store.Later(func(tx *bolt.Tx) error { return store.Delete(tx, stateBucket, []byte(key)) })
}

// Prepare starts listening, so that the watches hear what other parts say as they start.
func (s *Service) Prepare() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return err
	}
	for _, w := range s.watches {
		if w.kind == "event" || w.kind == "topic" {
			w.open()
		}
	}
	return nil
}

// Run watches until ctx ends, and then waits for the actions that are running.
func (s *Service) Run(ctx context.Context) error {
	if err := s.Prepare(); err != nil {
		return err
	}
	s.mu.Lock()
	s.daemon = ctx
	for _, w := range s.watches {
		s.launch(w)
	}
	s.forgetStrays()
	s.mu.Unlock()
	<-ctx.Done()
	s.mu.Lock()
	s.daemon = nil
	s.mu.Unlock()
	s.workers.Wait()
	return nil
}

// Everything below needs s.mu.

func (s *Service) forgetStrays() {
	var stored []string
	_ = s.options.Store.View(func(tx *bolt.Tx) error { // the next start can try again
		stored = keys(tx, stateBucket)
		return nil
	})
	for _, key := range stored {
		if strings.HasPrefix(key, "config/") && !s.isConfigured(key) {
			s.forget(key)
		}
	}
}

// load leaves a damaged record where it is, so that it stops no other watch.
func (s *Service) load() error {
	if s.watches != nil {
		return nil
	}
	watches := map[string]*watch{}
	err := s.options.Store.View(func(tx *bolt.Tx) error {
		for _, r := range slices.Concat(s.configured, s.readAdded(tx)) {
			l := &ledger{store: s.options.Store, key: r.key()}
			var err error
			if l.state, _, err = store.Get[state](tx, stateBucket, []byte(l.key)); err != nil {
				s.options.Logger.Error("a watch's state cannot be read, so it starts with a whole cool-down", "watch", r.Name, "error", err)
				l.state = state{Cooling: r.cooldown}
			}
			watches[l.key] = newWatch(&s.options, r, l)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading the watches: %w", err)
	}
	s.watches = watches
	return nil
}

// added is a watch that watch_add stored.
type added struct {
	Spec  Spec            `json:"watch"`
	Maker tools.Principal `json:"maker"`
}

func (s *Service) readAdded(tx *bolt.Tx) (rules []*rule) {
	for _, key := range keys(tx, addedBucket) {
		stored, _, err := store.Get[added](tx, addedBucket, []byte(key))
		var r *rule
		if err == nil {
			r, err = compile(stored.Spec, stored.Maker, false)
		}
		if err != nil {
			s.options.Logger.Error("a stored watch cannot be read; add it again", "watch", key, "error", err)
			continue
		}
		rules = append(rules, r)
	}
	return rules
}

func keys(tx *bolt.Tx, name string) (found []string) {
	if bucket := tx.Bucket([]byte(name)); bucket != nil {
		cursor := bucket.Cursor()
		for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
			found = append(found, string(key))
		}
	}
	return found
}

// install puts a rule to work, in the place of any with its key.
func (s *Service) install(r *rule) *watch {
	l := &ledger{store: s.options.Store, key: r.key()}
	if earlier := s.watches[l.key]; earlier != nil {
		if earlier.same(r) {
			return earlier
		}
		l = earlier.ledger
		s.retire(earlier)
	}
	w := newWatch(&s.options, r, l)
	if s.watches[l.key] = w; s.daemon != nil {
		s.launch(w)
	}
	return w
}

func (s *Service) retire(w *watch) {
	if delete(s.watches, w.key()); w.retire != nil {
		w.retire()
	} else {
		w.close()
	}
}

func (s *Service) launch(w *watch) {
	daemon, earlier := s.daemon, s.latest[w.key()]
	ctx, cancel := context.WithCancel(daemon)
	w.retire, s.latest[w.key()] = cancel, w
	for _, problem := range s.options.problems(w.rule) {
		s.options.Logger.Warn("a watch cannot work as things stand", "watch", w.Name, "error", problem, "hint", tools.AsError(problem).Hint)
	}
	// The watch before it may have the pin, with other settings.
	waitsForPin := earlier != nil && w.kind == "gpio"
	if !waitsForPin {
		w.open()
	}
	s.workers.Go(func() {
		if earlier != nil {
			<-earlier.done
		}
		if waitsForPin {
			w.open()
		}
		w.run(ctx, daemon)
		w.close()
		close(w.done)
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.latest, func(_ string, other *watch) bool { return other == w })
	})
}

package memory

import (
	"context"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	batchSize             = 16
	batchTimeout          = 2 * time.Minute
	firstRetry, lastRetry = 5 * time.Second, 15 * time.Minute
)

// Run makes the vectors that are missing, until ctx ends. With none to make it sets no timer.
func (s *Service) Run(ctx context.Context) error {
	s.running.Store(true)
	defer s.running.Store(false)
	var (
		failed *endpoint
		retry  <-chan time.Time
		delay  time.Duration
	)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-retry:
		case <-s.wake:
			if e := s.endpoint.Load(); e == failed && e.outage.Load() != nil {
				continue // a store is no reason to think that it is back
			}
		}
		e := s.endpoint.Load()
		if _, err := s.catchUp(ctx, e); err == nil || ctx.Err() != nil {
			failed, retry = nil, nil
		} else {
			if e != failed {
				delay = 0
				s.logger.Warn("memories wait for their vectors, and are found by their words meanwhile", "cause", err)
			}
			e.outage.CompareAndSwap(nil, &outage{cause: err}) // with no time, it holds up no recall
			delay = min(max(2*delay, firstRetry), lastRetry)
			failed, retry = e, time.After(delay)
		}
	}
}

// progress is what one catchUp has done.
type progress struct {
	Embedded int `json:"embedded"`
	// Refused are the keys of memories that the model would not take.
	Refused []string `json:"refused,omitempty"`
	changes int      // of the space in use
}

// catchUp commits each batch, so that nothing is made twice after a stop.
func (s *Service) catchUp(ctx context.Context, e *endpoint) (done progress, err error) {
	for more := e.Embedder != nil; more && err == nil && e == s.endpoint.Load(); {
		select {
		case s.making <- struct{}{}:
			more, err = s.nextBatch(ctx, e, &done)
			<-s.making
			tools.Report(ctx, tools.Progress{Stage: "embed", Done: done.Embedded})
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return done, err
}

func (s *Service) nextBatch(ctx context.Context, e *endpoint, done *progress) (more bool, err error) {
	var (
		spaces []space
		inUse  space
		batch  []record
	)
	if err := s.store.View(func(tx *bolt.Tx) (err error) {
		if spaces, err = readSpaces(tx); err != nil {
			return err
		}
		if len(spaces) > 0 && spaces[0].namedBy(e.Embedding) {
			inUse = spaces[0]
		}
		batch, err = inUse.waiting(tx, batchSize)
		return err
	}); err != nil || len(batch) == 0 && !e.changed.Load() {
		return false, err
	}
	if err := s.store.Admit(); err != nil {
		return false, err
	}
	if inUse.Landmark == nil {
		batch = nil // until it is known whose vectors they would be
	}
	landmark, vectors, err := e.embedBatch(ctx, batch)
	if err != nil {
		return false, err
	}
	e.outage.Store(nil)
	e.changed.Store(false)
	if !inUse.madeBy(e.Embedding, landmark) {
		if done.changes++; done.changes > 2 {
			return false, errUnsteady()
		}
		return true, s.changeSpace(ctx, e, spaces, landmark)
	}
	if len(batch) == 0 {
		return false, nil
	}
	if err := s.store.Update(func(tx *bolt.Tx) error { return inUse.add(tx, batch, vectors) }); err != nil {
		return false, err
	}
	for i, r := range batch {
		if vectors[i] != nil {
			done.Embedded++
			continue
		}
		done.Refused = append(done.Refused, r.Key)
		s.logger.Warn("the embedding model refuses a memory, so only its words will find it", "key", r.Key)
	}
	return true, nil
}

func errUnsteady() error {
	return tools.Errorf(tools.Failed, "the endpoint's vector for one text keeps changing").WithHint("have it serve one model under this name")
}

func (s *Service) changeSpace(ctx context.Context, e *endpoint, spaces []space, landmark vector) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	next, isNew, err := e.identify(ctx, spaces, landmark)
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *bolt.Tx) error { return adopt(tx, next, isNew) })
}

// embedBatch keeps one text that the model refuses from holding up the rest. It tells
// that from an outage by whether the landmark alone gets through.
func (e *endpoint) embedBatch(ctx context.Context, batch []record) (landmark vector, vectors []vector, err error) {
	ask := func(texts ...string) (vector, []vector, error) {
		ctx, cancel := context.WithTimeout(ctx, batchTimeout)
		defer cancel()
		return e.embed(ctx, texts...)
	}
	if landmark, vectors, err = ask(e.documents(batch)...); err == nil || len(batch) == 0 {
		return landmark, vectors, err
	}
	if landmark, _, err = ask(); err != nil {
		return nil, nil, err
	}
	vectors = make([]vector, len(batch))
	for i, r := range batch {
		for size := maxEmbedded; vectors[i] == nil && size >= maxEmbedded/16; size /= 2 {
			again, made, err := ask(e.document(r, size))
			if err == nil {
				vectors[i] = made[0]
			} else if code := tools.AsError(err).Code; code != tools.Timeout && code != tools.Busy {
				again, _, err = ask()
			}
			if err != nil {
				return nil, nil, err
			}
			if again.probe().cosine(landmark) < sameModel {
				return nil, nil, errUnsteady()
			}
		}
	}
	return landmark, vectors, nil
}

type reindexArgs struct {
	All bool `json:"all,omitempty" jsonschema:"make every vector again"`
}

func (s *Service) reindex(ctx context.Context, args reindexArgs) (progress, error) {
	if args.All {
		s.making <- struct{}{}
		err := s.store.Update(func(tx *bolt.Tx) error {
			spaces, err := readSpaces(tx)
			if err != nil || len(spaces) == 0 {
				return err
			}
			spaces[0].Through = 0
			return adopt(tx, spaces[0], false)
		})
		<-s.making
		if err != nil {
			return progress{}, err
		}
	}
	defer s.nudge() // a daemon finishes what this does not
	e := s.endpoint.Load()
	e.changed.Store(true)
	done, err := s.catchUp(ctx, e)
	if err != nil {
		return done, tools.AsError(err).WithDetails(done)
	}
	return done, nil
}

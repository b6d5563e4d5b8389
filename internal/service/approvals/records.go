package approvals

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// bucket holds the open requests and the newest keepClosed others, by id.
	bucket     = "approvals"
	keepClosed = 200
	// idLength gives 80 bits.
	idLength = 16
)

type record struct {
	Request
	Number uint64 `json:"number"`
	// Call is the fingerprint by which the same call finds this again.
	Call     string        `json:"call"`
	Epoch    uint64        `json:"epoch"`
	Limit    time.Duration `json:"limit"`
	Asked    clock.Stamp   `json:"asked"`
	Answered clock.Stamp   `json:"answered,omitzero"`
	// Told is set once the call has had its outcome. Until then even an expired
	// request is found, or each restart would give the call its time anew.
	Told bool `json:"told,omitempty"`

	held     bool      // a call waits for it
	deadline time.Time // on the monotonic clock
}

func (r *record) open() bool { return r.State == pending || r.State == approved }

func (r *record) close(state string, told bool) {
	r.Request, r.Told = r.brief(), told
	r.State = state
}

func (r *record) view() Request {
	shown := r.Request
	if r.open() {
		shown.SecondsLeft = max(1, int(time.Until(r.deadline).Round(time.Second).Seconds()))
	}
	return shown
}

func fingerprint(action tools.Action) string {
	text, _ := json.Marshal(action) // the gate made it
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func wallTime() time.Time { return time.Now().UTC().Truncate(time.Second) }

// All that follows needs d.mu.

func (d *Desk) refresh() error {
	err := d.load()
	for _, r := range d.records {
		if r.open() && !r.held && d.forsaken(r) {
			d.end(r, withdrawn, true)
		}
	}
	d.expire()
	return err
}

// forsaken reports whether a request for which no call waits is of no more use.
func (d *Desk) forsaken(r *record) bool {
	switch {
	case r.Epoch != d.options.Store.Epoch(): // it may have been used since this copy of the state was made
		return true
	case r.RequestID == "" && (r.Principal.Origin == tools.CLI || r.Principal.Model): // nothing resumes a script or a prompt
		return true
	}
	return d.options.Ended != nil && d.options.Ended(r.Request)
}

func (d *Desk) load() error {
	if d.loaded {
		return nil
	}
	var records []*record
	err := d.options.Store.View(func(tx *bolt.Tx) error {
		return store.Each(tx, bucket, func(_ []byte, r record) bool {
			records = append(records, &r)
			return true
		})
	})
	if err != nil {
		return err
	}
	sorting.Sort(records, func(a, b *record) int { return cmp.Compare(a.Number, b.Number) })
	d.records, d.loaded = records, true
	return nil
}

func (d *Desk) add(action tools.Action, call string) (*record, error) {
	limit := d.options.ExpireAfter
	r := &record{
		Request: Request{
			ID: strings.ToLower(rand.Text()[:idLength]), State: pending, Time: wallTime(), RequestID: action.RequestID,
			Principal: action.Principal, Tool: action.Tool, Args: action.Args, ArgsBytes: len(action.Args), Needs: action.Needs,
		},
		Call: call, Epoch: d.options.Store.Epoch(), Limit: limit, Asked: d.options.Now(),
		held: true, deadline: time.Now().Add(limit),
	}
	var kept, dropped []*record
	closed := 0
	for _, old := range slices.Backward(d.records) {
		if r.Number = max(r.Number, old.Number+1); !old.open() && !old.held {
			if closed++; closed >= keepClosed {
				dropped = append(dropped, old)
				continue
			}
		}
		kept = append(kept, old)
	}
	write := d.writer(*r, Wanted)
	err := d.options.Store.Update(func(tx *bolt.Tx) error {
		for _, old := range dropped {
			if err := store.Delete(tx, bucket, []byte(old.ID)); err != nil {
				return err
			}
		}
		return write(tx)
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(kept)
	d.records = append(kept, r) //nolint:gocritic // kept replaces the list
	d.wake()
	return r, nil
}

// writer stores r as it is now, with an event unless that is "".
func (d *Desk) writer(r record, event string) func(*bolt.Tx) error {
	shown := r.view().brief()
	return func(tx *bolt.Tx) error {
		if err := store.Put(tx, bucket, []byte(r.ID), r); err != nil || event == "" {
			return err
		}
		return d.options.Announce(tx, event, shown)
	}
}

// commit changes r only if the change is safely stored.
func (d *Desk) commit(r *record, changed record, event string) error {
	if err := d.options.Store.Update(d.writer(changed, event)); err != nil {
		return err
	}
	*r = changed
	d.wake()
	return nil
}

// end closes a request even on a full disk, since that can only keep a call from running.
func (d *Desk) end(r *record, state string, told bool) {
	r.close(state, told)
	if err := d.commit(r, *r, Decided); err != nil {
		d.options.Store.Later(d.writer(*r, Decided))
		d.wake()
	}
}

func (d *Desk) wake() {
	close(d.changed)
	d.changed = make(chan struct{})
}

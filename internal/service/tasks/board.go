// Package tasks is a board of work that people, scripts and agents share.
//
// Two families of tools use the same records and the same state machine: a queue
// (task_post, task_claim, …) and a tracker with reviews, subtasks and comments.
// Each change is one transaction, which is why no two claimants get one task.
package tasks

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// Both buckets are keyed by the id in lower case.
	bucket, detailsBucket = "tasks", "tasks.details"

	maxTasks = 500
	// maxRemote bounds the open tasks of remote callers, so that the host always has room.
	maxRemote = maxTasks / 2
	// These are for each task.
	maxSubtasks, maxComments, maxCommentBytes, keepEvents = 50, 100, 32 << 10, 50

	reviewEvent = "task_review_wanted"
)

// errUnchanged ends a change that turns out to need no commit.
var errUnchanged = errors.New("nothing to change")

// Options are what a [Board] needs.
type Options struct {
	Store *store.Store
	// Announce adds an event in the transaction.
	Announce func(tx *bolt.Tx, name string, details any) error
	// Now times claims. The default is [clock.Now].
	Now func() clock.Stamp
}

// Settings can change while the board is in use.
type Settings struct {
	// Enabled switches the tracker's tools on.
	Enabled bool
	// ClaimTimeout is how long a claim holds unless it is renewed. Zero is for ever.
	ClaimTimeout time.Duration
}

// Board keeps nothing in memory but its settings.
type Board struct {
	options  Options
	settings atomic.Pointer[Settings]
}

// New returns the board in the store, with the zero [Settings].
func New(options Options) *Board {
	if options.Now == nil {
		options.Now = clock.Now
	}
	b := &Board{options: options}
	b.Configure(Settings{})
	return b
}

// Configure takes effect from the next call.
func (b *Board) Configure(settings Settings) { b.settings.Store(&settings) }

// visit is the board as one call finds it, in one transaction.
type visit struct {
	*Board
	tx      *bolt.Tx
	who     tools.Principal
	now     clock.Stamp
	timeout time.Duration
}

func key(id string) []byte { return []byte(strings.ToLower(clean(id))) }

// lapsed is worked out on each reading, so that no timer runs and no read writes.
func (v *visit) lapsed(t *task) bool {
	if v.timeout == 0 || t.Status != inProgress || t.Claim == nil || t.Claim.Renewed == nil {
		return false
	}
	atLeast, _ := v.now.Since(*t.Claim.Renewed)
	return atLeast >= v.timeout
}

// restored is a task that waited in a copy of the state, and may have been done since.
func (v *visit) restored(t *task) bool { return t.Status == todo && t.Epoch != v.options.Store.Epoch() }

// all returns every task, oldest first.
func (v *visit) all() (list []*task, err error) {
	err = store.Each(v.tx, bucket, func(_ []byte, t task) bool {
		if v.lapsed(&t) {
			t.release()
		}
		list = append(list, &t)
		return true
	})
	sorting.Sort(list, func(a, b *task) int { return cmp.Compare(a.Number, b.Number) })
	return list, err
}

func (v *visit) has(id string) bool {
	records := v.tx.Bucket([]byte(bucket))
	return records != nil && records.Get(key(id)) != nil
}

func (v *visit) load(id string) (*record, error) {
	t, found, err := store.Get[task](v.tx, bucket, key(id))
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, tools.Errorf(tools.NotFound, "there is no task with the id %s", names.Quote(id)).WithHint("task_list shows the ids")
	}
	r := &record{task: t}
	r.details, _, err = store.Get[details](v.tx, detailsBucket, key(id))
	if v.lapsed(&t) {
		r.release()
		r.note("lapsed", tools.Principal{})
		r.Events[len(r.Events)-1].Agent = t.Claim.Agent
		r.Updated = t.Updated
	}
	return r, err
}

func (v *visit) save(r *record) (err error) {
	if !r.Status.finished() {
		r.Ended = 0
	} else if r.Ended == 0 {
		r.Ended, err = store.NextID(v.tx, detailsBucket)
	}
	return errors.Join(err, store.Put(v.tx, bucket, key(r.ID), r.task), store.Put(v.tx, detailsBucket, key(r.ID), r.details))
}

// change applies edit to a task, and returns it as it then is.
func (v *visit) change(f family, id string, edit func(*record) error) (view, error) {
	r, err := v.load(id)
	if err != nil {
		return view{}, err
	}
	before := r.Status
	if err := edit(r); err != nil {
		return v.show(f, r), err
	}
	if r.Status != before {
		r.Epoch = v.options.Store.Epoch()
	}
	if before == inReview && r.Status == inProgress && r.Claim != nil && r.Claim.Renewed != nil {
		r.Claim.Renewed = &v.now // the reviewer's time is not the claimant's
	}
	if r.Status != before && r.Status == inReview {
		err = v.options.Announce(v.tx, reviewEvent, map[string]any{
			"task_id": r.ID, "title": r.Title, "reviewer_id": r.Reviewer, "human_review": r.HumanReview,
		})
	}
	return v.show(f, r), errors.Join(err, v.save(r))
}

// add puts a new task on the board.
func (v *visit) add(f family, r *record) (view, error) {
	if r.Title = plaintext.OneLine(r.Title); r.Title == "" {
		return view{}, tools.Errorf(tools.InvalidArgs, "the title is empty").WithHint("say in a few words what is to be done")
	}
	err := v.makeRoom(r.Parent)
	for err == nil && r.Number == 0 {
		if r.Number, err = store.NextID(v.tx, bucket); r.ID == "" && v.has(names.Serial("t", r.Number)) {
			r.Number = 0 // a caller chose that id
		}
	}
	if err != nil {
		return view{}, err
	}
	r.ID, r.Priority = cmp.Or(r.ID, names.Serial("t", r.Number)), cmp.Or(r.Priority, "MEDIUM")
	r.Description, r.Assignee, r.Reviewer, r.Group = clean(r.Description), plaintext.OneLine(r.Assignee), plaintext.OneLine(r.Reviewer), plaintext.OneLine(r.Group)
	r.Status, r.Maker, r.Epoch = todo, v.who, v.options.Store.Epoch()
	r.note("created", v.who)
	r.Created = r.Updated
	return v.show(f, r), v.save(r)
}

// makeRoom drops the task that finished first, if the board is full. A parent
// outlasts its subtasks.
func (v *visit) makeRoom(parent string) error {
	list, err := v.all()
	if err != nil {
		return err
	}
	subtasks, remote, remoteOpen := map[string]int{}, 0, 0
	for _, t := range list {
		if subtasks[t.Parent]++; !t.Maker.Origin.Local() {
			if remote++; !t.Status.finished() {
				remoteOpen++
			}
		}
	}
	const makeWay = "finish some, or remove them with task_delete"
	switch {
	case parent != "" && subtasks[parent] >= maxSubtasks:
		return tools.Errorf(tools.TooLarge, "%s has %d subtasks, which is the limit", parent, maxSubtasks).WithHint("make a new task")
	case remoteOpen >= maxRemote && !v.who.Origin.Local():
		return tools.Errorf(tools.TooLarge, "remote callers have %d open tasks, which is their limit", remoteOpen).WithHint(makeWay)
	case len(list) < maxTasks:
		return nil
	}
	spareHost := remote >= maxRemote && !v.who.Origin.Local() // or they could flush all its results
	list = slices.DeleteFunc(list, func(t *task) bool {
		return !t.Status.finished() || subtasks[t.ID] > 0 || spareHost && t.Maker.Origin.Local()
	})
	if len(list) == 0 {
		return tools.Errorf(tools.TooLarge, "the board has %d tasks, which is the limit, and none can make way", maxTasks).WithHint(makeWay)
	}
	return v.drop(slices.MinFunc(list, func(a, b *task) int { return cmp.Compare(a.Ended, b.Ended) }).ID)
}

func (v *visit) drop(id string) error {
	return errors.Join(store.Delete(v.tx, bucket, key(id)), store.Delete(v.tx, detailsBucket, key(id)))
}

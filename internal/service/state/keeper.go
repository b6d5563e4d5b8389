// Package state looks after the store: it takes the snapshots, tells of damage and of
// a full disk, and has the tools that back up, check, compact and export.
package state

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// bucket holds the epoch whose loss has been announced.
	bucket, announcedKey = "state", "announced"

	defaultEvery = 6 * time.Hour
	// settle lets a burst of changes end before it is copied.
	settle        = time.Minute
	snapshotRetry = 10 * time.Minute
	roomRetry     = 5 * time.Second
)

// Options configure a [Keeper]. Store and Events are required.
type Options struct {
	Store  *store.Store
	Events *events.Log
	Logger *slog.Logger
	// SnapshotEvery is the least time between two snapshots of one run.
	SnapshotEvery time.Duration
	// Workspace is where no copy may go, since any caller can read it there.
	Workspace string
}

// Keeper is the store's caretaker.
type Keeper struct {
	Options
	snapshotFault atomic.Pointer[tools.Error]
}

// New starts nothing.
func New(options Options) *Keeper {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.SnapshotEvery = cmp.Or(options.SnapshotEvery, defaultEvery)
	return &Keeper{Options: options}
}

// Run lasts until ctx ends, or else fails with [store.ErrDamaged]: services hold
// parts of the state in memory, so all must begin again on the recovered file.
//
// It never asks the wall clock when a snapshot is due. The first of each run comes
// soon after a change, which serves a host that restarts daily or boots in 1970.
func (k *Keeper) Run(ctx context.Context) error {
	if loss := k.Store.Loss(); loss != nil {
		k.Logger.Error("STATE LOST: " + loss.String() + ". `edgeclaw state dismiss` ends this warning")
	}
	k.Store.MarkRunning()
	var checking sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer checking.Wait()
	defer stop()
	checking.Go(func() { k.Store.CheckRest(ctx) })
	_ = k.Store.Admit() // which finds out whether the disk is full
	var snapshot, retry <-chan time.Time
	saved, earliest := k.Store.Commits(), time.Now()
	unsaved, announced, wasFull := k.Store.Unsaved(), false, false
	for {
		if err := k.Store.Damage(); err != nil {
			k.Logger.Error("the state is damaged; stopping, to go on from the last snapshot", "error", err)
			return err
		}
		full := k.Store.Full()
		if (full != nil) != wasFull {
			wasFull = full != nil
			k.announceRoom(full)
		}
		announced = announced || k.announceLoss() == nil
		if (wasFull || !announced) && retry == nil {
			retry = time.After(roomRetry)
		}
		if (unsaved || k.Store.Commits() != saved) && snapshot == nil {
			snapshot = time.After(max(time.Until(earliest), min(settle, k.SnapshotEvery)))
		}
		select {
		case <-ctx.Done():
			k.SnapshotIfOld(context.WithoutCancel(ctx))
			return nil
		case <-k.Store.Changed():
		case <-retry:
			retry, _ = nil, k.Store.Admit()
		case <-snapshot:
			failed := k.snapshot(ctx) != nil
			saved, snapshot, earliest = k.Store.Commits(), nil, time.Now().Add(k.SnapshotEvery)
			if unsaved = k.Store.Unsaved(); failed {
				earliest = time.Now().Add(min(snapshotRetry, k.SnapshotEvery))
			}
		}
	}
}

// SnapshotIfOld is for a process that is about to end, and may never have run for
// long enough to take one. A clock that has gone back makes the last one old.
func (k *Keeper) SnapshotIfOld(ctx context.Context) {
	if list := k.Store.Snapshots(); len(list) > 0 && time.Since(list[0].Time).Abs() < k.SnapshotEvery || !k.Store.Unsaved() {
		return
	}
	if err := k.Store.TakeSnapshot(ctx); err != nil {
		k.Logger.Warn("no snapshot was taken", "error", err)
	}
}

func (k *Keeper) snapshot(ctx context.Context) error {
	err := k.Store.TakeSnapshot(ctx)
	switch {
	case err == nil:
		k.snapshotFault.Store(nil)
	case ctx.Err() == nil && k.Store.Damage() == nil:
		if fault := tools.AsError(err); k.snapshotFault.Swap(fault) == nil {
			k.Logger.Warn("no snapshot was taken", "error", err)
			k.Events.Add("snapshot_failed", map[string]any{"error": fault})
		}
	}
	return err
}

func (k *Keeper) announceRoom(full error) {
	if full == nil {
		k.Logger.Info("the disk has room again, and new work is taken")
		k.Events.Add("disk_recovered", map[string]any{"free_bytes": k.Store.FreeBytes()})
		return
	}
	fault := tools.AsError(full)
	k.Logger.Error("new work is refused", "cause", fault.Message, "fix", fault.Hint)
	k.Events.Add("disk_full", map[string]any{"error": fault})
}

// announceLoss adds one event for a loss, whichever process met it.
func (k *Keeper) announceLoss() error {
	loss := k.Store.Loss()
	if loss == nil {
		return nil
	}
	var announced uint64
	err := k.Store.View(func(tx *bolt.Tx) (err error) {
		announced, _, err = store.Get[uint64](tx, bucket, []byte(announcedKey))
		return err
	})
	if err != nil || announced == loss.Epoch {
		return err
	}
	return k.Store.Update(func(tx *bolt.Tx) error {
		details := struct {
			*store.Loss
			Message string `json:"message"`
		}{loss, loss.String()}
		return cmp.Or(k.Events.AddTx(tx, "state_lost", details), store.Put(tx, bucket, []byte(announcedKey), loss.Epoch))
	})
}

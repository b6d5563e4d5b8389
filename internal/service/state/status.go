package state

import (
	"context"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Status is the result of state_status.
type Status struct {
	// Trouble is empty when all is well.
	Trouble   []string         `json:"trouble"`
	Bytes     int64            `json:"bytes"`
	DiskFree  int64            `json:"disk_free_bytes"`
	Epoch     uint64           `json:"epoch"`
	Commits   uint64           `json:"commits"`
	Buckets   []Bucket         `json:"buckets"`
	Snapshots []store.Snapshot `json:"snapshots"`
	SetAside  []string         `json:"set_aside,omitempty"`
	Loss      *store.Loss      `json:"loss,omitempty"`
}

// Bucket is one owner's share of the file.
type Bucket struct {
	Name    string `json:"name"`
	Records int    `json:"records"`
	Bytes   int    `json:"bytes"`
}

func (k *Keeper) status(context.Context, none) (Status, error) {
	status := Status{
		Trouble: []string{}, Buckets: []Bucket{}, Bytes: k.Store.Size(), DiskFree: k.Store.FreeBytes(), Epoch: k.Store.Epoch(), Commits: k.Store.Commits(),
		Snapshots: k.Store.Snapshots(), SetAside: k.Store.SetAside(), Loss: k.Store.Loss(),
	}
	if status.Loss != nil {
		status.Trouble = append(status.Trouble, status.Loss.String())
	}
	err := k.Store.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			stats := bucket.Stats()
			status.Buckets = append(status.Buckets, Bucket{string(name), stats.KeyN, max(stats.LeafAlloc+stats.BranchAlloc, stats.InlineBucketInuse)})
			if string(name) == store.UnreadableBucket {
				status.Trouble = append(status.Trouble, fmt.Sprintf("damaged records have been set aside, %d in all; `edgeclaw state export` has them", stats.KeyN))
			}
			return nil
		})
	})
	if err == nil {
		err = k.Store.Admit()
	}
	faults := []*tools.Error{k.snapshotFault.Load()}
	if err != nil {
		faults = append(faults, tools.AsError(err))
	}
	for _, fault := range faults {
		if fault != nil {
			status.Trouble = append(status.Trouble, fault.Message+"; "+fault.Hint)
		}
	}
	return status, nil
}

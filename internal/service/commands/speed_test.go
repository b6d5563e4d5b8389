package commands

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Each caller has a board of its own, and waits for its reply.
func BenchmarkDurableCommands(b *testing.B) {
	for _, callers := range []int{1, 8} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			r := newRig(b, filepath.Join(b.TempDir(), "db"), 0)
			replies := map[string]chan bool{}
			for caller := range callers {
				replies[fmt.Sprint(caller)] = make(chan bool, 1)
			}
			r.onReply = func(reply tools.Reply) {
				caller, _, _ := strings.Cut(reply.ID, ".")
				replies[caller] <- reply.OK
			}
			r.start()
			var sent atomic.Int64
			var line sync.Mutex
			var calling sync.WaitGroup
			b.ResetTimer()
			for caller, reply := range replies {
				calling.Go(func() {
					for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
						line.Lock()
						r.Take(r.command(fmt.Sprint(caller, ".", n), "pump", work{Board: caller}))
						line.Unlock()
						if !<-reply {
							b.Error("a command failed")
						}
					}
				})
			}
			calling.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commands/s")
			b.ReportMetric(float64(r.disk.Commits())/float64(b.N), "commits/op")
		})
	}
}

func BenchmarkBoltOneCommitAtATime(b *testing.B) {
	db, err := bolt.Open(filepath.Join(b.TempDir(), "db"), 0o600, nil)
	testenv.Must(b, err)
	defer db.Close()
	for b.Loop() {
		testenv.Must(b, db.Update(func(tx *bolt.Tx) error {
			_, err := store.Append(tx, recordBucket, record{}, keptIDs)
			return err
		}))
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
}

package scalebench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/memory"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (s *shed) statePath() string { return filepath.Join(s.home, "edgeclaw.db") }

// seed fills the state through the services' own code, in a few large commits.
func (s *shed) seed() {
	if s.memories > 0 {
		if s.seeded[s.memories] == "" {
			s.seeded[s.memories] = filepath.Join(s.t.TempDir(), "edgeclaw.db")
			s.edit(s.seeded[s.memories], s.remember)
		}
		testenv.Run(s.t, "", "cp", s.seeded[s.memories], s.statePath())
	}
	s.edit(s.statePath(), func(db *store.Store) {
		s.queue(db)
		testenv.Must(s.t, db.TakeSnapshot(s.t.Context())) // or the first command would take one
	})
	info, err := os.Stat(s.statePath())
	testenv.Must(s.t, err)
	s.stateBytes = info.Size()
}

func (s *shed) edit(path string, change func(*store.Store)) {
	db, err := store.OpenWith(path, store.Options{Brief: true})
	testenv.Must(s.t, err)
	db.NoSync = true
	change(db)
	testenv.Must(s.t, db.Close())
}

func (s *shed) remember(db *store.Store) {
	const callers = 1000 // who share their commits
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(s.t, registry.Add(memory.New(memory.Options{Store: db, Quota: memory.Quota{Memories: s.memories, Bytes: 256 << 20}}).Tools()...))
	text := zipfText(1)
	for first := 0; first < s.memories && !s.t.Failed(); first += callers {
		var calls sync.WaitGroup
		for i := first; i < first+callers; i++ {
			request := tools.Request{Tool: "memory_store", Args: jsontext.Of(arguments{"key": fmt.Sprint("note", i), "value": text(8 + i%25)})}
			calls.Go(func() {
				if reply := registry.Call(s.t.Context(), tools.Principal{Origin: tools.CLI}, request); !reply.OK {
					s.t.Error(reply.Error)
				}
			})
		}
		calls.Wait()
	}
}

// queue leaves readings for twenty recipients, as a long outage would.
func (s *shed) queue(db *store.Store) {
	const perCommit = 1000
	box := outbox.New(outbox.Options{Store: db, Quota: outbox.Quota{Messages: s.backlog, Bytes: 64 << 20}})
	for first := 0; first < s.backlog; first += perCommit {
		testenv.Must(s.t, db.Update(func(tx *bolt.Tx) (err error) {
			for i := first; i < first+perCommit && err == nil; i++ {
				err = box.Put(tx, outbox.Message{
					Channel: "mqtt", Recipient: fmt.Sprint("soil", i%20), Payload: fmt.Appendf(nil, `{"job":"soil","ok":true,"result":{"board":"uno","pin":"A0","value":%d}}`, i%1024),
				})
			}
			return err
		}))
	}
}

// zipfText draws from 30,000 words, of which the commonest is in most texts.
func zipfText(seed uint64) func(words int) string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.07, 2, 30_000)
	return func(words int) string {
		var text []byte
		for range words {
			text = append(text, " ka"...)
			for n := zipf.Uint64(); n > 0; n /= 16 {
				text = append(text, "bcfhjklmnpqrtvwz"[n%16], 'o')
			}
		}
		return string(text)
	}
}

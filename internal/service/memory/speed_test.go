package memory

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// zipfText draws from 30,000 words, of which the commonest is in most memories.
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

// canned takes the model's time out of a benchmark.
type canned struct {
	Embedder
	answers map[string][][]float32
}

func (c canned) Embed(ctx context.Context, texts []string) (_ [][]float32, err error) {
	key := strings.Join(texts, "\n")
	if c.answers[key] == nil {
		c.answers[key], err = c.Embedder.Embed(ctx, texts)
	}
	return c.answers[key], err
}

func BenchmarkRecall(b *testing.B) {
	const memories = 10_000
	r, text := newRig(b, Embedding{}), zipfText(1)
	for i := range memories {
		r.remember(fmt.Sprint("note", i), text(8+i%25))
	}
	var queries []string
	for i := range 64 {
		queries = append(queries, text(3+i%6))
	}
	for _, dimensions := range []int{0, 384, 768} {
		buckets := []string{recordBucket, idBucket, wordBucket}
		if dimensions > 0 {
			embedder := &thesaurus{dimensions: dimensions}
			r.Configure(embedder.as("test"))
			result[progress](r, user, "memory_reindex", nil)
			r.Configure(Embedding{Embedder: canned{embedder, map[string][][]float32{}}, Model: "test"})
			buckets = append(buckets, vectorBucket(r.spaces()[0].Slot))
		}
		b.Run(fmt.Sprint("dimensions=", dimensions), func(b *testing.B) {
			b.ReportAllocs()
			for _, query := range queries {
				if got := r.ask(query); dimensions > 0 && (got.Mode != "hybrid" || got.Note != "") {
					b.Fatalf("got %s", jsontext.Of(got))
				}
			}
			before := cpuTime(b)
			for i := 0; b.Loop(); i++ {
				r.ask(queries[i%len(queries)])
			}
			b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
			b.ReportMetric(float64(r.diskBytes(buckets))/memories, "disk-B/memory")
			runtime.GC()
			var heap runtime.MemStats
			runtime.ReadMemStats(&heap)
			b.ReportMetric(float64(heap.HeapAlloc), "live-heap-B")
		})
	}
}

// cpuTime is what a busy machine does not add to.
func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	testenv.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func (r *rig) diskBytes(buckets []string) (size int) {
	testenv.Must(r.t, r.store.View(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			stats := tx.Bucket([]byte(name)).Stats()
			size += stats.LeafAlloc + stats.BranchAlloc
		}
		return nil
	}))
	return size
}

func (r *rig) spaces() (spaces []space) {
	testenv.Must(r.t, r.store.View(func(tx *bolt.Tx) (err error) { spaces, err = readSpaces(tx); return err }))
	return spaces
}

package memory

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// bruteForce is BM25 from the texts alone.
func bruteForce(texts map[string]string, query string) map[string]float64 {
	counts, lengths, holders, total := map[[2]string]float64{}, map[string]float64{}, map[string]int{}, 0.0
	for key, text := range texts {
		for _, t := range documentTerms(key + ": " + text) {
			if counts[[2]string{key, t.text}]++; counts[[2]string{key, t.text}] == 1 {
				holders[t.text]++
			}
			if !t.extra {
				lengths[key]++
				total++
			}
		}
	}
	scores, seen, full := map[string]float64{}, map[string]bool{}, 0.0
	for _, t := range queryTerms(query) {
		if seen[t.text] {
			continue
		}
		seen[t.text] = true
		weight := termWeight(t, holders[t.text], len(texts))
		if !t.extra {
			full += weight
		}
		for key := range texts {
			if count := counts[[2]string{key, t.text}]; count > 0 {
				scores[key] += weight * count * 2.2 / (count + 1.2*(0.5+0.5*lengths[key]*float64(len(texts))/total))
			}
		}
	}
	for key := range scores {
		scores[key] /= full
	}
	return scores
}

func TestTheIndexAgreesWithBruteForce(t *testing.T) {
	for seed := range uint64(3) {
		embedder := &thesaurus{dimensions: 64}
		r, random, text, texts := newRig(t, embedder.as("m")), rand.New(rand.NewPCG(seed, 2)), zipfText(seed), map[string]string{}
		testenv.Must(t, r.store.Update(func(tx *bolt.Tx) error { // so that ids cross from one block to the next
			ids, err := tx.CreateBucket([]byte(idBucket))
			testenv.Must(t, err)
			return ids.SetSequence(blockSize - 100)
		}))
		for step := range 400 {
			key, other := fmt.Sprint("k", random.IntN(60)), fmt.Sprint("k", random.IntN(60))
			value := fmt.Sprintf("%s GPIO%d <%d>", text(random.IntN(20)), random.IntN(5), step)
			switch choice := random.IntN(5); {
			case choice == 0:
				result[forgotten](r, user, "memory_forget", object{"key": key})
				delete(texts, key)
			case choice == 1 && texts[other] != "":
				result[stored](r, user, "memory_store", object{"key": key, "value": value, "replaces": texts[other]})
				delete(texts, other)
				texts[key] = value
			default:
				r.remember(key, value)
				texts[key] = value
			}
			if step%10 == 0 {
				result[progress](r, user, "memory_reindex", nil)
				r.agrees(texts, fmt.Sprint(text(3), " gpio ", random.IntN(6)))
			}
		}
		for key := range texts {
			result[forgotten](r, user, "memory_forget", object{"key": key})
		}
		testenv.Must(t, r.store.View(func(tx *bolt.Tx) error {
			for _, name := range []string{recordBucket, idBucket, wordBucket, vectorBucket(0)} {
				if key, _ := tx.Bucket([]byte(name)).Cursor().First(); key != nil {
					t.Errorf("seed %d: %s still has %q", seed, name, key)
				}
			}
			sum, err := readTotals(tx)
			if sum != (totals{}) {
				t.Errorf("seed %d: the totals end as %+v", seed, sum)
			}
			return err
		}))
	}
}

func (r *rig) agrees(texts map[string]string, query string) {
	want, spaces, e := bruteForce(texts, query), r.spaces(), r.endpoint.Load()
	testenv.Must(r.t, r.store.View(func(tx *bolt.Tx) error {
		sum, err := readTotals(tx)
		got := scoreWords(tx, sum, queryTerms(query))
		if len(got) != len(want) {
			r.t.Fatalf("%q scores %d memories, want %d", query, len(got), len(want))
		}
		for id, score := range got {
			if memory, found, _ := byID(tx, id); !found || math.Abs(float64(score)-want[memory.Key]) > 1e-4 {
				r.t.Fatalf("%q gives %q %v, want %v", query, memory.Key, score, want[memory.Key])
			}
		}
		vectors := 0
		spaces[0].each(tx, func(id uint32, v vector) {
			memory, _, _ := byID(tx, id)
			_, fresh, _ := e.embed(r.t.Context(), memory.Key+": "+texts[memory.Key])
			if vectors++; !slices.Equal(v, fresh[0]) {
				r.t.Fatalf("%q has another text's vector", memory.Key)
			}
		})
		if vectors != len(texts) {
			r.t.Fatalf("%d vectors for %d memories", vectors, len(texts))
		}
		return err
	}))
}

func TestPackedCosineIsNearTheTrueOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	draws := []func() float32{
		func() float32 { return float32(random.NormFloat64()) },
		func() float32 { return float32(random.IntN(2)*2 - 1) }, // these three fill the lanes to their limits
		func() float32 { return 1e30 },
		func() float32 { return -1e-30 },
	}
	for trial := range 400 {
		var (
			a, b       []float32
			ab, aa, bb float64
		)
		for range []int{101, 384, 768, maxDimensions}[random.IntN(4)] {
			x, y := draws[trial%4](), draws[trial/4%4]()
			a, b = append(a, x), append(b, y)
			ab, aa, bb = ab+float64(x)*float64(y), aa+float64(x)*float64(x), bb+float64(y)*float64(y)
		}
		if got, want := quantise(a).probe().cosine(quantise(b)), ab/math.Sqrt(aa*bb); !(math.Abs(float64(got)-want) < 0.006) {
			t.Fatalf("trial %d of %d dimensions: got %v, want %v", trial, len(a), got, want)
		}
	}
}

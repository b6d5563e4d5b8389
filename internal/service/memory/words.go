package memory

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// The inverted index. A key is a term, a zero byte and the number of a block of ids, so
// a store rewrites one short list for each term however common that is. The value is
// postings: the id's place in the block, the term's count, and the memory's length.
const (
	blockSize   = 1024
	postingSize = 2 + 1 + 2

	// BM25's k1 and b. Memories are short, so their length says less than usual.
	saturation   = 1.2
	lengthWeight = 0.5
	// identifierWeight is how many ordinary words a term with a digit counts for.
	identifierWeight = 2
)

func postingsKey(text string, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append([]byte(text), 0), id/blockSize)
}

func countTerms(r record) (counts map[string]int, length int) {
	counts = map[string]int{}
	for _, t := range documentTerms(r.text()) {
		counts[t.text] = min(counts[t.text]+1, math.MaxUint8)
		if !t.extra {
			length++
		}
	}
	return counts, min(length, math.MaxUint16)
}

func indexWords(tx *bolt.Tx, r record) (totals, error) {
	return editPostings(tx, r, func(postings []byte, count, length int) []byte {
		postings = binary.BigEndian.AppendUint16(postings, uint16(r.ID%blockSize))
		return binary.BigEndian.AppendUint16(append(postings, byte(count)), uint16(length))
	})
}

func unindexWords(tx *bolt.Tx, r record) (totals, error) {
	return editPostings(tx, r, func(postings []byte, _, _ int) []byte {
		for at := 0; at+postingSize <= len(postings); at += postingSize {
			if binary.BigEndian.Uint16(postings[at:]) == uint16(r.ID%blockSize) {
				return slices.Delete(postings, at, at+postingSize)
			}
		}
		return postings
	})
}

// editPostings returns the record's share of the totals.
func editPostings(tx *bolt.Tx, r record, edit func(postings []byte, count, length int) []byte) (totals, error) {
	index, err := tx.CreateBucketIfNotExists([]byte(wordBucket))
	if err != nil {
		return totals{}, err
	}
	counts, length := countTerms(r)
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		key := postingsKey(text, r.ID)
		if postings := edit(bytes.Clone(index.Get(key)), counts[text], length); len(postings) == 0 {
			err = index.Delete(key)
		} else {
			err = index.Put(key, postings)
		}
		if err != nil {
			return totals{}, err
		}
	}
	return totals{Memories: 1, Bytes: len(r.Key) + len(r.Value) + termCost*len(counts), Terms: length}, nil
}

// eachBlock visits a term's postings where they lie in the file.
func eachBlock(tx *bolt.Tx, text string, visit func(firstID uint32, postings []byte)) {
	index := tx.Bucket([]byte(wordBucket))
	if index == nil {
		return
	}
	prefix, cursor := append([]byte(text), 0), index.Cursor()
	for key, postings := cursor.Seek(prefix); len(key) == len(prefix)+4 && bytes.HasPrefix(key, prefix); key, postings = cursor.Next() {
		visit(binary.BigEndian.Uint32(key[len(prefix):])*blockSize, postings)
	}
}

func memoriesWith(tx *bolt.Tx, text string) (count int) {
	eachBlock(tx, text, func(_ uint32, postings []byte) { count += len(postings) / postingSize })
	return count
}

// scoreWords is BM25 over the score of an ordinary memory that has each word of the
// query once. So 1 means all of the query and 0.2 a fifth of it, whatever the query.
func scoreWords(tx *bolt.Tx, sum totals, query []term) map[uint32]float32 {
	weights, full, most := map[string]float64{}, 0.0, 0
	for _, t := range query {
		if _, seen := weights[t.text]; seen {
			continue
		}
		count := memoriesWith(tx, t.text)
		weights[t.text], most = termWeight(t, count, sum.Memories), max(most, count)
		if !t.extra {
			full += weights[t.text]
		}
	}
	scores := make(map[uint32]float32, most)
	if full == 0 {
		return scores
	}
	usualLength := float64(max(sum.Terms, 1)) / float64(max(sum.Memories, 1))
	for _, text := range slices.Sorted(maps.Keys(weights)) { // sums in another order would break ties another way
		weight := weights[text] / full
		eachBlock(tx, text, func(firstID uint32, postings []byte) {
			for ; len(postings) >= postingSize; postings = postings[postingSize:] {
				id, count, length := firstID+uint32(binary.BigEndian.Uint16(postings)), float64(postings[2]), float64(binary.BigEndian.Uint16(postings[3:]))
				scores[id] += float32(weight * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*length/usualLength)))
			}
		})
	}
	return scores
}

// termWeight is the inverse document frequency. A word that no memory has weighs as the
// rarest does: among a few memories it would otherwise outweigh all that match.
func termWeight(t term, count, memories int) float64 {
	count = max(count, 1)
	weight := math.Log(1 + (float64(max(memories-count, 0))+0.5)/(float64(count)+0.5))
	if hasDigit(t.text) {
		return weight * identifierWeight
	}
	return weight
}

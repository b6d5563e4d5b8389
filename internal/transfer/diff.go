package transfer

import (
	"encoding/binary"
	"math/bits"
)

const (
	// seedSize bytes must be equal for a place in the base to be found.
	seedSize = 8
	// window is how far ahead two alignments are compared.
	window = 64
	// seekCost is how many more equal bytes an alignment needs to be worth a seek.
	seekCost = 8
	maxTries = 32
	// minCopy equal bytes are worth a step of their own.
	minCopy = 3
)

// makePatch says how to make file of base. When code moves, the addresses all over
// it change by the same amount. So the patch stays aligned across bytes that
// differ and adds to them, which repeats and therefore deflates well.
func makePatch(base, file []byte) []byte {
	var patch patchWriter
	index := newSeedIndex(base)
	for i, at := 0, 0; i < len(file); {
		ahead, aligned := file[i:], base[min(at, len(base)):]
		count := equalRun(ahead, aligned)
		if count >= minCopy {
			patch.step(stepCopy, count)
			i, at = i+count, at+count
			continue
		}
		if better, found := index.beat(ahead, likeness(ahead, aligned, window)+seekCost); found {
			patch.step(stepSeek, better)
			at = better
			continue
		}
		if len(aligned) > 0 && likeness(ahead, aligned, window/4) >= window/8 {
			patch.addByte(stepAdd, ahead[0]-aligned[0])
		} else {
			patch.addByte(stepLiteral, ahead[0])
		}
		i, at = i+1, at+1
	}
	patch.flush()
	return patch.steps
}

func equalRun(a, b []byte) (count int) {
	for count < len(a) && count < len(b) && a[count] == b[count] {
		count++
	}
	return count
}

// likeness counts the equal bytes among the first few.
func likeness(a, b []byte, few int) (count int) {
	for i := range min(len(a), len(b), few) {
		if a[i] == b[i] {
			count++
		}
	}
	return count
}

// seedIndex chains the places in base that start alike. A place is stored plus one.
type seedIndex struct {
	base        []byte
	first, next []int32
	shift       int
}

func newSeedIndex(base []byte) *seedIndex {
	size := min(bits.Len(uint(len(base))), 22)
	index := &seedIndex{base: base, first: make([]int32, 1<<size), next: make([]int32, len(base)), shift: 64 - size}
	for at := len(base) - seedSize; at >= 0; at-- {
		first := index.chain(base[at:])
		index.next[at], *first = *first, int32(at+1)
	}
	return index
}

func (x *seedIndex) chain(seed []byte) *int32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return &x.first[binary.LittleEndian.Uint64(seed)*goldenRatio>>x.shift]
}

// beat finds the place in base that is most like ahead, if that is more than score.
func (x *seedIndex) beat(ahead []byte, score int) (best int, found bool) {
	if len(ahead) < seedSize {
		return 0, false
	}
	for link, tries := *x.chain(ahead), 0; link != 0 && tries < maxTries; link, tries = x.next[link-1], tries+1 {
		place := x.base[link-1:]
		if equalRun(ahead[:seedSize], place) < seedSize {
			continue
		}
		if like := likeness(ahead, place, window); like > score {
			best, score, found = int(link-1), like, true
		}
	}
	return best, found
}

// patchWriter gathers single bytes of one kind into a step.
type patchWriter struct {
	steps, pending []byte
	kind           int
}

func (w *patchWriter) step(kind, count int) {
	w.flush()
	w.steps = binary.AppendUvarint(w.steps, uint64(count<<2|kind))
}

func (w *patchWriter) addByte(kind int, value byte) {
	if kind != w.kind {
		w.flush()
	}
	w.kind, w.pending = kind, append(w.pending, value)
}

func (w *patchWriter) flush() {
	if len(w.pending) > 0 {
		w.steps = append(binary.AppendUvarint(w.steps, uint64(len(w.pending)<<2|w.kind)), w.pending...)
		w.pending = w.pending[:0]
	}
}

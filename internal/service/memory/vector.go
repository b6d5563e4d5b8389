package memory

import (
	"encoding/binary"
	"math"
	"slices"
)

// A vector is stored as a float32 that scales it to length 1, and then a byte for each
// dimension, padded to eight. A byte is its level plus the bias. The float's exponent comes
// first, and is never a bracket: the store would take that for garbled JSON.
type vector []byte

const (
	scaleSize     = 4
	maxLevel      = 63 // so that four products fit in 16 bits
	bias          = 64
	maxDimensions = 4096
)

func quantise(values []float32) vector {
	var peak, squares float64
	for _, value := range values {
		peak = max(peak, math.Abs(float64(value)))
	}
	v := slices.Repeat(vector{bias}, scaleSize+(len(values)+7)/8*8)
	for i, value := range values {
		level := math.Round(float64(value) / peak * maxLevel)
		v[scaleSize+i] = byte(level + bias)
		squares += level * level
	}
	binary.BigEndian.PutUint32(v, math.Float32bits(float32(1/math.Sqrt(squares))))
	return v
}

func (v vector) scale() float32 { return math.Float32frombits(binary.BigEndian.Uint32(v)) }

// A probe is a vector laid out to be compared with many.
//
// Go does not vectorise, so cosine does four dimensions with each multiplication. When
// two words hold four 16-bit lanes, one of them in reverse, the top lane of their product
// is the sum of the lanes' products.
type probe struct {
	lanes  [][2]int64 // for each eight dimensions, the even ones and the odd
	offset int64      // what the other's bias adds to the sum
	scale  float32
}

func (v vector) probe() probe {
	p := probe{lanes: make([][2]int64, (len(v)-scaleSize)/8), scale: v.scale()}
	for i, stored := range v[scaleSize:] {
		level := int64(stored) - bias
		p.lanes[i/8][i%2] += level << (48 - i%8/2*16)
		p.offset += level * bias
	}
	return p
}

// cosine is 0 for a vector of another size.
func (p probe) cosine(v vector) float32 {
	const (
		evenBytes = 0x00ff_00ff_00ff_00ff
		half      = 1 << 47 // undoes what negative lower lanes borrow from the top one
	)
	if len(v) != scaleSize+8*len(p.lanes) {
		return 0
	}
	sum, levels := -p.offset, v[scaleSize:]
	for _, lanes := range p.lanes {
		eight := int64(binary.LittleEndian.Uint64(levels))
		sum += (eight&evenBytes*lanes[0]+half)>>48 + (eight>>8&evenBytes*lanes[1]+half)>>48
		levels = levels[8:]
	}
	return float32(sum) * p.scale * v.scale()
}

// Package damage spoils a file of pages as a failing SD card does.
package damage

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
)

// Apply returns a spoilt copy of data, and says what it did. The seed decides both.
func Apply(data []byte, seed uint64) (spoilt []byte, how string) {
	random, size := rand.New(rand.NewPCG(seed, 0)), os.Getpagesize()
	spoilt = bytes.Clone(data)
	a, b := random.IntN(len(data)/size), random.IntN(len(data)/size)
	page := spoilt[a*size:][:size]
	switch seed % 6 {
	case 0:
		end := random.IntN(len(data))
		return spoilt[:end], fmt.Sprintf("cut off at %d", end)
	case 1:
		clear(page)
		return spoilt, fmt.Sprintf("page %d zeroed", a)
	case 2:
		copy(page, data[b*size:])
		copy(spoilt[b*size:][:size], data[a*size:])
		return spoilt, fmt.Sprintf("pages %d and %d swapped", a, b)
	case 3:
		for i := range page {
			page[i] = byte(random.Uint32())
		}
		return spoilt, fmt.Sprintf("page %d random", a)
	case 4:
		page[random.IntN(64)] ^= 1 << random.IntN(8)
		return spoilt, fmt.Sprintf("a bit flipped at the head of page %d", a)
	}
	for range 8 {
		spoilt[random.IntN(len(spoilt))] ^= 1 << random.IntN(8)
	}
	return spoilt, "eight bits flipped"
}

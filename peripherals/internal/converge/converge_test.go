package converge

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
)

const unitSize, unitCount = 8, 12

// flaky is a flash whose writes break off, or land elsewhere. It notes any moment
// at which a program could start that is neither the old nor the new one.
type flaky struct {
	memory, old, new, parking []byte
	random                    *rand.Rand
	strays, sequential        bool
	nextErase                 uint32
	mixed                     bool
}

func (f *flaky) Read(_ context.Context, address uint32, data []byte) error {
	copy(data, f.memory[address:])
	return nil
}

func (f *flaky) Write(_ context.Context, address uint32, unit []byte) (err error) {
	if f.sequential && address != 0 && address != f.nextErase {
		return errors.New("out of order")
	}
	f.nextErase = address + unitSize
	switch trouble := f.random.IntN(20); {
	case trouble == 0:
		unit, err, f.nextErase = bytes.Repeat([]byte{boards.Erased}, unitSize), Unsure{errors.New("cut")}, 0
	case trouble == 1 && f.strays:
		address = unitSize * f.random.Uint32N(unitCount)
	}
	copy(f.memory[address:], unit)
	first := f.memory[:unitSize]
	f.mixed = f.mixed || !bytes.Equal(first, f.parking) && !IsErased(first) && !bytes.Equal(f.memory, f.old) && !bytes.Equal(f.memory, f.new)
	return err
}

func TestItEndsOnTheGoalAndNeverExposesAMixture(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := &flaky{random: random, parking: []byte("parking!"), strays: seed%3 == 1, sequential: seed%3 == 2}
		goal := Goal{Parking: f.parking}
		for i := range uint32(unitCount) {
			f.old = append(f.old, slices.Repeat([]byte{byte(i)}, unitSize)...)
			f.new = append(f.new, slices.Repeat([]byte{byte(i + 100*random.Uint32N(2))}, unitSize)...)
			goal.Units = append(goal.Units, boards.Segment{Address: i * unitSize, Data: f.new[i*unitSize:]})
		}
		f.memory = slices.Clone(f.old)
		_, err := (&Flash{Link: f, NoChecksum: f.strays, Sequential: f.sequential}).Converge(t.Context(), goal, Contents{})
		// A write that strays can damage a program before it is parked.
		if err != nil || !bytes.Equal(f.memory, f.new) || f.mixed && !f.strays {
			t.Fatalf("seed %d: %v; mixed: %v; the flash is %x", seed, err, f.mixed, f.memory)
		}
	}
}

package transfer

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func randomBytes(random *rand.Rand, size, values int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.IntN(values))
	}
	return data
}

func checkPatch(t *testing.T, base, file []byte) (size int) {
	t.Helper()
	stream := deflate(makePatch(base, file))
	if got, err := unpack(stream, append([]byte{}, base...)); err != nil || !bytes.Equal(got, file) {
		t.Fatalf("a patch of %d bytes to %d made %d: %v", len(base), len(file), len(got), err)
	}
	return len(stream)
}

func TestAPatchMakesTheFileAndCostsLittleMoreThanTheEdits(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	for round := range 300 {
		values := []int{1, 2, 256}[round%3]
		base := randomBytes(random, random.IntN(4000), values)
		file, edits := slices.Clone(base), random.IntN(6)
		for range edits {
			from := random.IntN(len(file) + 1)
			file = slices.Replace(file, from, min(from+random.IntN(100), len(file)), randomBytes(random, random.IntN(10), 256)...)
		}
		if size := checkPatch(t, base, file); values == 256 && size > 16+30*edits {
			t.Errorf("%d edits took %d bytes", edits, size)
		}
	}
}

func FuzzPatch(f *testing.F) {
	f.Add([]byte("a base of some length"), makePatch([]byte("a base of some length"), []byte("a bass of some length, of some length")))
	f.Fuzz(func(t *testing.T, base, other []byte) {
		checkPatch(t, base, other)
		_, _ = unpack(deflate(other), append([]byte{}, base...))
	})
}

func TestChunksInAnyOrderAndOverlapAreEachWrittenOnce(t *testing.T) {
	t.Parallel()
	random, room := rand.New(rand.NewPCG(2, 0)), folder{path: t.TempDir()}
	for range 30 {
		want := randomBytes(random, 1+random.IntN(3000), 256)
		name := hashOf(want) + ".part"
		p, written := newPartial(room.at(name), len(want)), 0
		for len(p.missing) > 0 {
			from, before, end := max(0, random.IntN(len(want)+300)-300), total(p.missing), p.end
			testenv.Must(t, p.add(from, want[from:min(from+1+random.IntN(500), len(want))], room, name))
			if written += before - total(p.missing); before == total(p.missing) && p.end != end {
				t.Fatal("a chunk was written again")
			}
		}
		if read, got := readPartial(p.path); !bytes.Equal(got, want) || len(read.missing) > 0 || written != len(want) {
			t.Fatalf("%d bytes were written of %d, and %v is missing", written, len(want), read.missing)
		}
	}
}

func FuzzPartial(f *testing.F) {
	room := folder{path: f.TempDir()}
	p := newPartial(room.at("seed"), 20)
	testenv.Must(f, p.add(5, []byte("chunk"), room, "seed"))
	seed, _ := os.ReadFile(p.path)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		if p, stream := parsePartial("", content); p != nil && (p.end > len(content) || p.size > 0 && !areGaps(p.missing, len(stream))) {
			t.Errorf("got %+v", p)
		}
	})
}

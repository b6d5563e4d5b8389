package boards

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// checkReduced wants the same firmware or the same fault of a file and its reduction.
func checkReduced(t *testing.T, boards []Board, file []byte) {
	t.Helper()
	reduced, _, refusal := Reduce(file)
	for _, board := range boards {
		for _, address := range []*uint32{nil, new(board.Flash().Start + 256)} {
			want, wantErr := board.Load(file, address)
			if refusal != nil {
				if wantFault(t, refusal, ""); wantErr == nil {
					t.Fatalf("the %s takes a file that was refused: %v", board.ID, refusal)
				}
			} else if got, err := board.Load(reduced, address); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
				t.Fatalf("on the %s it gave %s %.12s %v %v, and the file %s %.12s %v %v",
					board.ID, got.Format, got.Hash(), got.LeftOut, err, want.Format, want.Hash(), want.LeftOut, wantErr)
			}
		}
	}
}

func eachKind(t testing.TB) []Board {
	return []Board{board(t, "arduino-uno"), board(t, "arduino-mega"), board(t, "nucleo-f401re"), board(t, "nucleo-f030r8"), roomy()}
}

func TestARealFileLoadsAsItsReductionDoesOnEveryBoard(t *testing.T) {
	sketch := avr.Uno().Compile(t, avr.Printing("hello"))
	for _, path := range []string{
		sketch.Hex, sketch.ELF, sketch.Bin, sketch.WithBootloader, avrProgram(t, "atmega328p"), avrProgram(t, "atmega2560"),
		armBuild{flags: "-mcpu=cortex-m4 -mthumb"}.program(t), armBuild{flags: "-mcpu=cortex-m0 -mthumb"}.program(t),
	} {
		file := testenv.Read(t, path)
		checkReduced(t, builtin().Boards(), file)
		if reduced, image, _ := Reduce(file); len(reduced) > image.Size()+300 {
			t.Errorf("%s has %d loadable bytes, and was reduced to %d", path, image.Size(), len(reduced))
		}
	}
}

func TestADamagedELFFileLoadsAsItsReductionDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for _, path := range []string{avrProgram(t, "atmega328p", "-s"), armBuild{flags: "-mcpu=cortex-m4 -mthumb -s -Wl,-n"}.program(t)} {
		file := testenv.Read(t, path)
		for range 1500 {
			damaged := slices.Clone(file)
			for range 3 {
				damaged[random.IntN(len(file))] = byte(random.Uint32())
			}
			checkReduced(t, eachKind(t), damaged)
		}
	}
}

func TestRecordsThatTouchOrOverlapLoadAsTheirReductionDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for range 1000 {
		var image Image
		start := []uint32{0, 0x7fc0, 0x08000000, 0x80ffe0}[random.IntN(4)]
		for range 1 + random.IntN(6) {
			data := make([]byte, 2<<random.IntN(5))
			data[len(data)-1] = byte(random.IntN(4) / 3)
			image.Segments = append(image.Segments, Segment{start + 2*random.Uint32N(32), data})
		}
		checkReduced(t, eachKind(t), sRecords(image))
		checkReduced(t, eachKind(t), image.IntelHex())
	}
}

func TestAProgramThatOnlyItsChipTellsFromTextIsNotRefused(t *testing.T) {
	odd := board(t, "nucleo-f401re")
	odd.Chip.Regions = append(slices.Clone(odd.Chip.Regions), Region{Name: "far", Start: 0x60000000, Size: 1 << 16})
	file := slices.Concat(vectors(0x60001000, 0x08000011), vectors(0x08000011, 0x08000011), bytes.Repeat([]byte("text "), 1000))
	load(t, odd, file)
	checkReduced(t, []Board{odd}, file)
}

func TestACutOrNewerReducedFileIsRefused(t *testing.T) {
	reduced, _, err := Reduce(tinyELF(nil))
	testenv.Must(t, err)
	for size := len(reducedMagic); size < len(reduced); size++ {
		_, err := board(t, "nucleo-f401re").Load(reduced[:size], nil)
		wantFault(t, err, "")
	}
	reduced[len(reducedMagic)]++
	_, err = board(t, "nucleo-f401re").Load(reduced, nil)
	wantFault(t, err, "has format 2")
}

func FuzzReduce(f *testing.F) {
	for _, file := range [][]byte{tinyELF(nil), imageAt(0, []byte("\x0c\x94\x02\x00\xff\xcf")).IntelHex()} {
		reduced, _, _ := Reduce(file)
		f.Add(file)
		f.Add(reduced)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		checkReduced(t, eachKind(t), file)
		checkLoadOnEachKind(t, file)
	})
}

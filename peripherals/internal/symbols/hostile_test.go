package symbols

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func seedPrograms(t testing.TB) []built {
	source := valuesSource(t)
	return []built{forARM(t, source, "-gdwarf-5"), forAVR(t, source, "-gdwarf-2 -std=gnu11"), forAVR(t, source, "-g -std=gnu11")}
}

func noise(_ Space, address uint32, data []byte) error {
	for i := range data {
		data[i] = byte(address) + byte(i)
	}
	return nil
}

func useAll(t *testing.T, file *File, expression string) {
	variable, err := file.Lookup(expression)
	var value Value
	if err == nil {
		value, err = variable.Read(noise)
	}
	if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || fault.Fix == "") {
		t.Fatalf("%q fails with no fix: %v", expression, err)
	}
	if _, err := json.Marshal(value.Decoded); err != nil || len(value.Bytes) > maxValue {
		t.Fatalf("%q has %d bytes, and as JSON: %v", expression, len(value.Bytes), err)
	}
}

func survive(t *testing.T, contents []byte) {
	file, err := Parse(contents)
	if err != nil {
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Fix == "" || strings.Contains(fault.Cause, "runtime error") {
			t.Fatalf("it fails with no fix, or by a panic: %v", err)
		}
		return
	}
	for _, v := range file.variables[:min(len(file.variables), 40)] {
		useAll(t, file, v.name)
	}
	useAll(t, file, "pump.next->beds[1].rate")
	for _, s := range file.functions[:min(len(file.functions), 12)] {
		file.Where(s.address + 2)
		file.Unwind(s.address+2, [16]uint32{}, func(address uint32) (uint32, bool) { return address, true })
	}
}

func FuzzParse(f *testing.F) {
	for _, program := range seedPrograms(f) {
		f.Add(testenv.Read(f, program.path))
	}
	f.Fuzz(survive)
}

func FuzzLookup(f *testing.F) {
	program := seedPrograms(f)[0]
	for _, seed := range []string{"pump.beds[2].rate[0x1]", "*pump.next->next", "'main.c'::tick::calls", "hidden@0x20000000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) { useAll(t, program.File, expression) })
}

func TestSweepOfDamageToEverySection(t *testing.T) {
	t.Parallel()
	random, rounds := rand.New(rand.NewPCG(1, 2)), 20
	if testenv.Thorough() {
		rounds = 3000
	}
	for _, program := range seedPrograms(t) {
		whole := testenv.Read(t, program.path)
		for _, s := range program.sections {
			for i := 0; i < rounds && s.Type != elf.SHT_NOBITS && s.Size > 0 && s.Flags&elf.SHF_ALLOC == 0; i++ {
				file := bytes.Clone(whole)
				for range 1 + random.IntN(4) {
					file[s.Offset+random.Uint64N(s.Size)] = []byte{0, 0xff, 0x7f, '(', byte(random.Uint32())}[random.IntN(5)]
				}
				survive(t, file)
			}
			survive(t, whole[:s.Offset])
		}
	}
}

func TestAFileThatIsOfNoUseIsRefusedOrReadWithoutTypes(t *testing.T) {
	t.Parallel()
	program := seedPrograms(t)[0]
	whole := testenv.Read(t, program.path)
	patched := func(at uint64, data ...byte) []byte {
		file := bytes.Clone(whole)
		copy(file[at:], data)
		return file
	}
	var info, abbreviations, sizeOfInfo uint64
	for i, s := range program.sections {
		switch s.Name {
		case ".debug_info":
			info, sizeOfInfo = s.Offset, uint64(binary.LittleEndian.Uint32(whole[32:]))+uint64(40*i+20)
		case ".debug_abbrev":
			abbreviations = s.Offset
		}
	}
	for want, file := range map[string][]byte{
		"is no ELF file":                    []byte(":00000001FF\n"),
		"for an ARM or AVR":                 patched(18, 62),
		"is cut short":                      whole[:len(whole)/2],
		"table of sections is too large":    patched(48, 0xff, 0xfe),
		"over the limit of 32 MiB":          patched(sizeOfInfo, 0xff, 0xff, 0xff, 0x7f),
		"cannot be read: it is cut short":   patched(info, 0xf0, 0xff, 0xff),
		"cannot be read: there is too much": patched(abbreviations, bytes.Repeat([]byte{3}, 200)...),
	} {
		var err error
		if program.File, err = Parse(file); err == nil {
			program.want(t, map[string]string{"port": "= null …" + want + "…"})
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

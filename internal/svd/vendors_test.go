package svd

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// allRegisters fails the test at any that cannot be worked out.
func allRegisters(t *testing.T, device *Device) (all []Register) {
	var walk func(*instance)
	walk = func(scope *instance) {
		for _, in := range new(search).children(scope) {
			if in.kind() != kindRegister {
				walk(in)
				continue
			}
			r, err := new(search).register(in)
			testenv.Must(t, err)
			all = append(all, r)
		}
	}
	walk(&instance{lineage: lineage{device.root}})
	return all
}

const listWithCMSISSVD = `
import gzip, sys
from lxml import etree
from cmsis_svd import SVDParser
for p in SVDParser(etree.parse((gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1], "rb"))).get_device().get_peripherals():
    for r in p.get_registers():
        name = r.name.removeprefix(p.prepend_to_name or "")
        fields = sorted(f"{f.name}:{f.bit_offset}:{f.bit_width}" for f in r.get_fields())
        print(f"{p.name}_{name}", hex(p.base_address + r.address_offset), r.size, *fields)
`

func TestVendorsFilesAgreeWithAnotherReader(t *testing.T) {
	paths, _ := filepath.Glob(testenv.OutsideFile(t, "svd/*.svd*"))
	if len(paths) == 0 {
		t.Fatal("there is no SVD file")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			var ours []string
			for _, r := range allRegisters(t, load(t, string(testenv.Read(t, path)))) {
				var fields []string
				for _, f := range r.fields {
					fields = append(fields, fmt.Sprintf(" %s:%d:%d", f.name, f.low, f.width))
				}
				slices.Sort(fields)
				ours = append(ours, fmt.Sprintf("%s %#x %d%s", strings.ReplaceAll(r.Name, ".", "_"), r.Span.Start, 8*r.Span.Size, strings.Join(fields, "")))
			}
			if exec.Command("python3", "-c", "import cmsis_svd").Run() != nil {
				testenv.Unsupported(t, "python3 lacks the other SVD reader: pip install cmsis-svd==0.6")
			}
			theirs := strings.Split(strings.TrimSpace(testenv.Run(t, ".", "python3", "-c", listWithCMSISSVD, path)), "\n")
			slices.Sort(ours)
			slices.Sort(theirs)
			if len(ours) != len(theirs) {
				t.Fatalf("we have %d registers, and they %d", len(ours), len(theirs))
			}
			for i := range ours {
				if ours[i] != theirs[i] {
					t.Fatalf("we have\n%s\nand they\n%s", ours[i], theirs[i])
				}
			}
			t.Logf("%d registers agree", len(ours))
		})
	}
}

func TestSTsPortModesGetTheMeaningsThatItsFileLacks(t *testing.T) {
	device := load(t, string(testenv.Read(t, testenv.OutsideFile(t, "svd/STM32F401.svd.gz"))))
	got := explain(find(t, "gpioa.moder", device), 0xa8000400)
	if !strings.Contains(got, "MODER4[9:8]=0 input, MODER5[11:10]=1 output") || !strings.HasSuffix(got, "MODER15[31:30]=2 alternate function") {
		t.Errorf("got %s", got)
	}
	_, err := Find("GPIOA.BSRR", device)
	wantFault(t, err, "write-only")
}

func TestBuiltinCoreRegistersSuitTheCore(t *testing.T) {
	large, small := Builtin(boards.Chip{Core: "Cortex-M4"}), Builtin(boards.Chip{Core: "Cortex-M0+"})
	if l, s := len(allRegisters(t, large)), len(allRegisters(t, small)); l != 122 || s != 26 {
		t.Errorf("there are %d and %d registers", l, s)
	}
	for name, want := range map[string]uint32{"CFSR": 0xe000ed28, "systick.load": 0xe000e014, "NVIC.ICPR1": 0xe000e284, "NVIC.IPR[59]": 0xe000e4ec} {
		if got := find(t, name, large).Span; got != (boards.Span{Start: want, Size: 4}) {
			t.Errorf("%s is at %v", name, got)
		}
	}
	if got := explain(find(t, "ICSR.VECTPENDING", small), 15<<12); got != "VECTPENDING[20:12]=15 SysTick" {
		t.Errorf("got %s", got)
	}
	_, err := Find("SCB.CFSR", small)
	wantFault(t, err, "SCB has no register")
}

func TestDevicesAreSearchedTogether(t *testing.T) {
	core, file := Builtin(boards.Chip{Core: "Cortex-M3"}), load(t, strings.ReplaceAll(sample(t), "TIMER0", "scb"))
	if a, b := find(t, "SCB.CFSR", core, file).source, find(t, "SCB.COUNT", core, file).source; a != "built-in" || b != "PUMP1" {
		t.Errorf("got %s and %s", a, b)
	}
	_, err := Find("CTRL", core, file)
	wantFault(t, err, "SysTick.CTRL, TIMER1.CTRL")
}

func TestBuiltinPortsAgreeWithAVRLibc(t *testing.T) {
	gcc := testenv.Program(t, "avr-gcc", "gcc-avr")
	for _, chip := range []string{"ATmega168", "ATmega168P", "ATmega328", "ATmega328P", "ATmega2560", "ATmega32U4"} {
		macros := testenv.Run(t, ".", gcc, "-mmcu="+strings.ToLower(chip), "-dM", "-E", "-include", "avr/io.h", "-xc", "/dev/null")
		var ours, theirs []string
		for _, match := range regexp.MustCompile(`#define ((?:PIN|DDR|PORT)[A-L]) _SFR_(IO|MEM)8 ?\((\w+)\)`).FindAllStringSubmatch(macros, -1) {
			address, _ := strconv.ParseUint(match[3], 0, 16)
			if match[2] == "IO" {
				address += 0x20
			}
			theirs = append(theirs, fmt.Sprint(match[1], " ", address))
		}
		for _, match := range regexp.MustCompile(`#define (DD[A-L]\d \d)`).FindAllStringSubmatch(macros, -1) {
			theirs = append(theirs, match[1])
		}
		for _, r := range allRegisters(t, Builtin(boards.Chip{Name: chip, Core: "AVR"})) {
			ours = append(ours, fmt.Sprint(r.Name, " ", r.Span.Start))
			for _, f := range r.fields {
				if strings.HasPrefix(f.name, "DD") {
					ours = append(ours, fmt.Sprint(f.name, " ", f.low))
				}
			}
		}
		slices.Sort(ours)
		if slices.Sort(theirs); !slices.Equal(ours, theirs) {
			t.Errorf("%s: we have\n%v\nand avr-libc\n%v", chip, ours, theirs)
		}
	}
}

func BenchmarkReadAndFind(b *testing.B) {
	file := testenv.Read(b, testenv.OutsideFile(b, "svd/STM32F401.svd.gz"))
	for b.Loop() {
		device, err := Read(bytes.NewReader(file))
		testenv.Must(b, err)
		find(b, "GPIOA.MODER", device)
	}
}

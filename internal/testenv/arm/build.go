package arm

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

var (
	//go:embed source/startup.c
	startup string
	//go:embed source/board.h
	header string
	//go:embed source/link.ld
	linkerScript string
)

// Program is the paths of a compiled program's files.
type Program struct {
	ELF, Hex, Bin string
}

// Compile builds C source that has a main for the STM32F405. The source may use
// what source/board.h declares, and no C library. options are the compiler's, as "-O2"
// or "-xc++".
func Compile(t testing.TB, source string, options ...string) Program {
	t.Helper()
	compiler := testenv.Program(t, "arm-none-eabi-gcc", "gcc-arm-none-eabi")
	objcopy := testenv.Program(t, "arm-none-eabi-objcopy", "binutils-arm-none-eabi")
	files := map[string]string{"main.c": source, "startup.c": startup, "board.h": header, "link.ld": linkerScript}
	flags := strings.Fields("-mcpu=cortex-m4 -mthumb -Og -g -Wall -ffreestanding -nostdlib -include board.h -T link.ld -o program.elf startup.c")
	flags = append(append(flags, options...), "main.c")
	folder := testenv.Built(t, compiler, []any{files, flags}, func(folder string) {
		for name, content := range files {
			testenv.Write(t, folder, name, content)
		}
		testenv.Run(t, folder, compiler, flags...)
		testenv.Run(t, folder, objcopy, "-O", "ihex", "program.elf", "program.hex")
		testenv.Run(t, folder, objcopy, "-O", "binary", "program.elf", "program.bin")
	})
	base := filepath.Join(folder, "program")
	return Program{ELF: base + ".elf", Hex: base + ".hex", Bin: base + ".bin"}
}

// Printing is the source of a program that prints text and a count from 0, at
// boot and five times a second.
func Printing(text string) string {
	return `uint32_t count;
int main(void) {
  for (;; sleep_ms(200)) {
    print(` + literal(text+" ") + `);
    print_number(count++);
    print("\r\n");
  }
}
`
}

// Faulting is the source of a program that prints text once, and then sits in a
// HardFault because of an undefined instruction.
func Faulting(text string) string {
	return `int main(void) {
  print(` + literal(text+"\r\n") + `);
  __builtin_trap();
}
`
}

func literal(text string) string {
	var escaped strings.Builder
	for _, value := range []byte(text) {
		fmt.Fprintf(&escaped, `\%03o`, value)
	}
	return `"` + escaped.String() + `"`
}

package symbols

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func askGDB(t *testing.T, program built, commands []string) []string {
	folder := t.TempDir()
	script := "set print null-stop on\nset print repeats unlimited\nset print static-members off\n" + strings.Join(commands, "\n")
	output := testenv.Run(t, folder, testenv.Program(t, "gdb-multiarch", "gdb-multiarch"), "-nx", "-batch", "-x", testenv.Write(t, folder, "script", script), program.path)
	return strings.Split(strings.TrimSpace(output), "\n")
}

// likeGDB writes a value's names and scalars in order, as plainGDB leaves them.
func likeGDB(value any) string {
	var words []string
	switch v := value.(type) {
	case Struct:
		for _, m := range v {
			words = append(words, m.Name, "=", likeGDB(m.Value))
		}
	case []any:
		for _, element := range v {
			words = append(words, likeGDB(element))
		}
	case Pointer:
		if words = []string{"pointer"}; v.Symbol != "" {
			words = append(words, "<"+v.Symbol+">")
		}
		if v.Text != nil {
			words = append(words, strconv.Quote(*v.Text))
		}
	case float32:
		return fmt.Sprintf("%.9g", v)
	case float64:
		return fmt.Sprintf("%.17g", v)
	case string:
		if v == "" || strings.ToUpper(v) != v { // enumerators are in capitals
			return strconv.Quote(v)
		}
		return v
	default:
		return fmt.Sprint(v)
	}
	return strings.Join(words, " ")
}

func plainGDB(line string) string {
	for _, change := range [][2]string{
		{`^\$\d+ = (\(.*\*.*\) )?`, ""},
		{`<\w+> = |_vptr.\w+ = [^,]*,| '[^']+'|\(\)`, ""},
		{`\(unknown: 0x10\)`, "16"},
		{`0x0 <__vectors>|0x\w+`, "pointer"},
		{`"\\004\\003\\002\\001"`, "4 3 2 1"}, // gdb takes uint8_t for a letter
		{`bytes = ""`, "bytes = 0 0 0 0"},
		{`[{},]`, " "},
	} {
		line = regexp.MustCompile(change[0]).ReplaceAllString(line, change[1])
	}
	return strings.Join(strings.Fields(line), " ")
}

func TestValuesAreWhatGDBPrints(t *testing.T) {
	t.Parallel()
	inC := strings.Fields(`tiny port balance huge debt moisture precise wet grade mode unnamed level motto full table
		grid grid[1] grid[1][0] spare packet hidden tick::calls main::calls packet.delta
		pump.trim pump.starts pump.litres pump.level pump.dry pump.beds pump.beds[2].rate[1] pump.word`)
	pointers := strings.Fields("label label[2] nothing pump cursor *cursor cursor[1].rate hook pump.next->name *pump.next")
	for options, build := range map[string]func(testing.TB, string, string) built{
		"-gdwarf-5": forARM, "-gdwarf-4 -O2 -gz": forARM, "-gdwarf-2": forARM, "-xc++ -fno-rtti -fno-exceptions": forARM,
		"-gdwarf-2 -std=gnu11": forAVR, "-gdwarf-2 -xc++ -std=gnu++11": forAVR, "-gdwarf-4 -xc++ -std=gnu++11": forAVR,
		"-g -std=gnu11": forAVR, "-g -xc++ -std=gnu++11": forAVR,
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			source, expressions := valuesSource(t), inC
			if strings.Contains(options, "c++") {
				source = strings.NewReplacer("const uint16_t table", "extern const uint16_t table", `.name = "spare"`, `IDLE, 0, 0, 0, LOW, 0, 0, "spare"`).Replace(source)
				expressions = append(strings.Fields("valve valve.count Valve::made ring garden::bed::deep"), inC...)
			}
			program := build(t, source, options)
			if program.avr { // Debian's gdb does not know an AVR's address spaces
				program.want(t, map[string]string{
					"label": `char * = {"address":"0x…","text":"tomato"}`, "hook": `…"symbol":"main"}`, "cursor": `…"symbol":"pump+…"}`,
					"cursor[1].rate": "float[2] = [5,6.25]", "pump.next->name": `char[8] = "spare"`,
				})
			} else {
				expressions = slices.Concat(expressions, pointers)
			}
			// gdb misreads stabs here and there, so it gets the same program with DWARF.
			reference := program
			if rest, stabs := strings.CutPrefix(options, "-g "); stabs {
				reference = build(t, source, "-gdwarf-2 "+rest)
			}
			var commands []string
			for _, expression := range expressions {
				commands = append(commands, "print "+expression)
			}
			printed := askGDB(t, reference, commands)
			for i, expression := range expressions {
				value, err := program.read(expression)
				if got, want := likeGDB(value.Decoded), plainGDB(printed[i]); err != nil || got != want {
					t.Errorf("%s is\n%s (%v), and gdb prints\n%s", expression, got, err, want)
				}
			}
		})
	}
}

func TestEveryInstructionHasTheLineThatGDBGivesIt(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"-O0 -gdwarf-2", "-Os -gdwarf-4", "-O2", "-O2 -flto"} {
		program := forARM(t, `static inline int twice(int n) { print_number(n); return 2 * n; }
int main(void) {
  for (int i = 0;; i = twice(i + 1))
    sleep_ms(i);
}`, options)
		var commands, want []string
		for _, s := range program.functions {
			for pc := s.address; pc < s.address+s.size; pc += 2 {
				where := program.Where(pc)
				commands = append(commands, fmt.Sprintf("info line *%#x", pc))
				want = append(want, fmt.Sprintf("Line %d of %q", where[0].Line, where[0].File))
			}
		}
		printed := askGDB(t, program, commands)
		if len(printed) != len(want) || len(want) < 50 {
			t.Fatalf("with %s gdb printed %d lines for %d instructions", options, len(printed), len(want))
		}
		for i := range want {
			if !strings.HasPrefix(printed[i], want[i]) {
				t.Errorf("with %s, %s: got %s, and gdb prints %s", options, commands[i], want[i], printed[i])
			}
		}
	}
}

func TestUsageIsWhatSizePrints(t *testing.T) {
	t.Parallel()
	for size, program := range map[string]built{
		"arm-none-eabi-size": forARM(t, valuesSource(t), "-gdwarf-5"), "avr-size": forAVR(t, valuesSource(t), "-g -std=gnu11"),
	} {
		var text, data, bss uint32
		_, figures, _ := strings.Cut(testenv.Run(t, "", size, program.path), "\n")
		_, err := fmt.Sscan(figures, &text, &data, &bss)
		if flash, ram := program.Usage(); err != nil || flash != text+data || ram != data+bss {
			t.Errorf("got %d of flash and %d of RAM, and %s prints %s", flash, ram, size, figures)
		}
	}
}

package transfer

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// BenchmarkBytes gives the figures of docs/transfer.md.
func BenchmarkBytes(b *testing.B) {
	sketch := func(source string) avr.Sketch { return avr.Uno().Compile(b, source) }
	for _, program := range []struct {
		name, board, source, added string
		build                      func(source string) (path string)
	}{
		{"uno.hex", "uno", "pump.ino", "digitalWrite(13, moisture > 90);", func(source string) string { return sketch(source).Hex }},
		{"uno.elf", "uno", "pump.ino", "digitalWrite(13, moisture > 90);", func(source string) string { return sketch(source).ELF }},
		{"nucleo.elf", "pump", "pump.c", `if (pressure > 6) print("burst\r\n");`, func(source string) string {
			return arm.Compile(b, source, "-Wl,--start-group,-lgcc").ELF
		}},
	} {
		source := string(testenv.Read(b, "testdata/"+program.source))
		original := testenv.Read(b, program.build(source))
		for _, test := range []struct {
			name, source string
			held, debug  bool
		}{
			{"first", source, false, false},
			{"first_with_debug_data", source, false, true},
			{"again", source, true, false},
			{"constant", strings.Replace(source, "1000", "2000", 1), true, false},
			{"added_line", strings.Replace(source, "// edit", program.added, 1), true, false},
		} {
			b.Run(program.name+"/"+test.name, func(b *testing.B) {
				file := testenv.Read(b, program.build(test.source))
				for b.Loop() {
					b.StopTimer()
					d, options := newDevice(b), Options{Cache: b.TempDir(), Debug: test.debug}
					if test.held {
						d.send(prepare(b, original, options), program.board)
						d.wire.Store(0)
					}
					b.StartTimer()
					firmware := prepare(b, file, options)
					sent := d.send(firmware, program.board)
					for unit, figure := range map[string]int{
						"file-B": len(file), "image-B": firmware.image.Size(), "sent-B": sent.Bytes, "json-B": int(d.wire.Load()), "calls": sent.Calls,
					} {
						b.ReportMetric(float64(figure), unit)
					}
				}
			})
		}
	}
}

// BenchmarkPatchOfAMiB is the sender's work for one base, with the file shifted.
func BenchmarkPatchOfAMiB(b *testing.B) {
	base := prepare(b, noise(b, "a", 1<<20), Options{}).file
	file := append([]byte("shift"), base...)
	for b.Loop() {
		b.ReportMetric(float64(len(deflate(makePatch(base, file)))), "sent-B")
	}
}

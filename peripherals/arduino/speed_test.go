package arduino

import (
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
)

// BenchmarkUno flashes 30 KB to Optiboot in simavr, in real time. Each round of
// each case is ours and then avrdude's, on the same board.
func BenchmarkUno(b *testing.B) {
	compile := func(size, constant int) avr.Sketch {
		source, _ := large(1, size, constant)
		return avr.Uno().Compile(b, source)
	}
	const size = 28_700
	sketch, changed := compile(size, 1001), compile(size, 1002)
	other := testenv.Read(b, sketch.Bin)
	for i := range other {
		other[i] = ^other[i]
	}
	for _, test := range []struct {
		name   string
		holds  []byte
		backup bool
	}{
		{"whole image, no backup", other, false},
		{"whole image, with backup", other, true},
		{"one changed constant, with backup", testenv.Read(b, changed.Bin), true},
		{"same image again", testenv.Read(b, sketch.Bin), true},
	} {
		b.Run(test.name, func(b *testing.B) {
			var ours, theirs, wire time.Duration
			var pages float64
			for b.Loop() {
				host, emulated := emulate(b, avr.Uno(), test.holds...)
				began := time.Now()
				reply := host.Call("hardware_flash", object{"data": testenv.Read(b, sketch.Hex), "backup": test.backup})
				ours += time.Since(began)
				wantResult(b, reply, `"verified":true`)
				pages += number(b, string(reply.Result), `"units_written":(\d+)`)
				testenv.Must(b, host.Close())
				emulated.Await("closed:")
				exchanged := number(b, emulated.Output(), `(\d+) bytes in`) + number(b, emulated.Output(), `(\d+) out`)
				wire += time.Duration(exchanged * 10 / 115200 * float64(time.Second))

				began = time.Now()
				output := emulated.Avrdude(b, emulated.Port, "-U", "flash:w:"+sketch.Hex+":i")
				if theirs += time.Since(began); !strings.Contains(output, "verified") {
					b.Fatal(output)
				}
				emulated.Stop(syscall.SIGTERM)
			}
			rounds := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(other)), "image-bytes")
			b.ReportMetric(ours.Seconds()/rounds, "s")
			b.ReportMetric(theirs.Seconds()/rounds, "avrdude-s")
			b.ReportMetric(float64(ours)/float64(theirs), "x-avrdude")
			b.ReportMetric(float64(ours)/float64(wire), "x-wire")
			b.ReportMetric(pages/rounds, "pages")
		})
	}
}

func number(b *testing.B, text, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		b.Fatalf("%s has no %s", text, pattern)
	}
	value, _ := strconv.ParseFloat(match[1], 64)
	return value
}

package peripherals_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

func TestFeedsGiveWholeLinesAndOneValueUntilStopped(t *testing.T) {
	withChatty(t, climateSettings(), func(r chattyRig) {
		lines, err := r.Lines("")
		testenv.Must(r, err)
		readings, err := r.Readings("", "HEAT")
		testenv.Must(r, err)
		heard := []any{readings.Board}
		stopLines, _ := lines.Open(func(line string) { heard = append(heard, line) })
		stopReadings, _ := readings.Open(func(reading peripherals.Reading) { heard = append(heard, reading.Value) })
		for _, text := range []string{"T=1 H", "=2\r\nok\nhalf"} {
			time.Sleep(time.Second)
			r.device.say(text)
			synctest.Wait()
		}
		stopLines()
		stopReadings()
		r.device.say("\nT=3\n")
		synctest.Wait()
		if got := fmt.Sprintf("%#v", heard); got != `[]interface {}{"shed", 1, "T=1 H=2", "ok"}` {
			r.Errorf("heard %s", got)
		}
		if _, err := r.Readings("", "haet"); err == nil {
			r.Error("a mistyped value has a feed")
		}
	})
}

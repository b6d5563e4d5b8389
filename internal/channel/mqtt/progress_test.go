package mqtt

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestProgressCanBeTurnedDownOrOff(t *testing.T) {
	for level, want := range map[string]int{allProgress: 20, stageProgress: 2, noProgress: 0} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			p := progress{id: "a1", level: level, send: func([]byte) { sent++ }}
			for _, stage := range []string{"write", "verify"} {
				for page := 1; page <= 10; page++ {
					p.report(tools.Progress{Stage: stage, Done: page, Total: 10})
					time.Sleep(time.Second)
				}
			}
			if sent != want {
				t.Errorf("%s sent %d reports, want %d", level, sent, want)
			}
		})
	}
}

func TestALogIsSentWholeOrNotAtAll(t *testing.T) {
	piece := strings.Repeat("x", 32<<10)
	for level, want := range map[string]int{allProgress: 100, stageProgress: 0, noProgress: 0} {
		sent, whole := 0, true
		p := progress{level: level, send: func(payload []byte) { sent, whole = sent+1, whole && len(payload) > len(piece) }}
		for range 100 {
			p.report(tools.Progress{Stage: "log", Note: piece})
		}
		if sent != want || !whole {
			t.Errorf("%s sent %d pieces, want %d; whole: %v", level, sent, want, whole)
		}
	}
}

package peripherals

import (
	"regexp"
	"strings"
	"testing"
)

func TestALogThatNobodyReadsIsBoundedAndStillJudged(t *testing.T) {
	log := newTestLog(regexp.MustCompile("^PASS$"), nil)
	line, fed := []byte(strings.Repeat("x", 3*logPiece)+"\n"), 0
	for ; fed < maxBacklog+len(line); fed += len(line) {
		log.feed(line)
	}
	log.feed([]byte("PASS\n"))
	sent := 0
	for piece := log.next(); piece != ""; piece = log.next() {
		sent += len(piece)
	}
	if !log.decided(0) || sent > maxBacklog || sent+log.lost != fed+len("PASS\n") {
		t.Errorf("of %d bytes, %d were sent and %d lost; decided: %v", fed, sent, log.lost, log.decided(0))
	}
}

package peripherals

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/internal/console"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxBacklog is how far a log's reader may fall behind: 12 minutes at 115200 baud.
	maxBacklog = 8 << 20
	// logPiece is the most that is matched as one line, or sent as one message.
	logPiece = 32 << 10
)

// testLog judges each line of a test as it comes, and holds it until it is sent.
type testLog struct {
	pass, fail *regexp.Regexp
	grown      chan struct{}

	mu       sync.Mutex
	splitter console.Splitter
	backlog  []byte
	lines    int
	lost     int
	// The first line that matched each pattern.
	passed, failed *string
}

func newTestLog(pass, fail *regexp.Regexp) *testLog {
	return &testLog{pass: pass, fail: fail, grown: make(chan struct{}, 1), splitter: console.Splitter{Limit: logPiece}}
}

func (l *testLog) feed(data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.splitter.Split(data, l.add)
}

func (l *testLog) add(line []byte, ended bool) {
	l.match(line)
	end := ""
	if ended {
		l.lines, end = l.lines+1, "\n"
	}
	if len(l.backlog)+len(line) >= maxBacklog {
		l.lost += len(line) + len(end)
		return
	}
	l.backlog = append(append(l.backlog, line...), end...)
	select {
	case l.grown <- struct{}{}:
	default:
	}
}

func (l *testLog) match(line []byte) {
	if l.failed == nil && l.fail != nil && l.fail.Match(line) {
		l.failed = new(tail(string(line), quotedOutput))
	}
	if l.passed == nil && l.pass.Match(line) {
		l.passed = new(tail(string(line), quotedOutput))
	}
}

// decided also takes a line with no end, once the board has been silent for a while.
func (l *testLog) decided(silence time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if silence >= console.LineSilence {
		l.match(l.splitter.Rest())
	}
	return l.passed != nil || l.failed != nil
}

// endLine logs the last words, which may be half a line and so cannot pass a test.
func (l *testLog) endLine() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if passed := l.passed; len(l.splitter.Rest()) > 0 {
		l.add(l.splitter.Rest(), true)
		l.splitter.Drop()
		l.passed = passed
	}
}

// stream reports the log as progress until grown is closed. It has a goroutine to
// itself, so that a caller who wants every line may be slow.
func (l *testLog) stream(ctx context.Context) {
	for more := true; more; {
		_, more = <-l.grown
		for piece := l.next(); piece != ""; piece = l.next() {
			tools.Report(ctx, tools.Progress{Stage: "log", Note: piece})
		}
		if more {
			time.Sleep(glancePeriod)
		}
	}
}

func (l *testLog) next() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	piece := string(l.backlog[:min(len(l.backlog), logPiece)])
	if end := strings.LastIndexByte(piece, '\n'); end >= 0 {
		piece = piece[:end+1]
	}
	l.backlog = l.backlog[len(piece):]
	return strings.ToValidUTF8(piece, "\ufffd")
}

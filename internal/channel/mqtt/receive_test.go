package mqtt

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestRunningCallsAreBoundedByTheirSize(t *testing.T) {
	running := calls{maxBytes: 100}
	must(t, running.enter(t.Context(), 60))
	expectError(t, running.enter(t.Context(), 41), tools.Busy, "60 bytes")
	running.release(60)
	must(t, running.enter(t.Context(), 100))

	stopped, stop := context.WithCancel(t.Context())
	stop()
	expectError(t, running.enter(stopped, 0), tools.Unavailable, "stopping")
}

func TestAFloodWhoseRepliesCannotLeaveIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBook
		channel, err := configured(Options{Device: "shed", Broker: "pi", Logger: slog.New(slog.NewTextHandler(&log, nil))})
		must(t, err)
		for range maxReplies + 10 {
			channel.receive(t.Context(), inbound{topic: cmdTopic, payload: []byte("hello")})
			synctest.Wait()
		}
		queue := channel.replies.queue
		if len(queue) != maxReplies || strings.Count(log.String(), "\n") != 1 {
			t.Fatalf("%d replies are held, and the log says %s", len(queue), &log)
		}
		if ran, refused := string(queue[backlogReplies-1].payload), string(queue[backlogReplies].payload); strings.Contains(ran, "busy") || !strings.Contains(refused, "busy") {
			t.Errorf("the backlog's limit lies between %s and %s", ran, refused)
		}
	})
}

func TestProgressIsPacedHoweverAToolReports(t *testing.T) {
	for name, test := range map[string]struct {
		stage func(int) string
		want  int
	}{
		"one stage":             {func(int) string { return "write" }, 40},
		"a new stage each time": {func(i int) string { return strings.Repeat("a", i) }, 40 + progressBurst},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			call := &progress{send: func([]byte) { sent++ }}
			for i := range 1000 {
				call.report(tools.Progress{Stage: test.stage(i), Done: i})
				time.Sleep(10 * time.Millisecond)
			}
			call.end()
			time.Sleep(time.Minute)
			if call.report(tools.Progress{Stage: "late"}); sent != test.want {
				t.Errorf("%s: %d reports in ten seconds, want %d", name, sent, test.want)
			}
		})
	}
}

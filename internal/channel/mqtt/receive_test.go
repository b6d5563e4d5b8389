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

func TestAFloodWhoseRepliesCannotLeaveIsBounded(t *testing.T) {
	var log logBook
	channel, err := configured(Options{Device: "shed", Broker: "pi", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	must(t, err)
	ended, end := context.WithCancel(t.Context())
	end()
	acknowledged := 0
	for sent := range maxReplies + 10 {
		if hasRoom := channel.AwaitRoom(ended) == nil; hasRoom != (sent < backlogReplies) {
			t.Fatalf("with %d replies unsent, room is %v", sent, hasRoom)
		}
		channel.receive(inbound{topic: cmdTopic, payload: []byte("{")}, func() { acknowledged++ })
	}
	if held := channel.replies.count(); held != maxReplies || acknowledged != maxReplies+10 || strings.Count(log.String(), "\n") != 1 {
		t.Fatalf("%d replies are held, %d messages acknowledged, and the log says %s", held, acknowledged, &log)
	}
	for channel.replies.count() >= backlogReplies {
		channel.replies.settle(channel.replies.queue[0], true)
	}
	must(t, channel.AwaitRoom(ended))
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

package remote

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/flaky"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestCallsToSeveralDevicesRunSideBySideAndHearNoOthers(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	startShed(t, "shed", broker.URL())
	startShed(t, "barn", broker.URL())
	startShed(t, "mill", broker.URL())
	line := flaky.To(t, broker.Address())
	c, other := dial(t, line.URL()), dial(t, broker.URL())
	var calls sync.WaitGroup
	var reported atomic.Bool
	for i := range 12 {
		calls.Go(func() {
			device, text := []string{"shed", "barn"}[i%2], fmt.Sprint(i)
			ctx := tools.WithProgress(t.Context(), func(p tools.Progress) { reported.CompareAndSwap(false, p.Stage == "working") })
			wantText(t, c.Call(ctx, device, request("pump", work{Text: text})), device+" did "+text)
			wantText(t, other.Call(t.Context(), "mill", request("look", work{Text: text})), "mill did "+text)
		})
	}
	if calls.Wait(); !reported.Load() {
		t.Error("no progress came")
	}
	if sent, received := line.Traffic(); bytes.Contains(received, []byte("mill")) || bytes.Count(sent, []byte("shed/reply/+")) != 1 {
		t.Error("the operator heard another device, or subscribed more than once")
	}
}

func TestALineThatDropsAtAnyPointRunsAChangeOnce(t *testing.T) {
	t.Parallel()
	for lost, mark := range map[string]string{"subscription": "reply/+", "request": `"pump"`, "progress": `"working"`, "reply": "shed did"} {
		for _, signed := range []bool{false, true} {
			t.Run(fmt.Sprint(lost, " signed=", signed), func(t *testing.T) {
				t.Parallel()
				broker, key := mosquitto.Start(t), newKey(t)
				s, line := startShed(t, "shed", broker.URL(), key), flaky.To(t, broker.Address())
				if !signed {
					key = nil
				}
				line.CutWhen(func(sent, received []byte) bool {
					return bytes.Contains(sent, []byte(mark)) || bytes.Contains(received, []byte(mark))
				})
				wantText(t, dial(t, line.URL(), signedBy(key)).Call(t.Context(), "shed", request("pump", work{Text: "it"})), "shed did it")
				s.wantRuns(t, 1)
				sent, _ := line.Traffic()
				if sendings := bytes.Count(sent, []byte(`"pump"`)); sendings != map[bool]int{true: 2, false: 1}[lost == "request"] {
					t.Errorf("the request was sent %d times", sendings)
				}
			})
		}
	}
}

func TestACallOutlivesItsBroker(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	s := startShed(t, "shed", broker.URL())
	reply := begin(t.Context(), dial(t, broker.URL()), request("pump", work{Text: "it", Hold: true}))
	testenv.Eventually(t, "the start", func() bool { return s.runs.Load() == 1 })
	broker.Kill()
	s.release()
	broker.Restart()
	wantText(t, reply(), "shed did it")
	s.wantRuns(t, 1)
}

func TestALargeRequestOnASlowLineIsSentOnce(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	startShed(t, "shed", broker.URL())
	line := flaky.To(t, broker.Address())
	line.SetRate(40_000) // so it takes longer than the timeout
	text := strings.Repeat("x", 80_000)
	wantText(t, dial(t, line.URL(), impatient).Call(t.Context(), "shed", request("pump", work{Text: text})), "shed did "+text[:20])
	if sent, _ := line.Traffic(); bytes.Count(sent, []byte(`"pump"`)) != 1 {
		t.Errorf("%d bytes were sent", len(sent))
	}
}

func TestACommandStaysFreshOnlyWhileItsSenderWaits(t *testing.T) {
	t.Parallel()
	const lease = 1500 * time.Millisecond
	short := func(o *Options, p *pace) { o.Timeout, p.lease = lease+time.Second, lease }
	broker, key := mosquitto.Start(t), newKey(t)
	s := startShed(t, "shed", broker.URL(), key)
	var told atomic.Bool
	ctx := tools.WithProgress(t.Context(), func(p tools.Progress) { told.CompareAndSwap(false, p.Stage == "awaiting approval") })
	unsigned := begin(ctx, dial(t, broker.URL(), short), request("valve", work{Text: "one"}))
	signed := begin(ctx, dial(t, broker.URL(), short, signedBy(key)), request("valve", work{Text: "two"}))
	gone, abandoned := dial(t, broker.URL(), short), request("valve", work{Text: "three"})
	abandoned.ID = "abandoned"
	outcome := mosquitto.ClientFor(t, broker.URL()).Subscribe("edgeclaw/shed/reply/abandoned")
	unheard := begin(ctx, gone, abandoned)
	testenv.Eventually(t, "three questions", func() bool { return s.asked.Load() == 3 })
	gone.Close()
	wantFailure(t, unheard(), NoAnswer, InDoubt)

	time.Sleep(lease + 1200*time.Millisecond) // past the first expiry, and past the timeout
	s.release()
	wantText(t, unsigned(), "shed did one")
	wantText(t, signed(), "shed did two")
	if reply := outcome.Next().Payload; !bytes.Contains(reply, []byte(`"code":"expired"`)) {
		t.Errorf("the abandoned command got %s", reply)
	}
	if s.wantRuns(t, 2); !told.Load() {
		t.Error("the callers were not told why they waited")
	}
}

func TestACallEndsWhenItsKeyIsRevokedMeanwhile(t *testing.T) {
	t.Parallel()
	broker, key := mosquitto.Start(t), newKey(t)
	s, line := startShed(t, "shed", broker.URL(), key), flaky.To(t, broker.Address())
	var noted atomic.Bool
	patient := dial(t, broker.URL(), signedBy(key), func(o *Options, _ *pace) { o.Note = func(string) { noted.Store(true) } })
	waiting := begin(t.Context(), dial(t, line.URL(), signedBy(key), impatient), request("valve", work{}))
	testenv.Eventually(t, "the question", func() bool { return s.asked.Load() == 1 })
	running := begin(t.Context(), patient, request("pump", work{Text: "it", Hold: true}))
	testenv.Eventually(t, "the start", func() bool { return s.runs.Load() == 1 })
	s.ledger.SetTrust(signature.Trust{})

	wantFailure(t, waiting(), NoAnswer, "not one that this device trusts", "on shed")
	if sent, _ := line.Traffic(); bytes.Count(sent, []byte(`"valve"`)) > 2 {
		t.Errorf("the request was sent %d times", bytes.Count(sent, []byte(`"valve"`)))
	}
	testenv.Eventually(t, "a note", noted.Load)
	s.release()
	wantText(t, running(), "shed did it")
}

func TestClocksMayDiffer(t *testing.T) {
	t.Parallel()
	broker, key := mosquitto.Start(t), newKey(t)
	startShed(t, "shed", broker.URL(), key)
	for _, test := range []struct {
		key  *signature.Key
		ours time.Duration // ahead of the device's
	}{{nil, -72 * time.Hour}, {nil, 72 * time.Hour}, {key, -10 * time.Minute}, {key, -30 * time.Second}, {key, 72 * time.Hour}} {
		c := dial(t, broker.URL(), signedBy(test.key))
		c.update("shed", func(d *device) { d.skew = test.ours })
		wantText(t, c.Call(t.Context(), "shed", request("look", work{Text: "it"})), "shed did it")
	}

	// Whoever can forge a refusal must not get a signature that is good next year.
	c := dial(t, broker.URL(), signedBy(key))
	refusal := tools.Failure("a", tools.Errorf(tools.Expired, "").WithDetails(clockNews{Now: time.Now().AddDate(1, 0, 0)}))
	if c.adjustClock("shed", letter{reply: &refusal}) || c.known("shed").skew != 0 || !strings.Contains(refusal.Error.Hint, "clock") {
		t.Errorf("a year's skew was believed: %+v", refusal.Error)
	}
}

func TestGivingUpCancelsAndSaysHowTheCallEnded(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	s, line := startShed(t, "shed", broker.URL()), flaky.To(t, broker.Address())
	interrupt := func(c *Conn, r tools.Request, count *atomic.Int32, before func()) tools.Reply {
		ctx, cancel := context.WithCancel(t.Context())
		earlier, reply := count.Load(), begin(ctx, c, r)
		testenv.Eventually(t, "the call's arrival", func() bool { return count.Load() > earlier })
		before()
		cancel()
		return reply()
	}
	c := dial(t, broker.URL())
	wantFailure(t, interrupt(c, request("valve", work{}), &s.asked, func() {}), tools.Cancelled, "nothing was run")
	wantFailure(t, interrupt(c, request("pump", work{Hold: true}), &s.runs, func() {}), tools.Cancelled, "a part of it may be done")

	held := request("pump", work{Hold: true})
	held.ID = "held"
	cutOff := dial(t, line.URL(), func(_ *Options, p *pace) { p.cancelling = 200 * time.Millisecond })
	wantFailure(t, interrupt(cutOff, held, &s.runs, func() { line.SetDown(true) }), NoAnswer, InDoubt, "held")
	if reply := c.Cancel(t.Context(), "shed", "held"); !strings.Contains(string(reply.Result), `"running"`) {
		t.Errorf("the cancel got %+v", reply)
	}
	wantFailure(t, c.Cancel(t.Context(), "shed", "never"), tools.NotFound)
}

func TestNothingWaitsForADeviceThatIsAway(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t, "queue_qos0_messages true")
	startShed(t, "shed", broker.URL()).stop()
	c := dial(t, broker.URL(), func(_ *Options, p *pace) { p.absent = time.Second })
	unknown := make(chan tools.Reply)
	go func() { unknown <- c.Call(t.Context(), "shad", request("pump", work{})) }()
	wantFailure(t, c.Call(t.Context(), "shed", request("pump", work{})), Offline, "shed is offline", "nothing was sent")
	wantFailure(t, <-unknown, Offline, "no device named shad", "ACL")
	wantFailure(t, c.Call(t.Context(), "shed/#", request("pump", work{})), tools.BadRequest)

	s := startShed(t, "shed", broker.URL())
	wantText(t, dial(t, broker.URL()).Call(t.Context(), "shed", request("pump", work{Text: "this"})), "shed did this")
	s.wantRuns(t, 1)
}

func TestAStaleOfflineStatusDoesNotStopACall(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	startShed(t, "shed", broker.URL())
	mosquitto.ClientFor(t, broker.URL()).With("-r").Publish("edgeclaw/shed/status", []byte(`{"online":false}`))
	wantText(t, dial(t, broker.URL()).Call(t.Context(), "shed", request("pump", work{Text: "it"})), "shed did it")
}

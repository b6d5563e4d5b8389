package watch

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxWaiting = 16
	// A watch is blind after this many failures in a row, and says so no more often
	// than blindPause.
	blindAfter = 3
	blindPause = 10 * time.Minute
	// retryPause follows a source that would not open, or a firing that could not be saved.
	retryPause = 30 * time.Second
)

// watch is a rule at work. One goroutine judges its samples, beside one that polls
// and one for the action in hand.
type watch struct {
	*Options
	*rule
	ledger *ledger
	// token is in the id of all that it sends, by which it knows its own echo.
	token   string
	serial  atomic.Int64
	inbox   chan Sample
	dropped atomic.Int64
	calling atomic.Pointer[call]
	seen    atomic.Pointer[sight]

	// retire ends it once its action has. done is closed after that.
	retire context.CancelFunc
	done   chan struct{}

	// syncs is the share of its news that is worth a sync of its own.
	syncsMu sync.Mutex
	syncs   allowance

	// The rest is the judging goroutine's.
	gauge         gauge
	stopListening func()
	waiting       []*firing // the first is in hand
	firings       allowance
	failures      int
	blindness     error
	sight         sight

	heard, reopen, notBefore, checkpoint, mayReport time.Time
}

// sight is what watch_list shows of the source.
type sight struct {
	value   any
	time    time.Time
	problem error
	state   string
}

func newWatch(options *Options, r *rule, l *ledger) *watch {
	return &watch{
		Options: options, rule: r, ledger: l, token: "watch-" + strings.ToLower(rand.Text()[:12]),
		inbox: make(chan Sample, inboxSize), done: make(chan struct{}),
		syncs: allowance{burst: 5, period: 5 * time.Minute}, firings: allowance{burst: 20, period: time.Second},
	}
}

// open is first called before run, so that nothing is missed from then on.
func (w *watch) open() {
	if w.kind == "poll" || w.stopListening != nil {
		return
	}
	var err error
	if w.stopListening, err = w.listen(); err != nil {
		w.stopListening = nil
		w.receive(Sample{Err: err})
	}
}

func (w *watch) close() {
	if w.stopListening != nil {
		w.stopListening()
		w.stopListening = nil
	}
}

// run judges until ctx ends. An action that has begun goes on for as long as daemon.
func (w *watch) run(ctx, daemon context.Context) {
	var poller sync.WaitGroup
	defer poller.Wait()
	if w.kind == "poll" {
		poller.Go(func() { w.keepPolling(ctx) })
	}
	w.resume()
	patience, finished := w.patience(w.rule), make(chan bool, 1)
	alarm := time.NewTimer(maxTime)
	defer alarm.Stop()
	for ctx.Err() == nil {
		now := time.Now()
		next := clock.Earliest(w.reopenSource(now), w.mindSilence(now, patience), w.reportBlindness(now), w.decide(now), w.saveCooling(now))
		if len(w.waiting) > 0 && w.waiting[0].withdraw == nil {
			w.start(daemon, w.waiting[0], finished)
		}
		if alarm.Stop(); !next.IsZero() {
			alarm.Reset(time.Until(next))
		}
		w.publish(now)
		select {
		case <-ctx.Done():
		case <-alarm.C:
		case sample := <-w.inbox:
			w.judge(time.Now(), sample)
		case saved := <-finished:
			w.finish(saved)
		}
	}
	if len(w.waiting) > 0 && w.waiting[0].withdraw != nil {
		if daemon.Err() == nil {
			w.waiting[0].cancelUnlessBegun()
		}
		<-finished
	}
	if state, _ := w.ledger.read(); state.Cooling > 0 || !w.checkpoint.IsZero() {
		w.ledger.saveLater()
	}
}

func (w *watch) resume() {
	w.ledger.resume(w.rule)
	state, _ := w.ledger.read()
	w.gauge, w.heard = gauge{rule: w.rule, active: state.Active, baseline: state.Baseline}, time.Now()
	if state.Running != "" {
		f := &firing{inherited: state.Running, clears: w.level() && !state.Active}
		f.phase.Store(begun)
		w.waiting = append(w.waiting, f)
	}
}

func (w *watch) judge(now time.Time, sample Sample) {
	t, err := w.understand(sample)
	if w.sight.problem = err; errors.As(err, new(absent)) {
		return
	}
	if err != nil {
		ended := sample.Err != nil && w.kind != "poll"
		if ended {
			w.close()
			w.reopen = now.Add(retryPause)
		}
		w.doubt()
		if w.failures++; ended || w.failures >= blindAfter {
			w.blindness = err
		}
		return
	}
	w.heard, w.failures, w.blindness, w.sight.value, w.sight.time = now, 0, nil, t.value, now
	if state, _ := w.ledger.read(); state.Blind {
		w.reportSight()
	}
	first := w.Changed && w.gauge.baseline == ""
	clears := w.gauge.observe(now, t)
	if first {
		w.ledger.change(func(s *state, _ *time.Time) { s.Baseline = w.gauge.baseline })
		w.ledger.saveLater()
	}
	if clears {
		w.withdrawQuestion()
		w.gauge.active, w.waiting = false, append(w.waiting, &firing{trigger: t, clears: true})
	}
}

// doubt follows a gap in what is known of the source.
func (w *watch) doubt() {
	w.gauge.interrupt()
	w.withdrawQuestion()
}

// withdrawQuestion takes back a call that waits for approval, since its reason has gone.
func (w *watch) withdrawQuestion() {
	if len(w.waiting) > 0 && w.level() && !w.waiting[0].clears {
		w.waiting[0].withdrawIfAsking()
	}
}

// This method and the next three do what is due, and return when they are due
// again, or the zero time.

func (w *watch) reopenSource(now time.Time) time.Time {
	if !w.reopen.IsZero() && !now.Before(w.reopen) {
		w.reopen = time.Time{}
		w.open()
	}
	return w.reopen
}

func (w *watch) mindSilence(now time.Time, patience time.Duration) time.Time {
	if patience == 0 || w.blindness != nil {
		return time.Time{}
	}
	if limit := w.heard.Add(patience); now.Before(limit) {
		return limit
	}
	w.doubt()
	w.blindness = tools.Errorf(tools.Timeout, "its source has given no value for %v", patience).WithHint("check the source, or raise stale_after")
	w.sight.problem = w.blindness
	return time.Time{}
}

// saveCooling notes what is left of a long cool-down a few times, so that power cuts
// cannot keep it from ending.
func (w *watch) saveCooling(now time.Time) time.Time {
	if !w.checkpoint.IsZero() && !now.Before(w.checkpoint) {
		w.checkpoint = time.Time{}
		w.ledger.saveLater()
	}
	if _, cooled := w.ledger.read(); w.checkpoint.IsZero() && cooled.After(now) {
		w.checkpoint = clock.Earliest(cooled, now.Add(max(w.cooldown/8, 10*time.Minute)))
	}
	return w.checkpoint
}

func (w *watch) decide(now time.Time) time.Time {
	// A cool-down starts as the action ends. Without one, what happens meanwhile
	// waits its turn, but a condition that only stays true does not.
	if len(w.waiting) > 0 && (w.cooldown > 0 || !w.gauge.news()) {
		w.gauge.spent = w.gauge.spent || w.cooldown == 0
		return time.Time{}
	}
	_, cooled := w.ledger.read()
	if cooled.Before(w.notBefore) {
		cooled = w.notBefore
	}
	at, ok := w.gauge.due(cooled)
	switch {
	case !ok:
		return time.Time{}
	case now.Before(at):
		return at
	case len(w.waiting) < maxWaiting && w.firings.take(now):
		w.waiting = append(w.waiting, &firing{trigger: w.gauge.fire()})
		return time.Time{}
	}
	// To lose a sample is also what ends a loop through the watch's own messages.
	if !w.gauge.spent && w.dropped.Add(1) == 1 {
		w.Logger.Warn("a watch is triggered too often, and leaves some out; give it a cooldown", "watch", w.Name)
	}
	if w.gauge.spent = true; len(w.waiting) >= maxWaiting {
		return time.Time{}
	}
	return w.firings.next()
}

func (w *watch) finish(saved bool) {
	if w.waiting = w.waiting[1:]; !saved {
		w.notBefore = time.Now().Add(retryPause)
	}
	if len(w.waiting) == 0 { // one that was withdrawn or not saved has not happened
		state, _ := w.ledger.read()
		w.gauge.active, w.gauge.baseline, w.waiting = state.Active, state.Baseline, nil
	}
}

func (w *watch) publish(now time.Time) {
	_, cooled := w.ledger.read()
	switch {
	case len(w.waiting) > 0:
		w.sight.state = "running"
	case w.blindness != nil:
		w.sight.state = "blind"
	case w.gauge.active:
		w.sight.state = "active"
	case w.gauge.met != nil && now.Before(w.gauge.since.Add(w.hold)):
		w.sight.state = "holding"
	case now.Before(cooled):
		w.sight.state = "cooling"
	default:
		w.sight.state = "watching"
	}
	w.seen.Store(new(w.sight))
}

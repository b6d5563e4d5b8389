package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	uno      = "arduino-uno"
	patience = 90 * time.Second
)

// world is devices that keep the contract of the real ones: a ledger of ids, a
// history, and a flash that can be cancelled only until it writes. It runs under synctest.
type world struct {
	t       *testing.T
	shelf   Shelf
	mu      sync.Mutex
	random  *rand.Rand
	devices map[string]*device
	// lossy and leaving are the odds that a message is lost, and that its device goes away.
	lossy, leaving float64
	running        sync.WaitGroup
}

type device struct {
	away, denies bool
	boards       []*board
	ledger       map[string]*command
}

type board struct {
	name, kind, holds string
	// ends is the outcome of a flash that changes it.
	ends            string
	unplugged       bool
	history         []version
	flashes, undoes int
	original        string
}

type command struct {
	cancelled bool
	done      chan struct{}
	reply     tools.Reply
}

func newWorld(t *testing.T, seed uint64, devices int) *world {
	w := &world{t: t, shelf: Shelf(t.TempDir()), random: rand.New(rand.NewPCG(seed, 1)), devices: map[string]*device{}}
	for i := range devices {
		old := fmt.Sprint("old", i)
		w.devices[fmt.Sprint("d", i)] = &device{
			ledger: map[string]*command{}, boards: []*board{{name: "pump", kind: uno, holds: old, original: old, ends: flashed}},
		}
	}
	return w
}

func (w *world) board(device int) *board { return w.devices[fmt.Sprint("d", device)].boards[0] }

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// calm brings every device back, and lets them finish.
func (w *world) calm() {
	w.running.Wait()
	w.lossy, w.leaving = 0, 0
	for _, d := range w.devices {
		d.away = false
	}
}

func (b *board) current() version {
	for _, v := range slices.Backward(b.history) {
		if v.Outcome != rolledBack {
			return v
		}
	}
	return version{}
}

func success(result any) tools.Reply {
	encoded, _ := json.Marshal(result)
	return tools.Reply{OK: true, Result: encoded}
}

func refuse(code tools.Code) tools.Reply { return tools.Failure("", tools.Errorf(code, "%s", code)) }

type arguments struct {
	Board, Label string
	IfVersion    int `json:"if_version"`
	Undo, Limit  int
}

// take is a device's receipt of a request. The caller has the lock.
func (w *world) take(d *device, call tools.Request) *command {
	if known := d.ledger[call.ID]; known != nil {
		return known
	}
	var args arguments
	_ = json.Unmarshal(call.Args, &args)
	c := &command{done: make(chan struct{})}
	i := slices.IndexFunc(d.boards, func(b *board) bool { return b.name == args.Board })
	switch {
	case d.denies:
		c.reply = refuse(tools.Denied)
	case call.Tool == InfoTool:
		info := Info{Version: "1", Groups: []string{"farm"}, Boards: []Board{}}
		for _, b := range d.boards {
			shown := Board{Name: b.name, Kind: b.kind, Present: !b.unplugged, Version: b.current().Version, Outcome: b.current().Outcome}
			if shown.Outcome == flashed {
				shown.Image = b.holds
			}
			info.Boards = append(info.Boards, shown)
		}
		c.reply = success(info)
	case call.Tool == "hardware_flash_history":
		list := append([]version{}, d.boards[i].history...)
		slices.Reverse(list)
		c.reply = success(map[string]any{"versions": list[:min(len(list), args.Limit)]})
	default:
		d.ledger[call.ID] = c
		pace := time.Duration(1+w.random.IntN(3000)) * time.Millisecond
		w.running.Go(func() {
			c.reply = w.write(c, d.boards[i], args, pace)
			close(c.done)
		})
		return c
	}
	close(c.done)
	return c
}

func (w *world) write(c *command, b *board, args arguments, pace time.Duration) tools.Reply {
	time.Sleep(pace)
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.cancelled {
		return refuse(tools.Cancelled)
	}
	if b.current().Version != args.IfVersion+args.Undo {
		return refuse("conflict")
	}
	at := len(b.history)
	b.history = append(b.history, version{Version: at + 1, Outcome: writing, Source: args.Label, Undoes: args.Undo, Unchanged: args.Undo == 0 && b.holds == "new"})
	before := b.holds
	b.holds = "half"
	w.mu.Unlock()
	time.Sleep(pace)
	w.mu.Lock()
	v := &b.history[at]
	switch v.Outcome = flashed; {
	case args.Undo != 0:
		b.holds = b.original
		b.undoes++
	case v.Unchanged:
		b.holds = before
		return success(map[string]any{"outcome": flashed, "version": v.Version})
	default:
		b.flashes++
		v.Outcome, b.holds = b.ends, map[string]string{flashed: "new", unhealthy: "new", rolledBack: before, failed: "half", undoing: "half"}[b.ends]
	}
	report := map[string]any{"outcome": v.Outcome, "version": v.Version, "units_written": 9}
	if v.Outcome != flashed {
		v.Reason = "it is not healthy"
		return tools.Failure("", tools.Errorf("unhealthy", "%s", v.Reason).WithDetails(report))
	}
	return success(report)
}

// laptop is one process's connection and journal. It dies at its lastWrite-th write.
type laptop struct {
	*world
	journalFile
	dead              atomic.Bool
	writes, lastWrite int
	// tear is how much of that write reaches the disk, in halves.
	tear int
}

var errSilent = errors.New("no answer")

func (l *laptop) Write(line []byte) (int, error) {
	if l.writes++; l.writes != l.lastWrite {
		return l.journalFile.Write(line)
	}
	l.dead.Store(true)
	_, _ = l.journalFile.Write(line[:len(line)*l.tear/2])
	return 0, errors.New("killed")
}

func (l *laptop) Sync() error { return nil }

// exchange gives up on a message that is lost, as a real link does only after all its tries.
func (l *laptop) exchange(ctx context.Context, name string, receive func(*device) *command) (tools.Reply, error) {
	d := l.devices[name]
	passes := func() bool {
		if d != nil && l.random.Float64() < l.leaving {
			d.away = true
		}
		return d != nil && !d.away && !l.dead.Load() && l.random.Float64() >= l.lossy
	}
	var c *command
	l.locked(func() {
		if passes() {
			c = receive(d)
		}
	})
	for c != nil && !l.dead.Load() && ctx.Err() == nil {
		select {
		case <-c.done:
			var back bool
			if l.locked(func() { back = passes() }); back {
				return c.reply, nil
			}
			c = nil
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
	if !l.dead.Load() {
		select {
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	return tools.Reply{}, errSilent
}

func (l *laptop) Call(ctx context.Context, name string, call tools.Request) (tools.Reply, error) {
	return l.exchange(ctx, name, func(d *device) *command { return l.take(d, call) })
}

func (l *laptop) Cancel(ctx context.Context, name, id string) (tools.Reply, error) {
	return l.exchange(ctx, name, func(d *device) *command {
		answer := &command{done: make(chan struct{}), reply: refuse(tools.NotFound)}
		close(answer.done)
		if c := d.ledger[id]; c != nil {
			select {
			case <-c.done:
				answer.reply = success(map[string]string{"was": "answered"})
			default:
				c.cancelled, answer.reply = true, success(map[string]string{"was": "running"})
			}
		}
		return answer
	})
}

func (l *laptop) CallGroup(ctx context.Context, _ string, call tools.Request, answered func(string, tools.Reply)) error {
	var calls sync.WaitGroup
	for name := range l.devices {
		calls.Go(func() {
			if reply, err := l.Call(ctx, name, call); err == nil {
				answered(name, reply)
			}
		})
	}
	calls.Wait()
	<-ctx.Done()
	return nil
}

// Statuses all say online, as they do when a broker's node has died.
func (l *laptop) Statuses(context.Context) (map[string]json.RawMessage, error) {
	statuses := map[string]json.RawMessage{}
	for name := range l.devices {
		statuses[name] = json.RawMessage(`{"online":true,"version":"1","groups":["farm"]}`)
	}
	return statuses, nil
}

func newPlan() Plan {
	return Plan{ID: "r", File: "pump.hex", Image: "new", Group: "farm", Kind: uno, Expect: "ready", ExpectSeconds: 10, Canary: 1, Wave: 3, MaxFailures: "0"}
}

func (w *world) begin(plan Plan) {
	devices, err := Survey(w.t.Context(), &laptop{world: w}, Selection{Group: "farm"}, patience)
	testenv.Must(w.t, err)
	rollout, err := w.shelf.Create(plan, []byte("new"), plan.targets(devices))
	testenv.Must(w.t, err)
	testenv.Must(w.t, rollout.Close())
}

type step func(context.Context, *Rollout, Means) error

func resume(ctx context.Context, r *Rollout, m Means) error   { return r.Run(ctx, m, false) }
func carryOn(ctx context.Context, r *Rollout, m Means) error  { return r.Run(ctx, m, true) }
func rollBack(ctx context.Context, r *Rollout, m Means) error { return r.RollBack(ctx, m) }

// do is one process. It returns the report that another would then read, once that
// has been held against the boards.
func (l *laptop) do(ctx context.Context, step step) Report {
	l.t.Helper()
	rollout, err := l.shelf.Open("r")
	testenv.Must(l.t, err)
	l.journalFile, rollout.journal = rollout.journal, l
	stage := func(context.Context, string, string) (map[string]any, error) { return nil, nil }
	if err := step(ctx, rollout, Means{Network: l, Stage: stage, Timeout: patience, Tell: func(string) {}}); err != nil && !l.dead.Load() && ctx.Err() == nil {
		l.t.Fatal(err)
	}
	testenv.Must(l.t, rollout.Close())
	report, err := l.shelf.Report("r")
	testenv.Must(l.t, err)
	l.check(report)
	return report
}

func (w *world) do(step step) Report {
	w.t.Helper()
	return (&laptop{world: w}).do(w.t.Context(), step)
}

// check fails unless the report is true, and stays true whatever is still under way.
func (w *world) check(report Report) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, result := range report.Boards {
		d := w.devices[result.Device]
		for _, b := range d.boards {
			if result.Board != "" && result.Board != b.name {
				continue
			}
			truth := map[State]bool{
				Updated:    b.holds == "new" && b.flashes == 1 && b.ends == flashed,
				RolledBack: b.holds == b.original && b.flashes == 1,
				Skipped:    b.holds == b.original && b.flashes == 0,
				Pending:    b.holds == b.original && b.flashes == 0,
				Failed:     b.ends == unhealthy || b.ends == failed,
				Unknown:    true,
			}
			if !truth[result.State] || b.flashes > 1 || b.undoes > 1 || result.Reason == "" {
				w.t.Fatalf("the report has %+v, and the board is %+v", result, *b)
			}
		}
		for _, c := range d.ledger {
			select {
			case <-c.done:
			default:
				if len(d.boards) == 1 && result.State != Unknown {
					w.t.Fatalf("the report has %+v, and a command is under way", result)
				}
			}
		}
	}
}

func (w *world) want(report Report, phase Phase, states ...State) {
	w.t.Helper()
	var got []State
	for _, result := range report.Boards {
		got = append(got, result.State)
	}
	if report.Phase != phase || !slices.Equal(got, states) {
		w.t.Fatalf("got %s (%s) %+v\nwant %s %v", report.Phase, report.Reason, report.Boards, phase, states)
	}
}

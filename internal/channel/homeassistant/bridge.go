// Package homeassistant shows a device's boards, jobs and health in Home Assistant,
// by MQTT discovery, and takes its switches' commands to the gate.
// docs/home-assistant.md describes it from the outside.
//
// Whatever may have changed only wakes one loop, which works out all the entities
// afresh and publishes what differs from what it last sent.
package homeassistant

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// birthTopic is where Home Assistant says that it has started, whatever its prefix.
const birthTopic = "homeassistant/status"

// Broker is the MQTT channel.
type Broker interface {
	Connected() bool
	OnConnect(func())
	// Publish returns nil only once the broker has the message.
	Publish(ctx context.Context, topic string, payload []byte, retain bool) error
	// Listen subscribes at QoS 0.
	Listen(filter string, receive func(topic string, payload []byte, retained bool)) (stop func(), err error)
}

// Shelf outlives the process. A nil value deletes its key.
type Shelf interface {
	Get(key string) ([]byte, error)
	Commit(changes map[string][]byte) error
}

// Options configure a [Bridge]. All but Boards are required.
type Options struct {
	Enabled bool
	// Prefix is Home Assistant's discovery prefix.
	Prefix string
	// Interval is how often pins are read, and the least time between a sensor's updates.
	Interval time.Duration

	Device, Version string
	Broker          Broker
	Registry        *tools.Registry
	// Shelf keeps the list of what was announced, and nothing else.
	Shelf  Shelf
	Boards []Board
	// Jobs lists the jobs, and LastRun recalls one's latest run from before this process.
	Jobs    func() []string
	LastRun func(ctx context.Context, job string) Run
	// ClockSettled is whether a command's age can be told from when it was sent.
	ClockSettled func() bool
	Logger       *slog.Logger
}

// Bridge is one device in Home Assistant. It is safe for concurrent use, and only
// Run blocks.
type Bridge struct {
	options Options
	boards  []*board
	began   time.Time

	changed chan struct{}
	// announce and relist are set when all must be sent again, and when the jobs may differ.
	announce, relist atomic.Bool

	mu       sync.Mutex
	runs     map[string]Run     // by job
	outcomes map[string]outcome // of the last command, by board
}

// New starts nothing.
func New(options Options) *Bridge {
	b := &Bridge{
		options: options, began: time.Now(), changed: make(chan struct{}, 1),
		runs: map[string]Run{}, outcomes: map[string]outcome{},
	}
	for _, described := range options.Boards {
		b.boards = append(b.boards, &board{Board: described, disturbed: make(chan struct{}, 1), units: map[string]string{}})
	}
	options.Broker.OnConnect(func() {
		b.BoardsChanged()
		b.announceAgain()
	})
	return b
}

// PanelChanged says that a board's panel may differ.
func (b *Bridge) PanelChanged() { signal(b.changed) }

// BoardsChanged says that a board may have come, gone or restarted.
func (b *Bridge) BoardsChanged() {
	for _, board := range b.boards {
		board.located.Store(false)
		signal(board.disturbed)
	}
	signal(b.changed)
}

// JobsChanged says that the list of jobs may differ.
func (b *Bridge) JobsChanged() {
	b.relist.Store(true)
	signal(b.changed)
}

// JobRan takes a job's result.
func (b *Bridge) JobRan(job string, reply tools.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs[job] = Run{Time: time.Now(), Reply: reply}.brief()
	signal(b.changed)
}

func (b *Bridge) announceAgain() {
	b.announce.Store(true)
	signal(b.changed)
}

// Run serves until ctx ends, and then until the running commands have returned.
// Switched off, it returns once it has removed what it once announced.
func (b *Bridge) Run(ctx context.Context) error {
	p := newPublisher(b.options)
	if !b.options.Enabled {
		for len(p.ledger) > 0 && ctx.Err() == nil {
			if next := p.publish(ctx, nil, false); len(p.ledger) > 0 {
				rest(ctx, b.changed, next)
			}
		}
		return nil
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	commands := b.newCommands()
	filters := map[string]func(string, []byte, bool){
		entityTopic(b.options.Device, "+", "set"): commands.receive, birthTopic: b.hearBirth, b.options.Prefix + "/status": b.hearBirth,
	}
	for filter, receive := range filters {
		stop, err := b.options.Broker.Listen(filter, receive)
		if err != nil {
			return err
		}
		defer stop()
	}
	for _, queue := range commands.queues {
		workers.Go(func() { queue.run(ctx) })
	}
	for _, board := range b.boards {
		workers.Go(func() { b.poll(ctx, board) })
	}
	b.show(ctx, p)
	return nil
}

// hearBirth passes over a retained one: it comes as we connect, which announces anyway.
func (b *Bridge) hearBirth(_ string, payload []byte, retained bool) {
	if !retained && strings.EqualFold(strings.TrimSpace(string(payload)), "online") {
		b.announceAgain()
	}
}

// show keeps Home Assistant up to date. With no broker it sleeps until there is one.
func (b *Bridge) show(ctx context.Context, p *publisher) {
	var health health
	var jobs []string
	for b.relist.Store(true); ctx.Err() == nil; {
		var next time.Time
		if b.options.Broker.Connected() {
			if b.relist.Swap(false) {
				jobs = b.listJobs(ctx)
			}
			next = health.refresh(ctx, b.options.Registry, b.options.Interval)
			host := b.hostDevice(health.Model)
			entities := append(health.entities(host), b.jobEntities(host, jobs)...)
			for _, board := range b.boards {
				panel := board.Panel()
				entities, next = append(entities, b.boardEntities(board, panel)...), clock.Earliest(next, panel.Due)
			}
			next = clock.Earliest(next, p.publish(ctx, entities, b.announce.Swap(false)))
		}
		rest(ctx, b.changed, next)
	}
}

func (b *Bridge) listJobs(ctx context.Context) []string {
	jobs, recalled := b.options.Jobs(), map[string]Run{}
	for _, job := range jobs {
		run, known := b.lastRun(job)
		if !known {
			run = b.options.LastRun(ctx, job).brief()
		}
		recalled[job] = run
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.runs, func(job string, _ Run) bool { _, listed := recalled[job]; return !listed })
	maps.Copy(recalled, b.runs) // one may have run meanwhile
	b.runs = recalled
	return jobs
}

func (b *Bridge) lastRun(job string) (run Run, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	run, known = b.runs[job]
	return run, known
}

// breath is the least time between two rounds of a loop, however much happens.
const breath = 400 * time.Millisecond

// rest waits for wake, or until next unless that is zero.
func rest(ctx context.Context, wake <-chan struct{}, next time.Time) (woken bool) {
	began := time.Now()
	var due <-chan time.Time
	if !next.IsZero() {
		due = time.After(time.Until(next))
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-wake:
		woken = true
	}
	_ = clock.Sleep(ctx, breath-time.Since(began)) // the caller looks at ctx
	return woken
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// State is what a rollout knows of a board.
type State string

// The last two need a person's attention.
const (
	Updated    State = "updated"     // it holds the new image, and passed its check
	RolledBack State = "rolled_back" // it holds again what it held before
	Skipped    State = "skipped"     // there is nothing for the rollout to do
	Pending    State = "pending"     // nothing was written to it yet
	Failed     State = "failed"      // it holds no program that is known to work
	Unknown    State = "unknown"     // a command was sent, and its end is not known
)

// States lists them in the order of a report.
func States() []State { return []State{Updated, RolledBack, Skipped, Pending, Failed, Unknown} }

// Phase is how far a rollout has come.
type Phase string

// A rollout that is Incomplete or RollingBack has work for a resume.
const (
	Planned     Phase = "planned"
	Running     Phase = "running"
	Halted      Phase = "halted"
	Incomplete  Phase = "incomplete"
	Done        Phase = "done"
	RollingBack Phase = "rolling_back"
	Reverted    Phase = "rolled_back"
)

// Backwards reports whether the rollout has been turned back.
func (p Phase) Backwards() bool { return p == RollingBack || p == Reverted }

const (
	// Waiting is the reason of a pending board that nothing stands in the way of.
	Waiting     = "its turn has not come"
	alreadyHeld = "it already held this image"
)

// Result is a board in a report. Board is empty for a device whose boards are not
// known, or that has none to flash.
type Result struct {
	Device string `json:"device"`
	Board  string `json:"board"`
	State  State  `json:"state"`
	Reason string `json:"reason"`
}

// Entry is a board in the journal.
type Entry struct {
	Result
	// Seen is the version that it had when its device was last asked.
	Seen int `json:"seen,omitempty"`
	// Command is the id of a command that may yet have an effect.
	Command string `json:"command,omitempty"`
	// Version is this rollout's flash in the device's history.
	Version int `json:"version,omitempty"`
	// Proven is a board that was seen to take the image, and so counts as a canary.
	Proven bool `json:"proven,omitempty"`
	// Fault counts towards a halt.
	Fault bool `json:"fault,omitempty"`
}

type key struct{ device, board string }

func (r Result) key() key { return key{r.Device, r.Board} }

func (e Entry) as(state State, reason string) Entry {
	e.State, e.Reason, e.Fault = state, clip(reason), false
	return e
}

func (e Entry) faulted(state State, reason string) Entry {
	e = e.as(state, reason)
	e.Fault = true
	return e
}

// overtaken is a board with a program that came after the rollout began, and so stays.
func (e Entry) overtaken(version int) Entry {
	return e.as(Skipped, fmt.Sprintf("someone else has flashed it since, as version %d", version))
}

// change is one line of the journal.
type change struct {
	Phase  Phase  `json:"phase,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Accept is a person's word to go on despite the failures so far.
	Accept  bool    `json:"accept,omitempty"`
	Entries []Entry `json:"boards,omitempty"`
}

// progress is the sum of a journal's changes.
type progress struct {
	phase   Phase
	reason  string
	entries map[key]Entry
	// faults leaves out those that were accepted.
	faults, proven map[key]bool
}

func newProgress() progress {
	return progress{entries: map[key]Entry{}, faults: map[key]bool{}, proven: map[key]bool{}}
}

func (p *progress) apply(c change) {
	if c.Phase != "" {
		p.phase, p.reason = c.Phase, c.Reason
	}
	if c.Accept {
		clear(p.faults)
	}
	for _, entry := range c.Entries {
		k, old := entry.key(), p.entries[entry.key()]
		delete(p.entries, key{device: entry.Device}) // its boards are known now
		p.entries[k] = entry
		if !entry.Fault {
			delete(p.faults, k)
		} else if !old.Fault || old.State != entry.State {
			p.faults[k] = true
		}
		if entry.Proven {
			p.proven[k] = true
		}
	}
}

// where returns the entries that are wanted, by device and board.
func (p *progress) where(wanted func(Entry) bool) []Entry {
	entries := slices.DeleteFunc(slices.Collect(maps.Values(p.entries)), func(e Entry) bool { return !wanted(e) })
	sorting.Sort(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Board, b.Board)) })
	return entries
}

// Report is a rollout as it stands.
type Report struct {
	Plan
	Phase  Phase         `json:"phase"`
	Reason string        `json:"reason,omitempty"`
	Counts map[State]int `json:"counts"`
	Boards []Result      `json:"boards,omitempty"`
}

// Preview is the report of a rollout that has not begun.
func Preview(plan Plan, entries []Entry) Report {
	p := newProgress()
	p.apply(change{Phase: Planned, Entries: entries})
	return p.report(plan)
}

func (p *progress) report(plan Plan) Report {
	report := Report{Plan: plan, Phase: p.phase, Reason: p.reason, Counts: map[State]int{}}
	for _, state := range States() {
		report.Counts[state] = 0
	}
	for _, entry := range p.where(func(Entry) bool { return true }) {
		report.Counts[entry.State]++
		report.Boards = append(report.Boards, entry.Result)
	}
	return report
}

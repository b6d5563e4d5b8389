package shell

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxRunning = 10
	// maxEnded is how many ended processes a new one leaves for a last poll.
	maxEnded = 10
)

// Processes keeps the programs that process_start has started. Tools that are made anew
// with the same Processes, as for a changed config, take them over. The zero value works.
type Processes struct {
	// Gate is the registry that has the tools. Through it a process's maker is judged
	// afresh, and whoever could have started a process may use it. With none, only
	// its maker and the host's user may.
	Gate *tools.Registry
	// Brief, unless nil, reports that this program ends with the request in hand. Only
	// a model or an MCP client, which makes many calls meanwhile, may then start a process.
	Brief func() bool

	mu     sync.Mutex
	all    []*process // the oldest first
	closed bool
}

// Close ends every process, waits until they are gone, and lets no more start.
func (ps *Processes) Close() {
	ps.mu.Lock()
	ps.closed = true
	ps.mu.Unlock()
	all := ps.snapshot()
	for _, p := range all {
		p.stop(nil)
	}
	for _, p := range all {
		<-p.done
	}
}

func (ps *Processes) brief() bool { return ps.Brief != nil && ps.Brief() }

func (ps *Processes) snapshot() []*process {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.Clone(ps.all)
}

// add gives a process its id and a place, and returns the context that it must run in.
func (ps *Processes) add(args startArguments, maker tools.Principal) (context.Context, *process, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ended := slices.DeleteFunc(slices.Clone(ps.all), (*process).alive)
	if ps.closed {
		return nil, nil, tools.Errorf(tools.Unavailable, "edgeclaw is stopping").WithHint("try again when it is back")
	}
	if len(ps.all)-len(ended) >= maxRunning {
		return nil, nil, tools.Errorf(tools.Busy, "%d processes are running, which is the limit", maxRunning).
			WithHint("end one with process_kill; process_list shows them")
	}
	ended = ended[:max(0, len(ended)-maxEnded)]
	ctx, stop := context.WithCancelCause(context.Background())
	p := newProcess(args, maker, stop)
	// By chance and not by count, so that an id from before a restart names nothing.
	for p.id == "" || slices.ContainsFunc(ps.all, func(other *process) bool { return other.id == p.id }) {
		p.id = fmt.Sprintf("p%06x", rand.N(1<<24))
	}
	ps.all = append(slices.DeleteFunc(ps.all, func(old *process) bool { return slices.Contains(ended, old) }), p)
	return ctx, p, nil
}

func (ps *Processes) forget(p *process) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.all = slices.DeleteFunc(ps.all, func(other *process) bool { return other == p })
}

func (ps *Processes) find(id string) (*process, error) {
	for _, p := range ps.snapshot() {
		if p.id == id {
			return p, nil
		}
	}
	err := tools.Errorf(tools.NotFound, "there is no process %s", names.Quote(id))
	if ps.brief() {
		return nil, err.WithHint("with no daemon a process ends with the command that started it; `edgeclaw run` keeps them")
	}
	return nil, err.WithHint("process_list shows them; none outlives edgeclaw")
}

// reach finds a process for someone who would read or end it.
func (ps *Processes) reach(who tools.Principal, id string) (*process, error) {
	p, err := ps.find(id)
	if err == nil && !ps.mayReach(who, p) {
		return nil, tools.Errorf(tools.Denied, "process %s was started by a caller with other rights", id).
			WithHint("use one of your own; another's needs the right to start it without asking")
	}
	return p, err
}

// mayReach lets a maker who has lost the right to start a process still end it.
func (ps *Processes) mayReach(who tools.Principal, p *process) bool {
	hostsUser := who.Origin.Local() && who == tools.Principal{Origin: who.Origin, Key: who.Key}
	if hostsUser || p.maker.And(who) == p.maker {
		return true
	}
	if ps.Gate == nil {
		return false
	}
	_, asks, err := ps.Gate.Preview(who, p.request())
	return err == nil && !asks
}

// reachToFeed is reach for someone whose input the process would act on, with only the
// rights that they and its maker both have now.
func (ps *Processes) reachToFeed(who tools.Principal, id string) (*process, error) {
	p, err := ps.reach(who, id)
	if err != nil || ps.Gate == nil {
		return p, err
	}
	if err := ps.Gate.Check(p.maker.And(who), p.request()); err != nil {
		return nil, fmt.Errorf("process %s takes no input, since it could not be started now: %w", id, err)
	}
	return p, nil
}

// request is the call that started the process.
func (p *process) request() tools.Request {
	args, _ := json.Marshal(p.args) // it holds only text and a bool
	return tools.Request{Tool: "process_start", Args: args}
}

package watch

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/events"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	inboxSize = 64
	// pollPatience ends a poll that waits behind a flash, so that no hold spans it.
	pollPatience = 30 * time.Second
	// maxGenerations is how often in a row a watch's own events can fire it.
	maxGenerations = 4
)

// receive never blocks. When the inbox is full its oldest sample goes, since the
// newest is how things stand.
func (w *watch) receive(sample Sample) {
	for {
		select {
		case w.inbox <- sample:
			return
		default:
		}
		select {
		case <-w.inbox:
			w.dropped.Add(1)
		default:
		}
	}
}

// listen starts any source but a poll.
func (w *watch) listen() (stop func(), err error) {
	if w.kind == "event" {
		return w.Events.Subscribe(w.hearEvent), nil
	}
	feed, err := w.feed(w.rule)
	if err != nil {
		return nil, err
	}
	return feed.Open(func(sample Sample) {
		switch {
		case w.line != nil && !w.line.Match(sample.Data):
			return
		case w.kind != "topic":
		// An empty retained message only wipes the broker's copy. Each of our own holds the token.
		case sample.Old && (!w.Retained || len(sample.Data) == 0), bytes.Contains(sample.Data, []byte(w.token)):
			return
		default:
			sample.by, sample.Data = &tools.Principal{Origin: tools.MQTT}, bytes.Clone(sample.Data[:min(len(sample.Data), maxData+1)])
		}
		w.receive(sample)
	})
}

func (w *watch) hearEvent(event events.Event) {
	matched, _ := path.Match(strings.ToLower(w.Event), strings.ToLower(event.Name))
	if !matched || bytes.Contains(event.Details, []byte(w.token)) {
		return
	}
	sample := Sample{Source: event.Name, Data: event.Details, by: event.By}
	// Nothing says which call published an event, but ours was running, as that origin.
	if running := w.calling.Load(); running != nil && event.By != nil && event.By.Origin == running.who.Origin {
		sample.generation = running.generation + 1
	}
	if sample.generation >= maxGenerations {
		w.dropped.Add(1)
		return
	}
	w.receive(sample)
}

// keepPolling waits out a slow call, and makes up for no tick that it missed.
func (w *watch) keepPolling(ctx context.Context) {
	ticker := time.NewTicker(w.every)
	defer ticker.Stop()
	request := w.Poll.request()
	ctx = tools.WithApprover(ctx, func(context.Context, tools.Action) (bool, error) { return false, sourceAsks(request.Tool) })
	for {
		sample := w.poll(ctx, request)
		if ctx.Err() != nil {
			return
		}
		w.receive(sample)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (w *watch) poll(ctx context.Context, request tools.Request) Sample {
	ctx, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	reply := w.Registry.CallWith(ctx, w.maker, request, tools.Terms{BeforeRun: func(changes bool) error {
		if changes {
			return pollChanges(request.Tool)
		}
		return nil
	}})
	if !reply.OK {
		return Sample{Err: reply.Error}
	}
	return Sample{Source: request.Tool, Data: reply.Result}
}

func (p *Poll) request() tools.Request { return tools.Request{Tool: p.Tool, Args: jsontext.Of(p.Args)} }

// A Feed is a source outside this package: a board, a pin or the broker.
type Feed struct {
	// Read is the call that shows the same, which the watch's maker must be allowed.
	// It is empty for a topic.
	Read tools.Request
	// StaleAfter is the default for the watch's own.
	StaleAfter time.Duration
	// Open gives receive each sample, until stop. For a console that is every line.
	Open func(receive func(Sample)) (stop func(), err error)
}

func (o *Options) feed(r *rule) (Feed, error) {
	switch r.kind {
	case "poll":
		return Feed{Read: r.Poll.request()}, nil
	case "event":
		return Feed{Read: tools.Request{Tool: "event_list"}}, nil
	}
	return o.Feed(r.Source, r.debounce)
}

// patience is how long the source may be silent, or 0 for as long as it likes.
func (o *Options) patience(r *rule) time.Duration {
	feed, _ := o.feed(r)
	return cmp.Or(r.staleAfter, feed.StaleAfter)
}

package homeassistant

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

const (
	ledgerKey = "announced"
	// window is how many messages may await the broker's answer, for a slow link's sake.
	window     = 8
	retryAfter = 30 * time.Second
	heartbeat  = 15 * time.Minute
)

// publisher sends what differs from what it has sent.
//
// States are not retained, or a broker with persistence would write each to its disk,
// which may be our SD card. Home Assistant subscribes some time after it reads a
// config, so they are repeated instead.
type publisher struct {
	Options
	// ledger has the config topics that the broker may hold, and stored what the shelf has.
	ledger map[string]bool
	stored []string
	sent   map[string]*sent // by config topic
}

type sent struct {
	description description
	state       []byte
	available   bool
	// changedAt is when the state was last sent for having changed, and repeatAt is when it
	// is due even if it has not, which it has been repeats times.
	changedAt, repeatAt time.Time
	repeats             int
}

type message struct {
	topic   string
	payload []byte
	retain  bool
	// done is called once the broker has it.
	done func()
}

func newPublisher(options Options) *publisher {
	p := &publisher{Options: options, ledger: map[string]bool{}, sent: map[string]*sent{}}
	text, err := p.Shelf.Get(ledgerKey)
	if err == nil && text != nil {
		err = json.Unmarshal(text, &p.stored)
	}
	if err != nil {
		p.Logger.Warn("cannot tell what Home Assistant was shown before, so it may keep entities that are gone", "cause", err)
	}
	for _, topic := range p.stored {
		p.ledger[topic] = true
	}
	return p
}

// publish returns when it has more to do even if nothing changes, or zero.
func (p *publisher) publish(ctx context.Context, entities []entity, afresh bool) (next time.Time) {
	if afresh {
		clear(p.sent)
	}
	if !p.Broker.Connected() {
		return time.Time{}
	}
	removals, configs := p.announcements(entities)
	p.store() // first, so that a power cut leaves nothing that is not listed
	// An entity of a new kind must not meet its old self.
	ok := p.send(ctx, removals) && p.send(ctx, configs)
	if p.store(); ok {
		ok = p.send(ctx, p.states(entities, &next))
	}
	if !ok {
		return time.Now().Add(retryAfter)
	}
	return next
}

func (p *publisher) announcements(entities []entity) (removals, configs []message) {
	gone := maps.Clone(p.ledger)
	for _, e := range entities {
		topic := e.configTopic(p.Prefix, p.Device)
		delete(gone, topic)
		if last := p.sent[topic]; !e.unready && (last == nil || last.description != e.description) {
			p.ledger[topic] = true
			configs = append(configs, message{topic, e.config(p.Device, p.Version), true, func() { p.sent[topic] = &sent{description: e.description} }})
		}
	}
	for topic := range gone {
		removals = append(removals, message{topic, nil, true, func() {
			delete(p.ledger, topic)
			delete(p.sent, topic)
		}})
	}
	return removals, configs
}

// states moves next up to when the first that it holds back, or repeats, is due.
func (p *publisher) states(entities []entity, next *time.Time) (messages []message) {
	now := time.Now()
	for _, e := range entities {
		last := p.sent[e.configTopic(p.Prefix, p.Device)]
		if last == nil || e.fromStatus {
			continue
		}
		payload, due := jsontext.Of(e.state), last.repeatAt
		changed := !bytes.Equal(payload, last.state)
		switch {
		case due.IsZero(), changed && (e.prompt || e.state.Available != last.available):
			due = now
		case changed:
			due = clock.Earliest(due, last.changedAt.Add(p.Interval))
		}
		if due.After(now) {
			*next = clock.Earliest(*next, due)
			continue
		}
		after := *last
		after.state, after.available = payload, e.state.Available
		if changed {
			after.changedAt = now
		}
		if !last.repeatAt.After(now) {
			after.repeatAt = now.Add([]time.Duration{2 * time.Second, 6 * time.Second, 30 * time.Second, heartbeat}[min(last.repeats, 3)])
			after.repeats++
		}
		*next = clock.Earliest(*next, after.repeatAt)
		messages = append(messages, message{entityTopic(p.Device, e.object, "state"), payload, false, func() { *last = after }})
	}
	return messages
}

// send stops at the first failure, which the MQTT channel has logged if it matters.
func (p *publisher) send(ctx context.Context, messages []message) (ok bool) {
	var senders sync.WaitGroup
	var failed atomic.Bool
	places, arrived := make(chan struct{}, window), make([]bool, len(messages))
	for i, m := range messages {
		if places <- struct{}{}; failed.Load() {
			break
		}
		senders.Go(func() {
			if arrived[i] = p.Broker.Publish(ctx, m.topic, m.payload, m.retain) == nil; !arrived[i] {
				failed.Store(true)
			}
			<-places
		})
	}
	senders.Wait()
	for i, m := range messages {
		if arrived[i] {
			m.done()
		}
	}
	return !failed.Load()
}

// store writes only when entities have come or gone. After a failure, as on a full
// disk, it is tried again at the next round.
func (p *publisher) store() {
	topics := slices.Sorted(maps.Keys(p.ledger))
	if slices.Equal(topics, p.stored) {
		return
	}
	var text []byte
	if len(topics) > 0 {
		text = jsontext.Of(topics)
	}
	if p.Shelf.Commit(map[string][]byte{ledgerKey: text}) == nil {
		p.stored = topics
	}
}

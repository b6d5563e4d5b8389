package mqtt

import (
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Message is what a listener hears. Listeners share the payload, and must not change it.
type Message struct {
	Topic    string
	Payload  []byte
	Retained bool // the broker had kept it from before
}

// Listen has receive called with each message that matches filter, one at a
// time and in order; it must not block. The subscription is at QoS 0, so nothing
// piles up while the device is off. It is renewed at each connection, when
// retained messages come again. A message over MaxMessage is left out.
func (c *Channel) Listen(filter string, receive func(Message)) (stop func(), err error) {
	if err := CheckFilter(filter); err != nil {
		return nil, err
	}
	if c.options.SendOnly {
		return nil, tools.Errorf(tools.Unavailable, "only the daemon listens to MQTT").WithHint("start it with `edgeclaw run`")
	}
	return c.listeners.add(&listener{filter: filter, receive: receive}), nil
}

// OnConnect has greet called at each later connection, once messages can
// be sent, in a goroutine of its own. It may publish, and must then return.
func (c *Channel) OnConnect(greet func()) {
	c.listeners.mu.Lock()
	defer c.listeners.mu.Unlock()
	c.listeners.greeters = append(c.listeners.greeters, greet)
}

type listener struct {
	filter  string
	receive func(Message)
	askedOn *link // the connection on which it was subscribed
}

type listeners struct {
	changed chan struct{}

	mu         sync.Mutex
	all        []*listener // replaced, never changed in place
	held       []string    // the filters that the broker's session may have
	remembered []string    // what Options.Remember last got
	greeters   []func()
}

func (s *listeners) add(added *listener) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(slices.Clip(s.all), added)
	signal(s.changed)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.all = slices.DeleteFunc(slices.Clone(s.all), func(other *listener) bool { return other == added })
		signal(s.changed)
	}
}

func (s *listeners) hear(m Message) {
	s.mu.Lock()
	all := s.all
	s.mu.Unlock()
	for _, listener := range all {
		if matches(listener.filter, m.Topic) {
			listener.receive(m)
		}
	}
}

func (s *listeners) greet(greeting *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, greet := range s.greeters {
		greeting.Go(greet)
	}
}

// plan says what l must subscribe to and what it must drop. It leaves the cmd
// topics alone: subscribing again would lower their QoS.
func (s *listeners) plan(l *link, commands []string) (fresh, stale []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var wanted []string
	for _, listener := range s.all {
		if !slices.Contains(commands, listener.filter) {
			wanted = append(wanted, listener.filter)
			if listener.askedOn != l {
				listener.askedOn, fresh = l, append(fresh, listener.filter)
			}
		}
	}
	stale = without(s.held, slices.Concat(wanted, commands))
	s.held = distinct(slices.Concat(s.held, wanted, commands[1:]))
	return distinct(fresh), stale
}

// found notes a subscription that the session has had since an earlier start.
func (s *listeners) found(filter string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.held, filter) {
		s.held = append(slices.Clip(s.held), filter)
		signal(s.changed)
	}
}

// overlapping counts the further subscriptions by which a command can come.
func (s *listeners) overlapping(topic string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, filter := range s.held {
		if filter != topic && matches(filter, topic) {
			count++
		}
	}
	return count
}

func (s *listeners) remember(save func([]string)) {
	s.mu.Lock()
	held, changed := s.held, !slices.Equal(s.held, s.remembered)
	s.remembered = held
	s.mu.Unlock()
	if changed && save != nil {
		save(held)
	}
}

func (s *listeners) dropped(filters []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = without(s.held, filters)
}

// renewListeners brings the broker's subscriptions into line with the listeners.
func (c *Channel) renewListeners(l *link) error {
	fresh, stale := c.listeners.plan(l, c.commands)
	if err := l.unsubscribe(stale); err != nil {
		return err
	}
	c.listeners.dropped(stale)
	c.listeners.remember(c.options.Remember)
	refused, err := l.subscribe(fresh, 0)
	for _, filter := range refused {
		warn(c.options.Logger, "not listening to an MQTT topic", refusedSubscription(filter))
	}
	return err
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(unwanted, item) })
}

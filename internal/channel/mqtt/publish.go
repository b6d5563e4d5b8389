package mqtt

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxDelivery = 1 << 20

// Topic is edgeclaw/<device>/<rest>.
func (c *Channel) Topic(rest string) string { return "edgeclaw/" + c.options.Device + "/" + rest }

// Publish sends to a whole topic at QoS 1, and returns nil only once the broker
// has acknowledged it. It keeps nothing for later: while offline it fails at
// once. After any other failure the message may still have arrived.
func (c *Channel) Publish(ctx context.Context, topic string, payload []byte, retain bool) error {
	if err := checkTopic(topic); err != nil {
		return err
	}
	if len(payload) > maxDelivery {
		return tools.Errorf(tools.TooLarge, "the message has %d bytes, and the limit is %d", len(payload), maxDelivery).
			WithHint("send it in parts")
	}
	const hint = "edgeclaw keeps trying to connect, and its log says what is in the way"
	link := c.link.Load()
	if link == nil {
		return tools.Errorf(tools.Unavailable, "not connected to the broker at %s", c.endpoint).WithHint(hint)
	}
	// The link can hold the payload after a cancelled caller has left.
	err := link.publish(ctx, publication{topic: topic, payload: bytes.Clone(payload), retain: retain})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("waiting for the broker at %s: %w", c.endpoint, ctx.Err())
	}
	return tools.Errorf(tools.Unavailable, "the broker at %s did not acknowledge the message: %v", c.endpoint, err).WithHint(hint)
}

// Post sends to a whole topic at QoS 0, and never blocks. The message is dropped
// while the channel is offline or the line is behind, or if Publish would refuse it.
func (c *Channel) Post(topic string, payload []byte, retain bool) {
	if link := c.link.Load(); link != nil && len(payload) <= maxDelivery && checkTopic(topic) == nil {
		link.post(publication{topic: topic, payload: bytes.Clone(payload), retain: retain})
	}
}

// Deliver is [Channel.Publish] for out/<recipient>.
func (c *Channel) Deliver(ctx context.Context, recipient string, payload []byte) error {
	return c.deliver(ctx, "out/", recipient, payload)
}

// Event is [Channel.Publish] for event/<name>. A large event that has ended the
// connection several times goes without its details.
func (c *Channel) Event(ctx context.Context, name string, payload []byte) error {
	return c.deliverWarily(ctx, "event/", name, payload, func() []byte { return withoutDetails(payload) })
}

func withoutDetails(event []byte) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(event, &fields) != nil || fields == nil {
		return event
	}
	fields["details"] = json.RawMessage(`{"clipped":true}`)
	short, _ := jsontext.Encode(fields) // it has just come from JSON
	return short
}

// Reply is [Channel.Publish] for reply/<id>. A large reply that has ended the
// connection several times gives way to an error that says so.
func (c *Channel) Reply(ctx context.Context, id string, payload []byte) error {
	return c.deliverWarily(ctx, "reply/", topicLevel(id), payload, func() []byte { return unsendable(id, payload) })
}

// deliverWarily keeps a message that is over the broker's limit from ending every connection.
func (c *Channel) deliverWarily(ctx context.Context, kind, name string, payload []byte, standIn func() []byte) error {
	if len(payload) <= smallReply || !c.Connected() {
		return c.deliver(ctx, kind, name, payload)
	}
	failures := c.suspects.count(kind+name, 0)
	if failures > 0 { // it goes alone, so that the blame for another failure is its own
		select {
		case c.suspects.alone <- struct{}{}:
			defer func() { <-c.suspects.alone }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if failures >= triesWhole {
		payload = standIn()
	}
	wasConnected := c.Connected()
	err := c.deliver(ctx, kind, name, payload)
	if err == nil {
		c.suspects.count(kind+name, -failures)
	} else if wasConnected && ctx.Err() == nil {
		c.suspects.count(kind+name, 1)
	}
	return err
}

// suspects counts, by topic, the connections lost under large messages.
type suspects struct {
	alone chan struct{}

	mu       sync.Mutex
	failures map[string]int
}

func (s *suspects) count(topic string, more int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.failures) > maxReplies { // their sender has given up on most
		clear(s.failures)
	}
	if s.failures[topic] += more; s.failures[topic] <= 0 {
		delete(s.failures, topic)
	}
	return s.failures[topic]
}

func (c *Channel) deliver(ctx context.Context, kind, name string, payload []byte) error {
	if err := names.CheckID(name); err != nil {
		return tools.Errorf(tools.InvalidArgs, "%v", err).WithHint("it becomes the last level of %s<name>", c.Topic(kind))
	}
	return c.Publish(ctx, c.Topic(kind+name), payload, false)
}

package mqtt

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

const maxCalls = 64

// receive starts a call or refuses it, and waits for nothing: while it runs,
// no other message is read.
func (c *Channel) receive(ctx context.Context, m inbound) {
	if c.options.SendOnly {
		return
	}
	if m.oversized == 0 {
		c.listeners.hear(Message{Topic: m.topic, Payload: m.payload, Retained: m.retained})
	}
	switch {
	case !slices.Contains(c.commands, m.topic):
	case len(m.payload) == 0 && m.oversized == 0: // someone has cleared a retained message
	case m.retained:
		c.options.Logger.Warn("a retained MQTT command was not run", "topic", m.topic,
			"cause", "it would run again at every connection",
			"fix", fmt.Sprintf("send commands without the retain flag, and clear this one: mosquitto_pub -t %s -r -n", m.topic))
	case m.oversized > 0:
		c.replies.refuse(m.id, tools.Errorf(tools.TooLarge, "the message has %d bytes, and the limit is %d", m.oversized, c.options.MaxMessage).
			WithHint("send less, or raise max_message under [mqtt] in config.toml"))
	default:
		request, err := parseRequest(m.payload)
		if err == nil {
			err = c.begin(ctx, request, len(m.payload))
		}
		if err != nil {
			c.replies.refuse(request.ID, err)
		}
	}
}

func (c *Channel) begin(ctx context.Context, request tools.Request, size int) error {
	if c.replies.backedUp() {
		return busy("earlier replies are still waiting to be sent")
	}
	if err := c.calls.enter(ctx, size); err != nil {
		return err
	}
	go func() {
		defer c.calls.running.Done()
		progress := &progress{id: request.ID, send: func(payload []byte) {
			if link := c.link.Load(); link != nil {
				link.post(publication{topic: c.Topic("progress/" + topicLevel(request.ID)), payload: payload})
			}
		}}
		reply := c.options.Call(tools.WithProgress(ctx, progress.report), tools.Principal{Origin: tools.MQTT}, request)
		progress.end()
		// Whoever has the reply must find the place free.
		c.calls.release(size)
		reply.ID = request.ID
		c.replies.add(reply)
	}()
	return nil
}

// calls bounds the running calls, by number and by the size of their requests.
type calls struct {
	maxBytes int
	running  sync.WaitGroup // until their replies are queued

	mu           sync.Mutex
	count, bytes int
}

func (c *calls) enter(ctx context.Context, size int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return tools.Errorf(tools.Unavailable, "edgeclaw is stopping").
			WithHint("nothing was run; send it again when the status is online")
	case c.count == maxCalls:
		return busy(fmt.Sprintf("%d calls are running", c.count))
	case c.bytes+size > c.maxBytes:
		return busy(fmt.Sprintf("the running calls hold %d bytes of the %d allowed", c.bytes, c.maxBytes))
	}
	c.count, c.bytes = c.count+1, c.bytes+size
	c.running.Add(1)
	return nil
}

func (c *calls) release(size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.count, c.bytes = c.count-1, c.bytes-size
}

// finish waits for the calls, once the context given to enter has ended.
func (c *calls) finish() {
	c.mu.Lock()
	c.maxBytes = 0 // and with the lock, any call that was entering has entered
	c.mu.Unlock()
	c.running.Wait()
}

func busy(why string) error {
	return tools.Errorf(tools.Busy, "%s", why).WithHint("nothing was run; send it again in a while")
}

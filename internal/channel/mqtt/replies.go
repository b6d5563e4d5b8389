package mqtt

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// With this much unsent no read starts, so a read's reply has room.
	backlogReplies, backlogBytes = 1024, 4 << 20
	// Only a flood of repeats or refusals gets this far, and the rest are dropped.
	maxReplies, maxReplyBytes = 4 * backlogReplies, 8 * backlogBytes
	// A broker hangs up on a message that is over its size limit or, with some,
	// against its ACL. Such a reply must not end one connection after another.
	triesWhole, triesInAll = 3, 8
	smallReply             = 1 << 10
)

// replies holds each reply in memory until the broker has acknowledged it.
type replies struct {
	prefix  string // of their topics
	logger  *slog.Logger
	waiting chan struct{} // signalled while there is something to send

	mu       sync.Mutex
	queue    []*heldReply
	bytes    int
	dropping bool
	room     chan struct{} // closed, if anyone waits, when the backlog ends
}

type heldReply struct {
	id      string
	payload []byte
	tries   int
}

func newReplies(prefix string, logger *slog.Logger) *replies {
	return &replies{prefix: prefix, logger: logger, waiting: make(chan struct{}, 1)}
}

// topicLevel is where the messages about a request go.
func topicLevel(id string) string { return cmp.Or(id, "_") }

func encodeReply(reply tools.Reply) []byte {
	payload, err := jsontext.Encode(reply)
	if err != nil {
		payload, _ = jsontext.Encode(tools.Failure(reply.ID, tools.Errorf(tools.Internal, "the call ran, but its reply is not JSON: %v", err)))
	}
	return payload
}

// Answer sends a reply that need not outlive the process. It does not block,
// and the reply waits in memory while the channel is offline.
func (c *Channel) Answer(id string, payload []byte) {
	r := c.replies
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) < maxReplies && r.bytes < maxReplyBytes {
		r.dropping = r.dropping && len(r.queue) > 0
		r.queue, r.bytes = append(r.queue, &heldReply{id: id, payload: payload}), r.bytes+len(payload)
		signal(r.waiting)
	} else if !r.dropping {
		r.dropping = true
		r.logger.Warn("dropping MQTT replies", "cause", "commands come faster than their replies can be sent",
			"fix", "find what floods the cmd topic")
	}
}

// AwaitRoom waits while many answers are unsent.
func (c *Channel) AwaitRoom(ctx context.Context) error {
	r := c.replies
	r.mu.Lock()
	if r.room == nil && r.backedUp() {
		r.room = make(chan struct{})
	}
	room := r.room
	r.mu.Unlock()
	if room == nil {
		return nil
	}
	select {
	case <-room:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *replies) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.queue)
}

// backedUp is called with the lock held.
func (r *replies) backedUp() bool {
	return len(r.queue) >= backlogReplies || r.bytes >= backlogBytes
}

// sendSome sends the oldest replies and waits for their acknowledgements. Only
// one goroutine at a time may call it.
func (r *replies) sendSome(l *link) (err error) {
	if l.alive.Err() != nil {
		signal(r.waiting) // for the next link, and at no cost in tries
		return context.Cause(l.alive)
	}
	batch := r.oldest()
	waits := make([]func() error, len(batch))
	for i, held := range batch {
		waits[i] = l.start(l.alive, publication{topic: r.prefix + topicLevel(held.id), payload: held.payload})
	}
	for i, wait := range waits {
		failure := wait()
		r.settle(batch[i], failure == nil)
		err = cmp.Or(err, failure)
	}
	if r.count() > 0 {
		signal(r.waiting)
	}
	return err
}

// oldest returns the next batch. A reply that has failed before goes alone, so
// that the blame for another failure is its own.
func (r *replies) oldest() []*heldReply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.queue) > 0 && r.queue[0].tries > 0 {
		return slices.Clone(r.queue[:1])
	}
	return slices.Clone(r.queue[:min(len(r.queue), window/2)])
}

func (r *replies) settle(held *heldReply, acknowledged bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if r.room != nil && !r.backedUp() {
			close(r.room)
			r.room = nil
		}
	}()
	held.tries++
	switch {
	case acknowledged:
	case held.tries == triesInAll:
		r.logger.Warn("gave up on an MQTT reply", "id", held.id, "cause", "the connection was lost each time it was sent",
			"fix", "let this login publish to "+r.prefix+"# in the broker's ACL")
	case held.tries == triesWhole && len(held.payload) > smallReply:
		r.bytes -= len(held.payload)
		held.payload = unsendable(held.id, held.payload)
		r.bytes += len(held.payload)
		return
	default:
		return
	}
	r.bytes -= len(held.payload)
	r.queue = slices.DeleteFunc(r.queue, func(other *heldReply) bool { return other == held })
}

// unsendable is the reply that stands in for one that the broker will not take.
func unsendable(id string, payload []byte) []byte {
	var reply tools.Reply
	outcome := "failed"
	if json.Unmarshal(payload, &reply) == nil && reply.OK {
		outcome = "succeeded"
	}
	return encodeReply(tools.Failure(id,
		tools.Errorf(tools.TooLarge, "the call %s, but the connection was lost each time its reply of %d bytes was sent", outcome, len(payload)).
			WithHint("ask for less, or raise the broker's limit (max_packet_size in Mosquitto)")))
}

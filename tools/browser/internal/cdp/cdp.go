// Package cdp is a client of the Chrome DevTools Protocol that knows only its
// envelope: numbered commands, their replies, and events, in flat sessions.
package cdp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/edgeclaw/edgeclaw/tools"
)

// MaxMessage is the size of the largest message that is kept.
const MaxMessage = 16 << 20

// Params are a command's parameters.
type Params = map[string]any

// Error is the browser's refusal of a command.
type Error struct{ Message string }

func (e *Error) Error() string { return "the browser refused: " + e.Message }

// Event is news from a session, or from the browser itself if Session is empty.
type Event struct {
	Session string `json:"sessionId"`
	Method  string
	Params  json.RawMessage
}

type message struct {
	Event
	ID       int
	Result   span
	Error    *Error
	tooLarge bool
}

// span is a part of a message. Unlike a json.RawMessage it is no copy, since a screenshot is large.
type span []byte

func (s *span) UnmarshalJSON(text []byte) error {
	*s = text
	return nil
}

// A transport carries whole messages. A reader from next must be read to its end.
type transport interface {
	next() (io.Reader, error)
	write(message []byte) error
	Close() error
}

// Conn is a connection to one browser. It is safe for concurrent use.
type Conn struct {
	transport transport
	outgoing  chan []byte
	done      chan struct{}

	mu        sync.Mutex
	lastID    int
	pending   map[int]chan message
	listeners map[int]func(Event)
}

func newConn(t transport) *Conn {
	c := &Conn{
		transport: t, outgoing: make(chan []byte), done: make(chan struct{}),
		pending: map[int]chan message{}, listeners: map[int]func(Event){},
	}
	go c.read()
	go c.write()
	return c
}

// Close ends the connection, and the calls that wait on it.
func (c *Conn) Close() {
	c.transport.Close()
	<-c.done
}

// Closed reports whether either end has ended the connection.
func (c *Conn) Closed() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Listen passes every event to receive, which must not block, until stop is called.
func (c *Conn) Listen(receive func(Event)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	id := c.lastID
	c.listeners[id] = receive
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, id)
	}
}

// Call sends a command and decodes its reply into result, unless that is nil.
func (c *Conn) Call(ctx context.Context, session, method string, params Params, result any) error {
	replies := make(chan message, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = replies
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, id)
	}()
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
	}{id, session, method, params})
	if err != nil {
		return err
	}
	for outgoing := c.outgoing; ctx.Err() == nil; {
		select {
		case outgoing <- command:
			outgoing = nil
		case reply := <-replies:
			return reply.decode(result)
		case <-c.done:
			return tools.Errorf(tools.Interrupted, "the browser crashed or went away, and its page is lost").
				WithHint("browser_navigate starts again; if this repeats, check that the host has memory to spare")
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (m message) decode(result any) error {
	switch {
	case m.tooLarge:
		return tools.Errorf(tools.TooLarge, "the browser's answer is larger than %d MiB", MaxMessage>>20).WithHint("ask for a smaller part")
	case m.Error != nil:
		return m.Error
	case result == nil:
		return nil
	}
	return json.Unmarshal(m.Result, result)
}

// write has a goroutine to itself, so that a browser that has stopped reading holds up no caller.
func (c *Conn) write() {
	for {
		select {
		case command := <-c.outgoing:
			if c.transport.write(command) != nil {
				c.transport.Close()
			}
		case <-c.done:
			return
		}
	}
}

func (c *Conn) read() {
	defer close(c.done)
	defer c.transport.Close()
	for {
		m, err := c.receive()
		if err != nil {
			return
		}
		c.mu.Lock()
		if replies, ok := c.pending[m.ID]; ok {
			delete(c.pending, m.ID)
			replies <- m
		} else if m.Method != "" {
			for _, receive := range c.listeners {
				receive(m.Event)
			}
		}
		c.mu.Unlock()
	}
}

func (c *Conn) receive() (m message, _ error) {
	reader, err := c.transport.next()
	if err != nil {
		return m, err
	}
	text, err := io.ReadAll(io.LimitReader(reader, MaxMessage+1))
	if err != nil {
		return m, err
	}
	if m.tooLarge = len(text) > MaxMessage; !m.tooLarge {
		return m, json.Unmarshal(text, &m)
	}
	_, _ = fmt.Sscanf(string(text[:32]), `{"id":%d`, &m.ID) // an event has none, and is dropped
	_, err = io.Copy(io.Discard, reader)
	return m, err
}

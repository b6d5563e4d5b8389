package mqtt

import (
	"context"
	"sync"
)

// acks acknowledges one connection's messages in the order they came, as MQTT
// requires, whatever the order in which they become safe.
type acks struct {
	due     chan struct{}
	sending sync.Mutex

	mu      sync.Mutex
	waiting []*heldAck
}

type heldAck struct {
	send func()
	safe bool
}

func (a *acks) hold(send func()) (safe func()) {
	held := &heldAck{send: send}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting = append(a.waiting, held)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		held.safe = true
		signal(a.due)
	}
}

// run has a goroutine of its own, because sending waits for the line.
func (a *acks) run(alive context.Context) {
	for {
		select {
		case <-a.due:
			a.flush()
		case <-alive.Done():
			return
		}
	}
}

func (a *acks) flush() {
	a.sending.Lock()
	defer a.sending.Unlock()
	for send := a.next(); send != nil; send = a.next() {
		send()
	}
}

func (a *acks) next() (send func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) == 0 || !a.waiting[0].safe {
		return nil
	}
	send, a.waiting[0] = a.waiting[0].send, nil
	a.waiting = a.waiting[1:]
	return send
}

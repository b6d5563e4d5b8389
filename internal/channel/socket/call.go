package socket

import (
	"context"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// relay carries what a running call has to say to its client, in order.
type relay struct {
	// news drops its oldest: a client that is suspended must not hold up a flash.
	news chan tools.Progress
	// sure makes its sender wait.
	sure chan outgoing
	gone chan struct{}

	mu sync.Mutex
	// asked has the unanswered questions, which the client answers in order. So the
	// answer to one that has been given up cannot pass for the next one's.
	asked []chan<- bool
}

type outgoing struct {
	message
	answer chan<- bool // for a question
}

func (l *Listener) call(ctx context.Context, client peer, who tools.Principal, order message) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &relay{news: make(chan tools.Progress, 64), sure: make(chan outgoing), gone: make(chan struct{})}
	defer close(r.gone)
	l.workers.Go(func() {
		defer cancel() // a client cancels by closing its half
		for m, err := client.receive(); err == nil; m, err = client.receive() {
			r.answered(m.Approved)
		}
	})
	callCtx := tools.WithProgress(ctx, r.report)
	if order.CanAsk {
		callCtx = tools.WithApprover(callCtx, r.ask)
	}
	l.workers.Go(func() {
		reply := l.registry.Call(callCtx, who, *order.Request)
		r.send(outgoing{message: message{Reply: &reply}}, r.gone)
	})
	for {
		if next := r.next(); deliver(ctx, client, next) != nil || next.Reply != nil {
			return
		}
	}
}

func (r *relay) next() message {
	select {
	case progress := <-r.news:
		return message{Progress: &progress}
	case next := <-r.sure:
		if next.answer != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.asked = append(r.asked, next.answer)
		}
		return next.message
	}
}

// send lets the news that came before go first.
func (r *relay) send(next outgoing, giveUp <-chan struct{}) {
	pass := func(next outgoing) {
		select {
		case r.sure <- next:
		case <-giveUp:
		}
	}
	for range len(r.news) {
		select {
		case progress := <-r.news:
			pass(outgoing{message: message{Progress: &progress}})
		default:
		}
	}
	pass(next)
}

func (r *relay) report(progress tools.Progress) {
	if Lossless(progress.Stage) {
		r.send(outgoing{message: message{Progress: &progress}}, r.gone)
		return
	}
	for {
		select {
		case r.news <- progress:
			return
		default:
		}
		select {
		case <-r.news:
		default:
		}
	}
}

func (r *relay) ask(ctx context.Context, action tools.Action) (bool, error) {
	answer := make(chan bool, 1)
	r.send(outgoing{message{Ask: &action}, answer}, ctx.Done())
	select {
	case approved := <-answer:
		return approved, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (r *relay) answered(approved bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.asked) > 0 {
		r.asked[0] <- approved
		r.asked = r.asked[1:]
	}
}

// deliver waits for a slow client, such as one whose output a pager holds up, for
// as long as its call is wanted.
func deliver(ctx context.Context, client peer, next message) error {
	_ = client.SetWriteDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = client.SetWriteDeadline(time.Now().Add(patience)) })()
	return client.send(next)
}

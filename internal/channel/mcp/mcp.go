// Package mcp serves tools to a Model Context Protocol client over a pair of pipes.
//
// Up to 2025-11-25 a client settles the protocol's version once, with initialize.
// From 2026-07-28 each request names its own. A session takes either.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxMessage has room for the largest firmware file in base64.
	maxMessage = 24 << 20
	// maxRunning calls run at once. The others of the maxOpen requests wait their turn.
	maxRunning, maxOpen = 16, 256
	// maxOpenBytes bounds the parameters of the open requests together.
	maxOpenBytes = 32 << 20
	maxBatch     = 64
	// lastCalls is how long calls go on after the input has ended, for a script that pipes some in.
	lastCalls = 2 * time.Second
	// lastWords is how long an ending session waits for a client that does not read.
	lastWords = 10 * time.Second
)

// Backend is the edgeclaw whose tools are served. It must be safe for concurrent use.
type Backend interface {
	// Tools lists those to offer.
	Tools(ctx context.Context) ([]tools.Info, error)
	// Call sends progress to ctx's receiver. When ctx ends it returns as soon as that is safe.
	Call(ctx context.Context, request tools.Request) tools.Reply
	// Revision differs whenever Tools may. It is asked every few seconds, so it must be cheap.
	Revision() string
	// ReadFile fetches a picture that a call has saved, unless it has over limit bytes.
	ReadFile(ctx context.Context, path string, limit int64) ([]byte, error)
}

// Options configure [Serve].
type Options struct {
	Backend Backend
	// Version is edgeclaw's.
	Version string
	// SendsFirmware is for a backend on another host, which is sent the files that a flash names.
	SendsFirmware bool
}

type session struct {
	Options
	// ctx ends with the session, and cancels all that it does.
	ctx  context.Context
	stop context.CancelFunc
	out  *jsonrpc.Writer
	// writing is held for one line at a time, and guards deaf.
	writing chan struct{}
	deaf    bool // the client has stopped reading
	running chan struct{}
	// answering are the goroutines that owe an answer, and waiting those that last as long as the session.
	answering, waiting sync.WaitGroup
	watch              watch

	mu        sync.Mutex
	agreed    string // the version, once initialize has settled it
	open      map[string]*request
	openBytes int
}

// Serve returns when the input ends, the output breaks or ctx ends, but not before every
// call has returned: a flash decides for itself where it is safe to stop. It may leave
// a read of in waiting.
func Serve(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	s := &session{Options: options, out: jsonrpc.NewWriter(out), open: map[string]*request{}}
	s.writing, s.running = make(chan struct{}, 1), make(chan struct{}, maxRunning)
	s.ctx, s.stop = context.WithCancel(ctx)
	err := s.read(jsonrpc.NewReader(in, maxMessage))
	late := time.AfterFunc(lastCalls, s.stop)
	defer late.Stop()
	s.answering.Wait()
	s.stop()
	s.waiting.Wait()
	return err
}

func (s *session) read(in *jsonrpc.Reader) error {
	type input struct {
		line []byte
		err  error
	}
	for {
		next := make(chan input, 1)
		go func() { // since a read cannot be cancelled
			line, err := in.Line()
			next <- input{line, err}
		}()
		var got input
		select {
		case got = <-next:
		case <-s.ctx.Done():
			return nil
		}
		switch tooLong, skipped := errors.AsType[*jsonrpc.TooLong](got.err); {
		case skipped:
			s.send(jsonrpc.Failure(tooLong.ID, jsonrpc.Errorf(jsonrpc.InvalidRequest, "%v; put the data in the workspace, and give its path", tooLong)))
		case errors.Is(got.err, io.EOF):
			return nil
		case got.err != nil:
			return fmt.Errorf("cannot read from the MCP client: %w", got.err)
		default:
			s.receiveLine(got.line)
		}
	}
}

func (s *session) receiveLine(line []byte) {
	parts, isBatch := jsonrpc.Batch(line, maxBatch)
	switch {
	case !isBatch:
		s.receive(line, false, func(response *jsonrpc.Message) {
			if response != nil {
				s.send(*response)
			}
		})
	case len(parts) == 0 || len(parts) > maxBatch:
		s.send(jsonrpc.Failure(nil, jsonrpc.Errorf(jsonrpc.InvalidRequest, "a batch must have 1 to %d messages", maxBatch)))
	default:
		answers := &batch{session: s, owed: len(parts)}
		for _, part := range parts {
			s.receive(part, true, answers.add)
		}
	}
}

// batch gathers the responses to a batch, which 2025-03-26 has, and sends them as one.
type batch struct {
	session *session

	mu        sync.Mutex
	owed      int
	responses []jsonrpc.Message
}

func (b *batch) add(response *jsonrpc.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if response != nil {
		b.responses = append(b.responses, *response)
	}
	if b.owed--; b.owed == 0 && len(b.responses) > 0 {
		b.session.write(func() error { return b.session.out.WriteBatch(b.responses) })
	}
}

func (s *session) send(m jsonrpc.Message) { s.write(func() error { return s.out.Write(m) }) }

// write waits for a slow client for as long as the session lasts, and a little longer.
func (s *session) write(line func() error) {
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if s.deaf {
		return
	}
	written := make(chan error, 1)
	go func() { written <- line() }()
	var err error
	select {
	case err = <-written:
	case <-s.ctx.Done():
		select {
		case err = <-written:
		case <-time.After(lastWords):
			err = context.DeadlineExceeded
		}
	}
	if s.deaf = err != nil; s.deaf {
		s.stop()
	}
}

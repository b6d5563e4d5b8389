package mcp

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// progressPause lets news of one stage gather, so that a flash is not a line a page.
	progressPause = 100 * time.Millisecond
	// heartbeat repeats the last news, since clients give up on a call that is silent for a minute.
	heartbeat = 15 * time.Second
	// maxNews pieces wait for a slow client, each with a note of about maxNote bytes.
	maxNews, maxNote = 64, 2 << 10
)

// reporter passes on one call's progress, and never makes the call wait for the client.
//
// A call has several stages, each with its own measure, and MCP has one number that must
// rise. So the number counts the notifications, and their message has the measure.
type reporter struct {
	session           *session
	request           *request
	wake, over, ended chan struct{}
	sent              int

	mu   sync.Mutex
	news []tools.Progress
}

func (s *session) newReporter(r *request) *reporter {
	p := &reporter{session: s, request: r, wake: make(chan struct{}, 1), over: make(chan struct{}), ended: make(chan struct{})}
	go p.run()
	return p
}

func (p *reporter) add(next tools.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.news) - 1; last < 0 || !merge(&p.news[last], next) {
		p.news = append(slices.Delete(p.news, 0, max(0, len(p.news)+1-maxNews)), next)
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// isStream reports whether a stage's notes are the pieces of one text: a board's log or a model's answer.
func isStream(stage string) bool { return stage == "log" || stage == "text" }

// merge joins the pieces of a stream, and lets a newer measure replace an older.
func merge(last *tools.Progress, next tools.Progress) bool {
	switch {
	case last.Stage != next.Stage:
		return false
	case isStream(next.Stage):
		if len(last.Note)+len(next.Note) > maxNote {
			return false
		}
		last.Note += next.Note
	case last.Note == next.Note:
		*last = next
	default:
		return false
	}
	return true
}

// finish returns once the last news has been sent, for none may follow the answer.
func (p *reporter) finish() {
	close(p.over)
	<-p.ended
}

func (p *reporter) run() {
	defer close(p.ended)
	for last := "working"; ; {
		select {
		case <-p.over:
			p.flush(last)
			return
		case <-time.After(heartbeat):
			p.send(last)
		case <-p.wake:
			last = p.flush(last)
			select {
			case <-p.over:
			case <-time.After(progressPause):
			}
		}
	}
}

// flush returns what a heartbeat should say from now on.
func (p *reporter) flush(last string) string {
	p.mu.Lock()
	news := p.news
	p.news = nil
	p.mu.Unlock()
	for _, progress := range news {
		last = describe(progress)
		p.send(last)
		if isStream(progress.Stage) {
			last = progress.Stage // or it would seem to have been printed again
		}
	}
	return last
}

func (p *reporter) send(message string) {
	if p.sent++; !p.request.withdrawn.Load() {
		p.session.send(jsonrpc.Notification("notifications/progress", object{"progressToken": p.request.Meta.ProgressToken, "progress": p.sent, "message": message}))
	}
}

func describe(progress tools.Progress) string {
	text := progress.Stage
	switch {
	case progress.Total > 0:
		text += fmt.Sprintf(" %d/%d", progress.Done, progress.Total)
	case progress.Done > 0:
		text += fmt.Sprint(" ", progress.Done)
	}
	if progress.Note != "" {
		text += ": " + progress.Note
	}
	return text
}

package mqtt

import (
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	progressGap = 250 * time.Millisecond
	// progressBurst is how many starts and ends of stages may come early.
	progressBurst = 10
	maxProgress   = 2 << 10
	// maxStory is for a piece of a test's log, or a step of a prompt.
	maxStory = 256 << 10
)

const allProgress, stageProgress, noProgress = "all", "stages", "off"

func progressLevels() []string { return []string{allProgress, stageProgress, noProgress} }

// Progress gives one call the means to report on progress/<id>, until end.
func (c *Channel) Progress(id string) (report func(tools.Progress), end func()) {
	p := &progress{id: id, level: c.options.Progress, send: func(payload []byte) { c.Post(c.Topic("progress/"+topicLevel(id)), payload, false) }}
	return p.report, p.end
}

// progress thins one call's reports: a flash makes one for each page, and the
// line may be metered.
type progress struct {
	id, level string
	send      func(payload []byte) // it must not block

	mu    sync.Mutex
	stage string
	due   time.Time // of the next ordinary report
	ended bool
}

func (p *progress) report(news tools.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch isLog := news.Stage == "log"; {
	case p.ended, p.level == noProgress, p.level == stageProgress && (isLog || news.Stage == p.stage):
	case isLog, news.Stage == "tool", news.Stage == "tool_done":
		p.post(news, maxStory) // each says something new, so thinning would leave holes
	default:
		p.thin(news)
	}
}

func (p *progress) thin(news tools.Progress) {
	early := max(time.Until(p.due), 0)
	milestone := news.Stage != p.stage || news.Total > 0 && news.Done == news.Total
	if early > 0 && !milestone || early >= progressBurst*progressGap {
		return
	}
	p.stage, p.due = news.Stage, time.Now().Add(early+progressGap)
	p.post(news, maxProgress)
}

func (p *progress) post(news tools.Progress, limit int) {
	payload, _ := jsontext.Encode(struct { // strings and numbers always encode
		ID string `json:"id,omitempty"`
		tools.Progress
	}{p.id, news})
	p.send(tools.Clip(payload, limit))
}

// end keeps a tool that outlives its call from reporting after the reply.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

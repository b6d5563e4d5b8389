package cron

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// maxQueued bounds the bytes that wait for one job. Its newest reply always may.
	maxQueued   = 64 << 10
	sendTimeout = 30 * time.Second
	firstRetry  = time.Second
	lastRetry   = time.Minute
)

// parcel is a reply on its way out.
type parcel struct {
	id      string
	payload []byte
	durable bool // whether the run was saved, and so its delivery should be
}

// queue is one job's undelivered replies, oldest first. Each job has its own,
// so that a recipient that is refused holds up no other.
type queue struct {
	parcels []parcel
	bytes   int
	dropped int
	sending bool
}

func (q *queue) push(p parcel) {
	q.parcels, q.bytes = append(q.parcels, p), q.bytes+len(p.payload)
	for q.bytes > maxQueued && len(q.parcels) > 1 {
		q.pop()
		q.dropped++
	}
}

func (q *queue) pop() {
	q.bytes -= len(q.parcels[0].payload)
	q.parcels = slices.Delete(q.parcels, 0, 1)
}

func payload(job string, started time.Time, reply tools.Reply) []byte {
	return marshal(struct {
		Job  string    `json:"job"`
		Time time.Time `json:"time"`
		tools.Reply
	}{job, started, reply})
}

// enqueue needs s.mu.
func (s *Scheduler) enqueue(ctx context.Context, r *record, p parcel) {
	r.queue.push(p)
	if !r.queue.sending {
		r.queue.sending = true
		s.workers.Go(func() { s.drain(ctx, r, p) })
	}
}

// drain sends a job's replies in order, starting with p, until none is left.
func (s *Scheduler) drain(ctx context.Context, r *record, p parcel) {
	for pause, more := firstRetry, true; more; {
		err := s.send(ctx, r.Job, p.payload)
		s.noteDelivery(r, p, err)
		if err == nil {
			pause = firstRetry
		} else {
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
			pause = min(2*pause, lastRetry)
		}
		p, more = s.nextParcel(ctx, r, err != nil)
	}
}

func (s *Scheduler) send(ctx context.Context, job Job, payload []byte) error {
	if err := s.checkChannel(job.Deliver.Channel); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return s.options.Channels[job.Deliver.Channel](ctx, job.recipient(), payload)
}

func (s *Scheduler) noteDelivery(r *record, p parcel, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := &outcome{Time: s.now().wall.Truncate(time.Second), ID: p.id, OK: err == nil}
	switch {
	case err != nil:
		result.Error = brief(tools.AsError(err))
	case r.queue.parcels[0].id == p.id:
		r.queue.pop()
	default:
		r.queue.dropped-- // it was pushed out while on its way, and arrived
	}
	changed := s.logChange("delivery", r, r.LastDelivery, result.Error)
	r.LastDelivery, r.dirty = result, true
	// A backlog is saved once, at its end, and a retry that fails again not at all.
	if p.durable && (changed || len(r.queue.parcels) == 0) {
		s.save()
	}
}

func (s *Scheduler) nextParcel(ctx context.Context, r *record, retry bool) (_ parcel, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := len(r.queue.parcels)
	if waiting > 0 && (!retry || ctx.Err() == nil && s.current(r)) {
		return r.queue.parcels[0], true
	}
	if waiting > 0 {
		s.options.Logger.Warn("replies were never delivered", "job", r.Job.Name, "count", waiting)
	}
	r.queue = queue{dropped: r.queue.dropped + waiting}
	return parcel{}, false
}

func (s *Scheduler) checkChannel(name string) error {
	if s.options.Channels[name] != nil {
		return nil
	}
	err := tools.Errorf(tools.Unavailable, "there is no channel named %s", names.Quote(name))
	if name == "mqtt" {
		return err.WithHint("set broker or listen under [mqtt] in config.toml")
	}
	return err.WithHint("%s", names.Suggest(name, slices.Sorted(maps.Keys(s.options.Channels))))
}

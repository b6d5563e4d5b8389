package status

import (
	"context"
	"errors"
	"runtime"
	runtimemetrics "runtime/metrics"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/channel/metrics"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Health fails, or hangs, only where a restart may help. So it looks at no board,
// broker or free space.
func (r *Reporter) Health(ctx context.Context) error {
	if r.Store.View(func(*bolt.Tx) error { return nil }) != nil {
		return errors.New("the state cannot be read") // the cause has a path, and is in the log
	}
	r.survey(tools.Principal{Origin: tools.Config}).queues(ctx) // to see that they answer
	return nil
}

// Collect shows names and numbers, and no message, address or path.
func (r *Reporter) Collect(ctx context.Context, page *metrics.Page) {
	s := r.survey(tools.Principal{Origin: tools.Config})
	s.present(ctx)
	page.Gauge("info", "The device's name and edgeclaw's version.").Set(1, "device", s.Device, "version", s.Version)
	page.Gauge("uptime_seconds", "Time since the daemon started.").Set(float64(s.UptimeSeconds))
	page.Gauge("missing_sources", "Tools whose metrics are left out or not whole.").Set(float64(len(s.Missing)))
	collectProcess(page)
	collectBoards(page, s.Boards)
	collectJobs(page, s.Jobs)
	if broker := s.Broker; broker != nil {
		page.Gauge("broker_connected", "Whether the MQTT broker is connected.").SetBool(broker.Connected)
		page.Counter("broker_connections_total", "Connections made to the MQTT broker.").Set(float64(broker.Connections))
		page.Counter("broker_sent_bytes_total", "Bytes sent to the MQTT broker.").Set(float64(broker.SentBytes))
		page.Counter("broker_received_bytes_total", "Bytes received from the MQTT broker.").Set(float64(broker.ReceivedBytes))
	}
	if outbox := s.Outbox; outbox != nil {
		page.Gauge("outbox_messages", "Messages that wait.").Set(float64(outbox.Waiting))
		page.Gauge("outbox_bytes", "Size of the messages that wait.").Set(float64(outbox.Bytes))
		page.Gauge("outbox_dead_letters", "Messages that were refused for good.").Set(float64(outbox.DeadLetters))
		page.Counter("outbox_dropped_total", "Messages dropped for lack of room.").Set(float64(outbox.Dropped))
	}
	if state := s.State; state != nil {
		page.Gauge("state_bytes", "Size of the state file.").Set(float64(state.Bytes))
		page.Gauge("state_lost", "Whether state was lost to damage, until that is dismissed.").SetBool(state.Lost)
		page.Counter("state_commits_total", "Writes to the state file.").Set(float64(r.Store.Commits()))
		page.Gauge("disk_free_bytes", "Room on the state's disk.").Set(float64(state.DiskFree))
		page.Gauge("disk_full", "Whether new work is refused for lack of room.").SetBool(state.DiskFull)
	}
}

func collectProcess(page *metrics.Page) {
	memory := []runtimemetrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	runtimemetrics.Read(memory)
	page.Gauge("memory_bytes", "Memory that the daemon holds, without its code and mapped files.").Set(float64(memory[0].Value.Uint64() - memory[1].Value.Uint64()))
	page.Gauge("goroutines", "Goroutines that exist.").Set(float64(runtime.NumGoroutine()))
}

func collectBoards(page *metrics.Page, boards []Board) {
	present := page.Gauge("board_present", "Whether a board is plugged in, or must be assumed to be.")
	unfinished := page.Gauge("board_flash_unfinished", "Whether a flash is under way or was cut short.")
	for _, board := range boards {
		present.SetBool(board.Present, "board", board.Name, "type", board.Board)
		unfinished.SetBool(board.Unfinished, "board", board.Name, "type", board.Board)
	}
}

// collectJobs has the label "name", because Prometheus keeps "job" for itself.
func collectJobs(page *metrics.Page, jobs []Job) {
	paused := page.Gauge("job_paused", "Whether a job is paused.")
	failures := page.Gauge("job_consecutive_failures", "Runs of a job that have failed in a row.")
	last := page.Gauge("job_last_run_timestamp_seconds", "When a job last ran.")
	for _, job := range jobs {
		paused.SetBool(job.State == "paused", "name", job.ID)
		failures.Set(float64(job.Failures), "name", job.ID)
		if job.LastRun != nil {
			last.Set(float64(job.LastRun.Time.Unix()), "name", job.ID)
		}
	}
}

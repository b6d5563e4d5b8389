package status

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxFailures, maxFailureText = 20, 300

// badEvents are failures in themselves. Another of edgeclaw's events is one if it has an error.
const badEvents = `board_unplugged config_refused disk_full events_lost flash_orphaned job_paused outbox_dead_letter
	outbox_overflow snapshot_failed state_lost values_stale watch_blind watch_failed`

func (s *survey) failures(ctx context.Context, hours int) {
	all := slices.Concat(s.failedCalls(ctx), s.failedJobs(), s.badEvents(ctx))
	s.Hours, s.Failures = hours, recentFailures(all, time.Now().Add(-time.Duration(hours)*time.Hour))
}

// recentFailures counts repeats, so that one noisy fault does not hide the others.
func recentFailures(all []Failure, since time.Time) []Failure {
	sorting.SortStable(all, func(a, b Failure) int { return b.Time.Compare(a.Time) })
	recent := []Failure{}
	for _, failure := range all {
		if failure.Time.Before(since) {
			break
		}
		failure.What = plaintext.Shorten(strings.TrimSpace(failure.What), maxFailureText)
		failure.Message, failure.Count = plaintext.Shorten(failure.Message, maxFailureText), 1
		if i := slices.IndexFunc(recent, func(f Failure) bool { return f.What == failure.What && f.Message == failure.Message }); i >= 0 {
			recent[i].Count++
		} else if len(recent) < maxFailures {
			recent = append(recent, failure)
		}
	}
	return recent
}

func (s *survey) failedCalls(ctx context.Context) (failures []Failure) {
	var log struct {
		Records []struct {
			Time          time.Time
			Tool, Outcome string
			Error         tools.Error
		}
	}
	s.read(ctx, "audit_list", `{"limit": 100}`, &log)
	for _, r := range log.Records {
		switch r.Outcome {
		case "failed":
			failures = append(failures, Failure{Time: r.Time, What: r.Tool, Message: r.Error.Message})
		case "interrupted":
			failures = append(failures, Failure{Time: r.Time, What: r.Tool, Message: "edgeclaw stopped before its end was recorded"})
		}
	}
	return failures
}

// failedJobs are needed because a job that only reads leaves no audit record.
func (s *survey) failedJobs() (failures []Failure) {
	for _, job := range s.Jobs {
		if run := job.LastRun; run != nil && run.Error != nil {
			failures = append(failures, Failure{Time: run.Time, What: "job " + job.ID, Message: run.Error.Message})
		}
	}
	return failures
}

func (s *survey) badEvents(ctx context.Context) (failures []Failure) {
	var log struct {
		Events []struct {
			Time    time.Time
			Event   string
			Details json.RawMessage
			By      *tools.Principal
		}
	}
	s.read(ctx, "event_list", `{"limit": 200}`, &log)
	for _, e := range log.Events {
		var details struct {
			Board, Job, Watch, Reason, Cause string
			Error                            tools.Error
		}
		_ = json.Unmarshal(e.Details, &details) // a key of another type is only passed over
		bad := details.Error.Message != "" || slices.Contains(strings.Fields(badEvents), e.Event)
		if bad && e.By == nil && e.Event != "flash" { // a flash is a call too
			failures = append(failures, Failure{
				Time: e.Time, What: e.Event + " " + cmp.Or(details.Board, details.Job, details.Watch),
				Message: cmp.Or(details.Error.Message, details.Reason, details.Cause),
			})
		}
	}
	return failures
}

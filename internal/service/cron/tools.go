package cron

import (
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Tools returns the scheduler's tools. A model is shown only the three that it
// needs: adding a job again changes it.
func (s *Scheduler) Tools() []*tools.Tool {
	read, write := []tools.Class{tools.Read}, []tools.Class{tools.Write, tools.Net}
	return []*tools.Tool{
		tools.New(tools.Spec[addArgs]{
			Name:        "cron_add",
			Description: "Run a tool or a prompt on a schedule. Replaces a job of the same name.",
			Risk:        write,
			Needs:       func(args addArgs) (tools.Needs, error) { return s.needs("", args.Deliver), nil },
			Adapt:       adaptAdd,
			Aliases: []tools.Alias{
				{Name: "cron_create", Adapt: adaptCronCreate}, {Name: "rune@cron-create", Adapt: adaptRuneCronCreate},
				{Name: "schedule_create", Adapt: adaptScheduleCreate}, {Name: "rune@schedule-create", Adapt: adaptScheduleCreate},
			},
		}, s.add),
		tools.New(tools.Spec[listArgs]{
			Name:        "cron_list",
			Description: "List scheduled jobs and how they last went.",
			Risk:        read,
			Aliases:     []tools.Alias{{Name: "rune@cron-list"}, {Name: "schedule_list"}, {Name: "rune@schedule-list"}},
		}, s.list),
		tools.New(tools.Spec[removeArgs]{
			Name:        "cron_remove",
			Description: "Remove a scheduled job.",
			Risk:        write[:1],
			Aliases:     []tools.Alias{{Name: "cron_cancel"}, {Name: "rune@cron-cancel"}, {Name: "schedule_delete"}, {Name: "rune@schedule-delete"}},
		}, s.remove),
		tools.New(tools.Spec[updateArgs]{
			Name:          "cron_update",
			Description:   "Change, pause or resume a scheduled job.",
			Risk:          write,
			Needs:         s.updateNeeds,
			Adapt:         adaptUpdate,
			HideFromModel: true,
		}, s.update),
		tools.New(tools.Spec[runArgs]{
			Name:          "cron_run",
			Description:   "Run a scheduled job now.",
			Risk:          write,
			Needs:         func(args runArgs) (tools.Needs, error) { return s.needs(args.Name, nil), nil },
			Timeout:       2 * maxTimeout, // the job's own limits come first
			HideFromModel: true,
		}, s.runNow),
		tools.New(tools.Spec[runsArgs]{
			Name:          "cron_runs",
			Description:   "Show a scheduled job's latest runs.",
			Risk:          read,
			HideFromModel: true,
		}, s.runs),
		tools.New(tools.Spec[scheduleArgs]{
			Name:        "schedule",
			Description: "Run a shell command later or repeatedly, or manage such jobs.",
			Risk:        []tools.Class{tools.Read, tools.Write, tools.Net},
			Needs:       s.scheduleNeeds,
			Screen: func(who tools.Principal, args scheduleArgs) error {
				return s.options.Registry.Check(who, args.standsFor())
			},
			HideFromModel: true,
		}, s.schedule),
	}
}

// needs are [tools.Write], and what it takes to deliver to address or, with
// none, to where the named job does.
func (s *Scheduler) needs(name string, address *string) tools.Needs {
	var channel string
	if address != nil {
		channel = parseAddress(*address).Channel
	} else if name != "" {
		s.mu.Lock()
		if r, err := s.find(name); err == nil && r.Job.Deliver != nil {
			channel = r.Job.Deliver.Channel
		}
		s.mu.Unlock()
	}
	classes := []tools.Class{tools.Write}
	if channel != "" {
		for _, class := range s.options.Outbox.Classes(channel) {
			if !slices.Contains(classes, class) {
				classes = append(classes, class)
			}
		}
	}
	return tools.Needs{All: classes}
}

// parseAddress reads "channel" or "channel:recipient".
func parseAddress(address string) Delivery {
	channel, recipient, _ := strings.Cut(strings.TrimSpace(address), ":")
	return Delivery{Channel: strings.ToLower(channel), Recipient: recipient}
}

// find takes an id, or the name that a job was given. It needs s.mu.
func (s *Scheduler) find(name string) (*record, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	if r := s.jobs[name]; r != nil {
		return r, nil
	}
	var known, matches []string
	for _, r := range s.sorted(func(*record) bool { return true }) {
		known = append(known, r.Job.Name)
		if strings.EqualFold(r.Job.Name, name) || name != "" && strings.EqualFold(r.Job.Title, plaintext.Shorten(name, maxTitle)) {
			matches = append(matches, r.Job.Name)
		}
	}
	if len(matches) == 1 {
		return s.jobs[matches[0]], nil
	}
	if len(matches) > 1 {
		return nil, invalid("use its id: "+strings.Join(matches, " or "), "%d jobs are named %s", len(matches), names.Quote(name))
	}
	err := tools.Errorf(tools.NotFound, "there is no job named %s", names.Quote(name))
	if nearest := names.Nearest(name, known); nearest != "" {
		return nil, err.WithHint("did you mean %q?", nearest)
	}
	return nil, err.WithHint("cron_list shows the jobs")
}

func (r *record) mayChange(who tools.Principal) error {
	switch {
	case r.fromConfig:
		return tools.Errorf(tools.Denied, "job %q comes from the config", r.Job.Name).
			WithHint("edit its [[cron]] entry in config.toml")
	case !who.SpeaksFor(r.Maker):
		return tools.Errorf(tools.Denied, "job %q belongs to another caller, from %s", r.Job.Name, r.Maker.Origin).
			WithHint("use another name, or run `edgeclaw cron remove %s` on the host", r.Job.Name)
	}
	return nil
}

// checkTime refuses a single time that has gone by.
func (r *record) checkTime(now moment) error {
	at := r.Timing.schedule.at
	if at.IsZero() || !r.Timing.finished() && (!now.trusted || min(now.wall.Sub(at), now.reading.Sub(at)) <= time.Minute) {
		return nil
	}
	return invalid("this host's clock reads "+now.reading.Format(time.RFC3339), "%s has passed", at.Format(time.RFC3339))
}

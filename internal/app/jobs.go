package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/cron"
	"github.com/edgeclaw/edgeclaw/tools"
)

type jobServices struct {
	scheduler *cron.Scheduler
}

func (a *App) jobsPart() (part, error) {
	jobs, err := jobsOf(a.config)
	if err != nil {
		return part{}, err
	}
	a.scheduler = cron.New(cron.Options{
		Store: a.store, Registry: a.registry, Outbox: a.outbox, Announce: a.events.AddTx,
		Jobs: jobs, Clock: cron.HostClock(), Logger: a.options.Logger,
	})
	reload := func(settings *config.Config) error {
		jobs, err := jobsOf(settings)
		if err != nil {
			return err
		}
		return a.scheduler.Reload(jobs)
	}
	return part{tools: a.scheduler.Tools(), check: func() error { return a.checkJobs(jobs) }, run: a.scheduler.Run, reload: reload}, nil
}

func jobsOf(settings *config.Config) ([]cron.Job, error) {
	var jobs []cron.Job
	named := map[string]bool{}
	for i, entry := range settings.Cron {
		job := cron.Job{
			Name: entry.Name, Schedule: entry.Schedule, Timezone: entry.Timezone, Tool: entry.Tool, Prompt: entry.Prompt,
			Missed: strings.ToLower(entry.Missed), Timeout: strings.ToLower(entry.Timeout), Retries: entry.Retries,
			MaxFailures: entry.MaxFailures, OneShot: entry.OneShot, Disabled: entry.Enabled != nil && !*entry.Enabled,
		}
		if to := entry.Deliver; to != nil {
			job.Deliver = &cron.Delivery{Channel: strings.ToLower(to.Channel), Recipient: to.Recipient, When: strings.ToLower(to.When)}
		}
		if len(entry.Args) > 0 {
			var err error
			if job.Args, err = json.Marshal(entry.Args); err != nil {
				return nil, settings.Faultf(entryKey("cron", i, "args"), "use text, numbers, lists and tables", "args cannot be sent: %v", err)
			}
		}
		if err := shorthandOf(entry).Expand(&job); err != nil {
			return nil, settings.Blame(entryKey("cron", i, ""), err)
		}
		if key, err := job.Fault(); err != nil {
			return nil, settings.Blame(entryKey("cron", i, key), err)
		}
		if named[strings.ToLower(job.Name)] {
			return nil, settings.Faultf(entryKey("cron", i, "name"), "give each its own name", "two jobs are named %q", job.Name)
		}
		jobs, named[strings.ToLower(job.Name)] = append(jobs, job), true
	}
	return jobs, nil
}

func shorthandOf(entry config.Job) cron.Shorthand {
	short := cron.Shorthand{Command: entry.Command, Event: entry.Event, Message: entry.Message, Subject: entry.Subject}
	if entry.Steps != nil {
		short.Steps = entry.Steps
	}
	if entry.ContinueOnError {
		short.ContinueOnError = true
	}
	if entry.Payload != nil {
		short.Payload = entry.Payload
	}
	return short
}

// checkJobs finds a job's typos now, and not at three in the morning. What is
// only switched off, or needs the daemon's environment, is left to the
// scheduler, which warns.
func (a *App) checkJobs(jobs []cron.Job) error {
	for i, job := range jobs {
		entry := a.config.Cron[i]
		if to := entry.Deliver; to != nil {
			channel := strings.ToLower(to.Channel)
			if channel == "mqtt" && !a.config.MQTT.On() {
				return a.config.Faultf(entryKey("cron", i, "deliver"), "set broker or listen under [mqtt]", "the job delivers to mqtt, and there is no broker")
			}
			if err := a.outbox.Check(channel, cmp.Or(to.Recipient, job.Name)); err != nil && tools.AsError(err).Code != tools.Unavailable {
				return a.config.Blame(entryKey("cron", i, "deliver"), err)
			}
		}
		err := a.registry.Check(tools.Principal{Origin: tools.Config}, job.Request(""))
		if err == nil {
			continue
		}
		refusal := tools.AsError(err)
		key, typo := map[tools.Code]string{tools.UnknownTool: "tool", tools.InvalidArgs: "args"}[refusal.Code]
		for _, short := range []string{"command", "steps", "event", "message"} {
			if a.config.Has(entryKey("cron", i, short)) {
				key = short
			}
		}
		if typo {
			return a.config.Faultf(entryKey("cron", i, key), refusal.Hint, "%s", refusal.Message)
		}
	}
	return nil
}

// RunJobs is `cron worker`: a daemon that runs the jobs and delivers their
// replies until ctx ends, and takes nothing from the network.
func RunJobs(ctx context.Context, settings *config.Config, options Options) (err error) {
	a, err := open(settings, options)
	if err != nil {
		if refusal := tools.AsError(err); refusal.Code == tools.Busy {
			return refusal.WithHint("if that is the daemon, it runs the jobs already; if not, wait for it to end")
		}
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	if err := a.prepareSendOnly(); err != nil {
		return err
	}
	a.parts = slices.DeleteFunc(a.parts, func(p part) bool { return p.listens })
	if err := a.prepareParts(); err != nil {
		return err
	}
	if channel := a.network.channel; channel != nil {
		a.parts = append(a.parts, part{run: func(ctx context.Context) error {
			channel.Run(ctx)
			return nil
		}})
	}
	return (&Daemon{a}).Run(ctx)
}

// entryKey is a key of one of a list of tables, or that table's own if key is "".
func entryKey(list string, index int, key string) string {
	return strings.TrimSuffix(fmt.Sprint(list, ".", index, ".", key), ".")
}

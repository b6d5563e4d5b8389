package app

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/service/cron"
	"github.com/edgeclaw/edgeclaw/tools"
)

type jobServices struct {
	scheduler *cron.Scheduler
}

func (a *App) jobsPart() (part, error) {
	jobs, err := a.jobs()
	if err != nil {
		return part{}, err
	}
	a.scheduler = cron.New(cron.Options{Store: a.store, Registry: a.registry, Jobs: jobs, Channels: a.channels(), Logger: a.options.Logger})
	return part{tools: a.scheduler.Tools(), check: func() error { return a.checkJobCalls(jobs) }, run: a.scheduler.Run}, nil
}

type deliverFunc = func(ctx context.Context, recipient string, payload []byte) error

// channels are the places to which a job's result can go.
func (a *App) channels() map[string]deliverFunc {
	var console sync.Mutex
	channels := map[string]deliverFunc{
		"console": func(_ context.Context, _ string, payload []byte) error {
			console.Lock()
			defer console.Unlock()
			_, err := fmt.Fprintf(a.options.Console, "%s\n", payload)
			return err
		},
	}
	if a.config.MQTT.On() {
		// Only the daemon runs jobs, and by then it has made the channel.
		channels["mqtt"] = func(ctx context.Context, recipient string, payload []byte) error {
			return a.network.channel.Deliver(ctx, recipient, payload)
		}
	}
	return channels
}

func jobKey(index int) string { return fmt.Sprint("cron.", index) }

func (a *App) jobs() ([]cron.Job, error) {
	var jobs []cron.Job
	for i, entry := range a.config.Cron {
		key := jobKey(i)
		job := cron.Job{
			Name: entry.Name, Schedule: entry.Schedule, Timezone: entry.Timezone,
			Tool: entry.Tool, Prompt: entry.Prompt, Deliver: (*cron.Delivery)(entry.Deliver),
		}
		if job.Deliver != nil {
			job.Deliver.Channel = strings.ToLower(job.Deliver.Channel)
		}
		if len(entry.Args) > 0 {
			var err error
			if job.Args, err = json.Marshal(entry.Args); err != nil {
				return nil, a.config.Faultf(key+".args", "use text, numbers, lists and tables", "args cannot be sent: %v", err)
			}
		}
		if err := cron.CheckSchedule("@daily", job.Timezone); err != nil {
			return nil, a.config.Blame(key+".timezone", err)
		}
		if err := cron.CheckSchedule(job.Schedule, job.Timezone); err != nil {
			return nil, a.config.Blame(key+".schedule", err)
		}
		if err := job.Check(); err != nil {
			return nil, a.config.Blame(key, err)
		}
		if slices.ContainsFunc(jobs, func(other cron.Job) bool { return other.Name == job.Name }) {
			return nil, a.config.Faultf(key+".name", "give each its own name", "two jobs are named %q", job.Name)
		}
		if err := a.checkDelivery(key+".deliver", job.Deliver); err != nil {
			return nil, err
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (a *App) checkDelivery(key string, delivery *cron.Delivery) error {
	channels := a.channels()
	switch {
	case delivery == nil || channels[delivery.Channel] != nil:
		return nil
	case delivery.Channel == "mqtt":
		return a.config.Faultf(key, "set broker or listen under [mqtt]", "the job delivers to mqtt, and there is no broker")
	}
	return a.config.Faultf(key, names.Suggest(delivery.Channel, slices.Sorted(maps.Keys(channels))),
		"there is no channel named %s", names.Quote(delivery.Channel))
}

// checkJobCalls finds a job's typos now, and not at three in the morning. A tool
// that is only switched off is left to the scheduler, which warns.
func (a *App) checkJobCalls(jobs []cron.Job) error {
	for i, job := range jobs {
		err := a.registry.Check(tools.Principal{Origin: tools.Config}, tools.Request{Tool: job.Tool, Args: job.Args, Prompt: job.Prompt})
		if err == nil {
			continue
		}
		refusal := tools.AsError(err)
		if key := map[tools.Code]string{tools.UnknownTool: ".tool", tools.InvalidArgs: ".args"}[refusal.Code]; key != "" {
			return a.config.Faultf(jobKey(i)+key, refusal.Hint, "%s", refusal.Message)
		}
	}
	return nil
}

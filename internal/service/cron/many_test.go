package cron

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

func manyJobs(count int, schedule string) (jobs []Job) {
	for i := range count {
		jobs = append(jobs, Job{Name: fmt.Sprintf("job%04d", i), Schedule: schedule, Tool: "probe"})
	}
	return jobs
}

func TestALongListComesInPages(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = manyJobs(1000, "@daily")
		h.open()
		var page struct {
			Jobs    []struct{ ID string }
			Next    string
			Clipped bool
		}
		listed, pages := 0, 0
		for after := ""; pages == 0 || after != ""; after, page.Next, pages = page.Next, "", pages+1 {
			check(t, json.Unmarshal(h.call(cli(), "cron_list", fmt.Sprintf(`{"after":%q}`, after)).Result, &page))
			if page.Clipped || page.Jobs[0].ID != h.config[listed].Name {
				t.Fatalf("after %d jobs comes %s; clipped: %v", listed, page.Jobs[0].ID, page.Clipped)
			}
			listed += len(page.Jobs)
		}
		if listed != len(h.config) || pages < 2 {
			t.Errorf("%d pages had %d jobs", pages, listed)
		}
	})
}

func TestJobsThatComeDueTogetherStartInBatches(t *testing.T) {
	for args, want := range map[string]string{`{}`: "[100 100 100 100]", `{"seconds":30}`: "[32 64 96 100]"} {
		onHost(t, func(h *host) {
			h.config = manyJobs(100, "1 6 * * *")
			for i := range h.config {
				h.config[i].Timezone, h.config[i].Args = "UTC", []byte(args)
			}
			h.boot()
			h.pass(59 * time.Second)
			var started []int
			for range 4 {
				h.pass(time.Second)
				h.locked(func() { started = append(started, len(h.runs)) })
			}
			if fmt.Sprint(started) != want {
				t.Errorf("with %s, %v had started after each second, want %s", args, started, want)
			}
		})
	}
}

func TestFrequentJobsThatFillEveryBatchStarveNoOther(t *testing.T) {
	onHost(t, func(h *host) {
		h.config = manyJobs(3*maxYoung, "@every 1s")
		for i := range h.config {
			h.config[i].Args = []byte(`{"seconds":1}`)
		}
		h.config = append(h.config, Job{Name: "water", Schedule: "@in 10s", Tool: "pump"})
		h.boot()
		h.pass(15 * time.Second)
		h.running.mu.Lock()
		defer h.running.mu.Unlock()
		if starved := h.running.sorted(func(r *record) bool { return r.Runs == 0 }); len(starved) > 0 {
			t.Errorf("%d jobs have not run, up to %s", len(starved), starved[len(starved)-1].Job.Name)
		}
	})
}

func TestAModelCannotFillTheUsersRoom(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		h.running.jobs = map[string]*record{}
		for _, job := range manyJobs(maxByOthers, "@daily") {
			h.running.jobs[job.Name] = &record{Job: job, Maker: tools.Principal{Origin: tools.CLI, Model: true}}
			h.running.jobs["my-"+job.Name] = &record{Job: job, Maker: cli()}
		}
		_, err := h.running.makeRoom(&record{Maker: tools.Principal{Origin: tools.CLI, Model: true}})
		wantError(t, tools.AsError(err), tools.TooLarge, "32 added jobs", "cron_remove")
		_, err = h.running.makeRoom(&record{Maker: cli()})
		check(t, err)
	})
}

// BenchmarkWake is what the end of each run costs while the other jobs wait.
func BenchmarkWake(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint("jobs=", count), func(b *testing.B) {
			db, err := store.Open(filepath.Join(b.TempDir(), "edgeclaw.db"))
			check(b, err)
			defer db.Close()
			s := New(Options{Store: db, Jobs: manyJobs(count, "30 6 29 2 *")})
			_, err = s.begin()
			check(b, err)
			s.startDue(b.Context(), true)
			for b.Loop() {
				s.startDue(b.Context(), true)
			}
		})
	}
}

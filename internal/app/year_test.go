package app

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/shutdown"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

const day = 24 * time.Hour

// busyShed is each job and watch, as the tool that adds it and its arguments.
func busyShed() [][2]string {
	return [][2]string{
		{"cron_add", `{"name": "soil", "schedule": "@every 5m", "tool": "soil", "deliver": {"channel": "console", "when": "change"}}`},
		{"cron_add", `{"name": "morning", "schedule": "30 2 * * *", "timezone": "Europe/Berlin", "tool": "lamp", "deliver": {"channel": "console"}}`},
		{"cron_add", `{"name": "round", "schedule": "*/20 * * * *", "deliver": {"channel": "console"}, "steps": [
			{"name": "read", "tool": "soil"},
			{"tool": "event_publish", "args": {"event_type": "round", "payload": {"soil": "{{steps.read.value}}"}}},
			{"tool": "channel_send", "args": {"channel": "console", "recipient": "me", "message": "Soil: {{steps.read.value}}"}}]}`},
		{"watch_add", `{"name": "dry", "poll": {"tool": "soil", "every": "1m"}, "below": 300, "hold": "5m", "hysteresis": 20,
			"tool": "pump", "message": "Watered at {{value}}.", "deliver": {"channel": "console"}}`},
		{"watch_add", `{"name": "rounds", "event": "round", "tool": "cron_add", "args": {"name": "later", "schedule": "in 5m", "tool": "fan"}}`},
	}
}

type lineCounter struct{ lines atomic.Int64 }

func (c *lineCounter) Write(text []byte) (int, error) {
	c.lines.Add(int64(bytes.Count(text, []byte("\n"))))
	return len(text), nil
}

type weight struct{ heap, goroutines, database int64 }

func weigh(t *testing.T, home config.Home) weight {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // and with it what pools held
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	file, err := os.Stat(home.Database())
	testenv.Must(t, err)
	return weight{int64(memory.HeapAlloc), int64(runtime.NumGoroutine()), file.Size()}
}

// folderInMemory spares the test some hundred thousand syncs, where the host has one.
func folderInMemory(t *testing.T) string {
	folder, err := os.MkdirTemp("/dev/shm", "edgeclaw-test")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

func TestSweepOfAYearLeavesTheDaemonTheSameSize(t *testing.T) {
	settled, days := 0, 1 // a day on which the clocks change
	if testenv.Thorough() {
		settled, days = 30, 365 // every log has reached its retention by day 30
	}
	home := config.Home(folderInMemory(t))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 3, 28, 0, 10, 0, 0, time.UTC)))
		settings, err := config.Parse(home, home.Config(), []byte(`state.snapshot_every = "72h"`))
		testenv.Must(t, err)
		var console, warnings lineCounter
		logger := slog.New(slog.NewTextHandler(&warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
		daemon, err := OpenDaemon(t.Context(), settings, Options{Console: &console, Logger: logger})
		testenv.Must(t, err)

		switched := map[string]*atomic.Int64{"lamp": {}, "pump": {}, "fan": {}}
		for name, count := range switched {
			testenv.Must(t, daemon.registry.Add(tools.New(tools.Spec[struct{}]{Name: name, Risk: []tools.Class{tools.Actuate}},
				func(context.Context, struct{}) (any, error) { return map[string]int64{"times": count.Add(1)}, nil })))
		}
		start := time.Now()
		testenv.Must(t, daemon.registry.Add(tools.New(tools.Spec[struct{}]{Name: "soil", Risk: []tools.Class{tools.Read}},
			func(context.Context, struct{}) (any, error) { // dry four times a day
				return map[string]int{"value": 50 * int(10+6*math.Cos(2*math.Pi*time.Since(start).Hours()/6))}, nil
			})))

		ctx, stop := shutdown.Context(t.Context())
		wait := daemon.runParts(ctx, stop) // with no socket, whose wait is not on the test's clock
		defer func() {
			stop()
			testenv.Must(t, wait())
			testenv.Must(t, daemon.Close())
		}()
		for _, call := range busyShed() {
			reply := daemon.registry.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: call[0], Args: json.RawMessage(call[1])})
			if !reply.OK {
				t.Fatalf("%s: %+v", call[1], reply.Error)
			}
		}
		time.Sleep(time.Duration(settled)*day + time.Minute)
		before := weigh(t, home)
		time.Sleep(time.Duration(days-settled) * day)
		after := weigh(t, home)

		for name, daily := range map[string]int{"lamp": 1, "pump": 4, "fan": 72} {
			if got := switched[name].Load(); got != int64(daily*days) {
				t.Errorf("the %s was switched %d times in %d days, and not %d times a day", name, got, days, daily)
			}
		}
		if got := console.lines.Load(); got < int64(2*72*days) || warnings.lines.Load() > 0 {
			t.Errorf("there were %d messages and %d warnings", got, warnings.lines.Load())
		}
		grown := after.heap > before.heap+256<<10 || after.database > before.database+before.database/10
		if after.goroutines > before.goroutines || grown && settled > 0 {
			t.Error("it has grown")
		}
		t.Logf("day %d: %+v; day %d: %+v; %d messages, %d commits", settled, before, days, after, console.lines.Load(), daemon.store.Commits())
	})
}

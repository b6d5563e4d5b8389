package footprint

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

const (
	defaultColumn = "Default"
	slimColumn    = "`slim`"
	floorColumn   = "floor"
	peerColumn    = "PicoClaw"

	aRead    = `"tool":"peripheral_list"`
	aPublish = `"tool":"event_publish","args":{"event_type":"bench"}`
)

// BenchmarkFootprint takes turns among the subjects in every measure, so that what
// else the machine does weighs on all alike.
func BenchmarkFootprint(t *testing.B) {
	built(t, defaultBuild)
	b := newBench(t)
	subjects := []subject{b.own(defaultColumn, defaultBuild, 1), b.own(slimColumn, slimBuild, 1), b.floor()}
	if peer := os.Getenv("EDGECLAW_TEST_PEER"); peer != "" {
		subjects = append(subjects, b.peer(peer))
	}
	results := &table{}
	size := results.row("Binary", "%.1f MB").atMost(defaultColumn, 0.6, peerColumn).atMost(slimColumn, 1.8, floorColumn)
	for _, s := range subjects {
		results.columns = append(results.columns, s.name)
		size.add(s.name, float64(sizeOf(t, s.binary))/1e6)
	}
	b.commandLine(results, subjects)
	b.roundTrips(results, subjects[:3])
	b.durableCommands(results)
	b.durableCommandsOnASlowDisk(results)
	if !testing.Short() {
		b.memory(results, subjects)
	}
	fmt.Print("\n", results, "\n")
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (b *bench) commandLine(results *table, subjects []subject) {
	version := results.row("`version`", "%.1f ms").atMost(defaultColumn, 0.5, peerColumn)
	agent := results.row("`agent -m hi`", "%.1f ms").atMost(defaultColumn, 0.5, peerColumn)
	request := results.row("First model request", "%.0f B").atMost(defaultColumn, 0.4, peerColumn)
	var installed []*instance
	for _, s := range subjects {
		installed = append(installed, b.install(s))
	}
	timed := func(i *instance, into *row, args ...string) string {
		began := time.Now()
		output := b.run(command(i.binary, i.home, args...))
		into.add(i.name, milliseconds(time.Since(began)))
		return output
	}
	for range 300 {
		for _, i := range installed {
			timed(i, version, "version")
		}
	}
	for turn := range 100 {
		for _, i := range installed {
			if i.prompt == nil {
				continue
			}
			if output := timed(i, agent, i.prompt(turn)...); !strings.Contains(output, greeting) {
				b.t.Fatalf("%s did not pass on the model's answer:\n%s", i.name, output)
			}
			if turn == 0 {
				request.add(i.name, float64(b.lastRequest.Load()))
			}
		}
	}
}

func (b *bench) roundTrips(results *table, subjects []subject) {
	median := results.row("MQTT round trip of a read, p50", "%.2f ms").atMost(defaultColumn, 2, floorColumn)
	tail := results.row("The same, p99", "%.2f ms").atMost(defaultColumn, 2, floorColumn)
	tail.samples, tail.quantile = median.samples, 0.99
	var callers []*caller
	for _, s := range subjects {
		i := b.start(s)
		defer i.daemon.Stop(syscall.SIGKILL)
		callers = append(callers, b.callersOf(i, 1)...)
	}
	for range 100 {
		for i, c := range callers {
			for range 100 {
				median.add(subjects[i].name, milliseconds(c.call(aRead)))
			}
		}
	}
}

func (b *bench) memory(results *table, subjects []subject) {
	rss := results.row("Idle RSS", "%.1f MiB").atMost(defaultColumn, 0.5, peerColumn).atMost(slimColumn, 1.5, floorColumn)
	anonymous := results.row("Its anonymous part", "%.1f MiB").atMost(defaultColumn, 0.5, peerColumn)
	peak := results.row("Peak RSS until then", "%.1f MiB")
	later := results.row("Idle RSS three minutes on", "%.1f MiB").atMost(defaultColumn, 0.5, peerColumn).atMost(slimColumn, 1.5, floorColumn)
	wakeUps := results.row("Idle wake-ups a minute", "%.0f").atMost(defaultColumn, 0.05, peerColumn)
	written := results.row("Written to disk in an idle minute", "%.0f B")
	written.quantile, written.targets = 1, []target{{subject: defaultColumn, against: written.of(defaultColumn), text: "0"}}
	after := results.row("Anonymous, a minute after 10,000 commands, a flash and a prompt", "%.1f MiB")
	after.targets = []target{{subject: defaultColumn, times: 1, plus: 2, against: anonymous.of(defaultColumn), text: "≤ idle + 2 MiB"}}

	var idle []*instance
	for range 5 {
		for _, s := range subjects {
			idle = append(idle, b.start(s))
		}
	}
	time.Sleep(20 * time.Second)
	first := map[*instance]usage{}
	for _, i := range idle {
		first[i] = usageOf(b.t, i.pid)
		rss.add(i.name, first[i].rss)
		anonymous.add(i.name, first[i].anonymous)
		peak.add(i.name, first[i].peak)
	}
	// Three minutes take in the collection that Go forces every two, and the first snapshot.
	time.Sleep(2 * time.Minute)
	second := map[*instance]usage{}
	for _, i := range idle {
		second[i] = usageOf(b.t, i.pid)
	}
	time.Sleep(time.Minute)
	for _, i := range idle {
		now := usageOf(b.t, i.pid)
		later.add(i.name, now.rss)
		wakeUps.add(i.name, (now.wakeUps-first[i].wakeUps)/3)
		written.add(i.name, now.written-second[i].written)
	}

	for _, i := range idle[:3] {
		b.work(i)
	}
	time.Sleep(time.Minute)
	for _, i := range idle[:3] {
		after.add(i.name, usageOf(b.t, i.pid).anonymous)
	}
}

func (b *bench) work(i *instance) {
	callers := b.callersOf(i, 8)
	together(callers, 5000, func(int) string { return aRead })
	together(callers, 5000, func(int) string { return aPublish })
	sketch := base64.StdEncoding.EncodeToString(sim.Program(b.uno, "new", 8<<10).IntelHex())
	callers[0].call(fmt.Sprintf(`"tool":"hardware_flash","args":{"data":%q,"expect":"new"}`, sketch))
	callers[0].call(`"prompt":"hi"`)
}

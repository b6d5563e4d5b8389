package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/status"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

const failingJob = "[[cron]]\nname = 'report'\nschedule = '@yearly'\ntool = 'file_read'\nargs = { path = 'absent.txt' }\n"

func TestStatusShowsWhatIsWrong(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		port, _ := simulatedUno(t)
		broker := mosquitto.Start(t)
		broker.Stop()
		h := prepare(newHost(t, "mqtt.broker = %q\n"+unoOnPort+unoConfig+failingJob, broker.URL(), port, filepath.Join(t.TempDir(), "gone")))
		wantParts(t, h.run("status"), "Outbox    empty", "never run", "none in the last 24 h")
		h.queueMessage("mqtt", "phone", "hello")
		h.start("cron", "run", "report").Wait()
		wantParts(t, h.run("status", "--hours", "2"), "Boards    arduino-uno  MISSING", "uno          present, arduino-uno at "+port,
			broker.Address(), "!connected to tcp", "FAILED", "1 waiting", "job report: ", "absent.txt", "!Not shown")
		wantParts(t, h.run("status", "--json"), `"waiting":1`, `"connected":false`, `"hours":24`)
		if refused := h.start("status", "--hours", "0"); refused.Wait() == 0 || !strings.Contains(refused.Output(), "hours") {
			t.Errorf("no hours gave %s", refused.Output())
		}
	})
}

func TestStatusFitsAScreenAndStaysText(t *testing.T) {
	s := status.Report{Missing: map[string]string{"outbox_status": "denied"}}
	for i := range 64 {
		s.Boards = append(s.Boards, status.Board{Name: fmt.Sprint("b", i), Present: i < 58})
		s.Jobs = append(s.Jobs, status.Job{ID: fmt.Sprint("j", i), State: "paused"})
		s.Failures = append(s.Failures, status.Failure{What: "shell", Message: strings.Repeat("\x1b[2J\n", 99)})
	}
	screen := statusScreen(s, "edgeclaw run", (&cli{device: "shed"}).again)
	wantParts(t, screen, "b58  MISSING", "and 60 more, 2 in trouble: `edgeclaw peripheral list --device shed`", "Outbox    not known", "outbox_status: denied", "!\x1b")
	if lines := strings.Count(screen, "\n"); lines > 23 {
		t.Errorf("it has %d lines:\n%s", lines, screen)
	}
}

func getPage(t *testing.T, port, path string) string {
	t.Helper()
	response, err := http.Get("http://127.0.0.1:" + port + path)
	testenv.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s, %s, %v", path, response.Status, body, err)
	}
	return string(body)
}

const printSamples = `import sys
from prometheus_client.parser import text_string_to_metric_families as parse
for family in parse(open(sys.argv[1]).read()):
    for s in family.samples: print(family.type, s.name, *s.labels.values(), int(s.value))`

func TestALostBrokerShowsInTheMetricsAndIsHealthy(t *testing.T) {
	t.Parallel()
	testenv.File(t, "/usr/lib/python3/dist-packages/prometheus_client", "python3-prometheus-client")
	board, _ := simulatedUno(t)
	broker, port := mosquitto.Start(t), mosquitto.FreePort(t)
	h := newHost(t, "device = 'shed'\nmqtt.broker = %q\nmetrics.listen = %q\n"+unoOnPort+failingJob, broker.URL(), port, board)
	h.daemon().Await("serving /healthz")
	if status := result[status.Report](t, newRemote(t, broker.Client).call("status", nil)); !status.Daemon || !status.Broker.Connected || status.Listener != nil {
		t.Errorf("over MQTT: %+v", status)
	}
	h.start("cron", "run", "report").Wait()
	broker.Kill()
	testenv.Eventually(t, "the loss", func() bool { return strings.Contains(getPage(t, port, "/metrics"), "\nedgeclaw_broker_connected 0") })
	h.queueMessage("mqtt", "phone", "hello")
	wantParts(t, getPage(t, port, "/healthz"), "ok\n")
	testenv.Eventually(t, "the reason", func() bool { return strings.Contains(h.run("status"), "fix: start the broker") })
	wantParts(t, h.run("status"), "NOT CONNECTED", "connection refused", "1 KiB received since", "metrics at http://127.0.0.1:"+port)

	page := testenv.Write(t, t.TempDir(), "page", getPage(t, port, "/metrics"))
	samples := testenv.Run(t, ".", "/usr/bin/python3", "-c", printSamples, page)
	wantParts(t, samples, "gauge edgeclaw_board_present uno arduino-uno 1\n", "gauge edgeclaw_job_last_run_timestamp_seconds report ",
		"counter edgeclaw_broker_connections_total ", "gauge edgeclaw_missing_sources 0\n", "!edgeclaw_outbox_messages 0", "!unknown", "!untyped",
		"counter edgeclaw_broker_sent_bytes_total ", "!sent_bytes_total 0", "!received_bytes_total 0")
	manual := string(testenv.Read(t, "../../docs/status.md"))
	for line := range strings.Lines(samples) {
		wantParts(t, manual, "`"+strings.TrimPrefix(strings.Fields(line)[1], "edgeclaw_")+"`")
	}
}

func TestATakenPortStopsNothingAndAReloadMovesTheListener(t *testing.T) {
	t.Parallel()
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer holder.Close()
	h := newHost(t, "metrics.listen = %q", holder.Addr())
	daemon := h.daemon()
	daemon.Await("cannot serve /healthz")
	wantParts(t, h.run("status"), "running for", "NO METRICS", "in use")
	port := mosquitto.FreePort(t)
	testenv.Write(t, h.home, "config.toml", fmt.Sprintf("metrics.listen = %q", port))
	daemon.Signal(syscall.SIGHUP)
	daemon.Await("serving /healthz")
	wantParts(t, getPage(t, port, "/healthz"), "ok\n")
}

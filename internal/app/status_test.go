package app

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/channel/metrics"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/status"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestTheListenerIsOffOrOnTheLoopbackUnlessTold(t *testing.T) {
	const refused = "refused"
	for table, want := range map[string]string{
		"": "", "enabled = false\nlisten = '80'": "", "enabled = true": "127.0.0.1:9464",
		"listen = '81'": "127.0.0.1:81", "listen = ':81'": "127.0.0.1:81", "listen = ' HTTP://LocalHost:81/'": "127.0.0.1:81",
		"listen = '[::1]:81'": "[::1]:81", "listen = '0.0.0.0:81'": "0.0.0.0:81",
		"listen = '0'": refused, "listen = '65536'": refused, "listen = '127.0.0.1'": refused, "listen = 'shed:81'": refused,
	} {
		settings, err := config.Parse("home", "config.toml", []byte("\ufeff[metrics]\r\n"+table))
		testenv.Must(t, err)
		got, err := settings.MetricsAddress()
		if err != nil && strings.Contains(err.Error(), "line 2") {
			got = refused
		}
		if got != want {
			t.Errorf("%q gave %q and %v, want %q", table, got, err, want)
		}
	}
}

const troubledConfig = `mqtt.broker = 'tcp://127.0.0.1:1'
metrics.enabled = true
[[peripherals.boards]]
board = 'arduino-uno'
path = '/nowhere/port'
[[cron]]
name = 'report'
schedule = '@daily'
tool = 'file_read'
args = { path = 'private-job' }
`

// troubled has a failure of each kind, whose text says "private". It is never run, and so connects to nothing.
func troubled(t *testing.T, policy string, options Options) *Daemon {
	d, err := load(t, policy+"\n"+troubledConfig, options)
	testenv.Must(t, err)
	for tool, args := range map[string]string{
		"cron_run": `{"name": "report"}`, "file_edit": `{"path": "private-call", "old_string": "a", "new_string": "b"}`,
		"channel_send": `{"channel": "mqtt", "recipient": "private-recipient", "message": "hello"}`,
	} {
		d.registry.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool, Args: json.RawMessage(args)})
	}
	d.events.Add("board_unplugged", map[string]string{"board": "arduino-uno"})
	return d
}

func statusFor(t *testing.T, d *Daemon, who tools.Principal) (report status.Report, text string) {
	reply := d.registry.Call(t.Context(), who, tools.Request{Tool: "status"})
	if !reply.OK {
		t.Fatal(reply.Error)
	}
	testenv.Must(t, json.Unmarshal(reply.Result, &report))
	return report, string(reply.Result)
}

func TestStatusShowsARemoteCallerNoMoreThanItsSources(t *testing.T) {
	d := troubled(t, "", Options{})
	_, own := statusFor(t, d, tools.Principal{Origin: tools.CLI})
	report, remote := statusFor(t, d, tools.Principal{Origin: tools.MQTT})
	var page metrics.Page
	d.reporter.Collect(t.Context(), &page)
	for _, private := range []string{"private-job", "private-call", "private-recipient", "127.0.0.1:1", "127.0.0.1:9464"} {
		if !strings.Contains(own, private) || strings.Contains(remote+page.String(), private) {
			t.Errorf("%s: the host's user got\n%s\nand others\n%s\n%s", private, own, remote, &page)
		}
	}
	if len(report.Boards) != 1 || len(report.Jobs) != 1 || report.Outbox.Waiting != 1 || !strings.Contains(remote, "board_unplugged arduino-uno") {
		t.Errorf("a remote caller got %s", remote)
	}
}

func TestStatusLeavesOutWhatPolicyRefusesAndAsksNobody(t *testing.T) {
	var log bytes.Buffer
	d := troubled(t, "policy.mqtt = { deny = ['peripheral_list', 'event_list', 'state_status', 'audit_list'], ask = ['cron_list', 'outbox_status'] }",
		Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	report, text := statusFor(t, d, tools.Principal{Origin: tools.MQTT})
	if len(report.Missing) != 6 || len(report.Boards)+len(report.Jobs)+len(report.Failures) > 0 || report.Outbox != nil || report.State != nil {
		t.Errorf("got %s", text)
	}
	if strings.Contains(log.String(), "refused") {
		t.Errorf("the log has %s", &log)
	}
}

func TestLookingWritesNothing(t *testing.T) {
	d, err := load(t, troubledConfig, Options{})
	testenv.Must(t, err)
	before := testenv.Read(t, d.config.Home.Database())
	statusFor(t, d, tools.Principal{Origin: tools.CLI})
	d.reporter.Collect(t.Context(), &metrics.Page{})
	testenv.Must(t, d.reporter.Health(t.Context()))
	testenv.Must(t, d.Close()) // which writes what was put off
	if !bytes.Equal(before, testenv.Read(t, d.config.Home.Database())) {
		t.Error("the state has changed")
	}
}

func TestOnlyADamagedStateIsUnhealthy(t *testing.T) {
	d := troubled(t, "", Options{})
	testenv.Must(t, d.reporter.Health(t.Context()))
	file, err := os.OpenFile(d.config.Home.Database(), os.O_WRONLY, 0)
	testenv.Must(t, err)
	defer file.Close()
	testenv.Eventually(t, "ill health", func() bool {
		_, err = file.WriteAt(make([]byte, 2*os.Getpagesize()), 0)
		return err == nil && d.reporter.Health(t.Context()) != nil
	})
}

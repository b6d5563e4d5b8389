package store_test

import (
	"compress/gzip"
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/service/audit"
	"github.com/edgeclaw/edgeclaw/internal/service/cron"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

type pump struct {
	Seconds int `json:"seconds"`
}

// daemon runs the store's owners on db until the test ends.
func daemon(t *testing.T, db *store.Store, deliver func(context.Context, outbox.Message) error) *tools.Registry {
	log := audit.New(db)
	registry := tools.NewRegistry(tools.Options{Auditor: log, Policy: tools.Policy{
		Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"write"}}},
	}})
	box := outbox.New(outbox.Options{Store: db, Channels: map[string]outbox.Channel{"mqtt": {Send: deliver}}})
	scheduler := cron.New(cron.Options{
		Store: db, Registry: registry, Outbox: box,
		Jobs: []cron.Job{{Name: "flush", Schedule: "@every 1h", Tool: "pump", Args: []byte(`{"seconds":50}`), Deliver: &cron.Delivery{Channel: "mqtt"}}},
	})
	check(t, registry.Add(append(log.Tools(), scheduler.Tools()...)...))
	check(t, registry.Add(tools.New(tools.Spec[pump]{Name: "pump", Risk: []tools.Class{tools.Write}},
		func(_ context.Context, args pump) (pump, error) {
			time.Sleep(time.Duration(args.Seconds) * time.Second)
			return args, nil
		})))
	done := make(chan error)
	for _, run := range []func(context.Context) error{box.Run, scheduler.Run} {
		go func() { done <- run(t.Context()) }()
		t.Cleanup(func() { check(t, <-done) })
	}
	synctest.Wait()
	return registry
}

func unpack(t *testing.T, fixture string) string {
	packed, err := os.Open(fixture)
	check(t, err)
	defer packed.Close()
	reader, err := gzip.NewReader(packed)
	check(t, err)
	data, err := io.ReadAll(reader)
	check(t, err)
	path := newPath(t)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// The fixture is a format 1 file as a power cut left it at 07:00:10, with the job
// flush running and the job soil added over MQTT. Users have such files, so it
// is never made again: a new format brings a migration and a fixture of its own.
func TestFormat1StillOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 12, 1, 7, 10, 0, 0, time.UTC)))
		deliveries := make(chan string, 8)
		registry := daemon(t, open(t, unpack(t, "testdata/format1.db.gz")), func(_ context.Context, m outbox.Message) error {
			deliveries <- m.Recipient + " " + string(m.Payload)
			return nil
		})
		call := func(tool string) string {
			return string(registry.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: tool}).Result)
		}
		want := func(got string, parts ...string) {
			t.Helper()
			for _, part := range parts {
				if !strings.Contains(got, part) {
					t.Errorf("%s lacks %s", got, part)
				}
			}
		}
		want(<-deliveries, `flush {`, `"job":"flush"`, `"time":"2026-12-01T07:00:00Z"`, `"code":"interrupted"`)
		want(call("cron_list"), `"next_run":"2026-12-01T08:00:00Z"`,
			`"name":"soil","schedule":"30 7 * * *","timezone":"Europe/Berlin","tool":"pump","args":{"seconds":2}`,
			`"origin":"mqtt","key":"ops","by_model":true,"state":"scheduled","next_run":"2026-12-02T06:30:00Z"`,
			`"last_run":{"time":"2026-12-01T06:30:00Z"`, `"ok":true,"result":{"seconds":2}},"last_delivery":{"time":"2026-12-01T06:30:02Z"`)
		want(call("audit_list"),
			`"principal":{"origin":"config"},"tool":"pump","args":{"seconds":50},"needs":["write"],"outcome":"interrupted"}`,
			`"tool":"pump","args":{"seconds":2},"needs":["write"],"outcome":"ok","duration_ms":2000}`,
			`"outcome":"failed","error":{"code":"not_found","message":"there is no job named \"gone\""}`,
			`{"time":"2026-12-01T06:00:00Z","request_id":"a1","principal":{"origin":"mqtt","key":"ops","model":true},"tool":"cron_add"`)
		got := <-deliveries
		for strings.HasPrefix(got, "flush ") && time.Now().Day() < 3 {
			got = <-deliveries
		}
		want(got, `bed {`, `"job":"soil"`, `"time":"2026-12-02T06:30:00Z"`, `"ok":true`)
	})
}

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

// withLargeState returns a host whose state is too large to be read whole at each start.
func withLargeState(t *testing.T, config string, args ...any) host {
	h := newHost(t, config, args...)
	db, err := store.Open(h.database())
	testenv.Must(t, err)
	testenv.Must(t, db.Update(func(tx *bolt.Tx) (err error) {
		for i := range 2000 {
			err = errors.Join(err, store.Put(tx, "filler", fmt.Appendf(nil, "%05d", i), map[string]string{"text": strings.Repeat("x", 900)}))
		}
		return err
	}))
	testenv.Must(t, db.Close())
	h.run("cron", "add", "early", "@yearly", "--tool", "peripheral_list") // which takes a snapshot
	return h
}

// garbleOneRecord damages a page that no command reads.
func (h host) garbleOneRecord() {
	garbled := bytes.ReplaceAll(testenv.Read(h.t, h.database()), []byte(`01000{"text":"x`), []byte(`01000{"text":""`))
	testenv.Must(h.t, os.WriteFile(h.database(), garbled, 0o600))
}

func TestTheDaemonRecoversFromDeepDamageThatItFindsWhileItServes(t *testing.T) {
	t.Parallel()
	h := withLargeState(t, "")
	h.daemon().Stop(syscall.SIGTERM)
	h.garbleOneRecord()
	daemon := h.daemon()
	daemon.Await("STATE LOST")
	daemon.Until("it to take work again", func() bool { return h.addJob("new").OK })
	wantParts(t, daemon.Output()+h.run("cron", "list"), "stopping, to go on from the last snapshot", "early", "new")
	h.run("state", "check")
}

func TestAfterAKillDeepDamageIsFoundBeforeWorkIsTaken(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t)
	client := mosquitto.ClientFor(t, broker.URL())
	h := withLargeState(t, "device = 'shed'\npolicy.mqtt.allow = ['read', 'write']\nmqtt.broker = %q", broker.URL())
	replies := client.Subscribe("edgeclaw/shed/reply/#")
	daemon := h.daemon()
	daemon.Await("connected to the MQTT broker")
	daemon.Until("its mark", func() bool { _, err := os.Stat(h.database() + ".running"); return err == nil })
	daemon.Stop(syscall.SIGKILL)
	h.garbleOneRecord()

	client.Publish("edgeclaw/shed/cmd", []byte(`{"id":"waited","tool":"cron_add","args":{"name":"waited","schedule":"@yearly","tool":"peripheral_list"}}`))
	daemon = h.daemon()
	wantParts(t, string(replies.NextOn("edgeclaw/shed/reply/waited").Payload), `"ok":true`)
	daemon.Await("STATE LOST")
	wantParts(t, h.run("cron", "list"), "early", "waited")
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

// manualsSigner signs with the script in docs/signing.md, as it is written there.
func manualsSigner(t *testing.T, keyFile string) func(target, request string) []byte {
	testenv.File(t, "/usr/lib/python3/dist-packages/jwt", "python3-jwt")
	testenv.File(t, "/usr/lib/python3/dist-packages/cryptography", "python3-cryptography")
	_, script, _ := strings.Cut(string(testenv.Read(t, "../../docs/signing.md")), "```python\n")
	script, _, _ = strings.Cut(script, "```")
	path := testenv.Write(t, t.TempDir(), "sign.py", script)
	return func(target, request string) []byte {
		return []byte(testenv.Run(t, ".", "/usr/bin/python3", path, keyFile, target, request))
	}
}

func TestAKeysLifeOnADevice(t *testing.T) {
	t.Parallel()
	laptop, broker := newHost(t, ""), mosquitto.Start(t)
	key := result[shownKey](t, decode[tools.Reply](t, []byte(laptop.run("keys", "new", "--name", "alice", "--json"))))
	sign, label := manualsSigner(t, key.File), key.PublicKey.Label("alice")
	open := fmt.Sprintf("device = 'shed'\ngroups = ['farm']\nwatch = [{ name = 'door', topic = 'barn/door', tool = 'cron_list' }]\n"+
		"[mqtt]\nbroker = %q\n[policy.mqtt]\nallow = ['write']\n[approvals]\nmqtt = true\n[home_assistant]\nenabled = true\n", broker.URL())
	closed := open + "[signing]\nrequired = true\n"
	device := newHost(t, "%s", open)
	daemon, person := device.daemon(), newRemote(t, broker.Client)
	events := broker.Subscribe("edgeclaw/shed/event/config_reloaded")
	reload := func(config string) {
		testenv.Write(t, device.home, "config.toml", config)
		daemon.Signal(syscall.SIGHUP)
		events.Next()
	}
	send := func(target, id string, message []byte) string {
		broker.Publish("edgeclaw/"+target+"/cmd", message)
		return string(person.replies.NextOn("edgeclaw/shed/reply/" + id).Payload)
	}
	const addJob = `{"id":"%[1]s","tool":"cron_add","args":{"name":"%[1]s","schedule":"@every 1h","tool":"cron_list"}}`

	wantParts(t, send("shed", "old", fmt.Appendf(nil, addJob, "old")), `"ok":true`)
	reload(closed + strings.Replace(key.Config, `"read"`, `"write"`, 1))
	wantParts(t, send("shed", "plain", fmt.Appendf(nil, addJob, "plain")), `"denied"`, "not signed")

	message := sign("@farm", fmt.Sprintf(addJob, "hers"))
	wantParts(t, send("shed", "hers", message), `"bad_signature"`, "@farm")
	wantParts(t, send("@farm", "hers", message), `"ok":true`, label)
	wantParts(t, send("@farm", "_", append(message, ' ')), `"bad_signature"`)
	wantParts(t, send("shed", "sh", sign("shed", `{"id":"sh","tool":"shell","args":{"command":"true"}}`)), `"denied"`, "[signing.keys.alice]")
	wantParts(t, device.run("call", "audit_list", "limit=1", "--json"), label)
	device.run("call", "cron_run", "name=hers")

	checkup := device.start("doctor")
	checkup.Wait()
	wantParts(t, checkup.Output(), "trusted keys: alice", "the watch door", "Home Assistant's switches", "approve topic", "cron_remove name=old")
	if strings.Contains(checkup.Output(), "job hers") {
		t.Error("doctor takes a signed job for unsigned")
	}

	reload(closed)
	wantParts(t, send("shed", "late", sign("shed", `{"id":"late","tool":"cron_list"}`)), `"bad_signature"`, "trusts")
	run := device.start("call", "cron_run", "name=hers")
	run.Wait()
	wantParts(t, run.Output(), label, "no longer trusted")
}

func TestKeysNewAndShow(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	refused := func(status int, want string, args ...string) {
		t.Helper()
		process := h.start(append([]string{"keys"}, args...)...)
		if got := process.Wait(); got != status {
			t.Errorf("%v ended with status %d", args, got)
		}
		wantParts(t, process.Output(), want)
	}
	refused(1, "edgeclaw keys new", "show")
	refused(2, "not a valid name", "new", "--name", "a.b")
	refused(2, "workspace", "new", filepath.Join(h.home, "workspace", "key"))
	made := h.run("keys", "new", "--name", "ann")
	refused(1, "there already", "new")
	refused(1, "not a whole PEM file", "show", filepath.Join(h.home, "config.toml"))
	path := filepath.Join(h.home, signature.FileName)
	key, err := signature.Load(path)
	testenv.Must(t, err)
	for _, printed := range []string{made, h.run("keys", "show", "--name", "ann")} {
		wantParts(t, printed, fmt.Sprintf("[signing.keys.ann]\npublic_key = %q\n", key.Public()))
	}
	testenv.Must(t, os.Chmod(path, 0o644))
	checkup := h.start("doctor")
	checkup.Wait()
	wantParts(t, checkup.Output(), "other users may read the private key")
}

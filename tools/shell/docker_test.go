package shell

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/podman"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestTheConfigDecidesWhatAContainerReaches(t *testing.T) {
	newRig(t, Options{}).refuses(tools.Unavailable, "enabled = true", "docker_exec", `{"command": "ls"}`)
	newRig(t, Options{Docker: Docker{Enabled: true, Engine: "/no/podman"}}).refuses(tools.Unavailable, "apt install", "docker_exec", `{"command": "ls"}`)
	r := newRig(t, Options{Docker: Docker{Enabled: true, Engine: "false", Containers: []string{"db"}}})
	r.refuses(tools.Denied, "images under [docker]", "rune@docker-exec", `{"command": "ls", "image": "--privileged"}`)
	r.refuses(tools.Denied, "containers under [docker]", "docker_exec", `{"command": "ls", "container_id": "d"}`)
	r.refuses(tools.InvalidArgs, "image already", "docker_exec", `{"command": "ls", "container_id": "db", "image": "alpine:3.20"}`)
	r.gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"exec"}}}})
	r.as(tools.Principal{Origin: tools.MQTT}).refuses(tools.Denied, "net", "docker_exec", `{"command": "ls", "container_id": "db"}`)
	r.options.Hide = []string{r.options.Workspace + "/config.toml"}
	testenv.Must(t, r.gate.Replace(New(r.options)...))
	r.refuses(tools.Unavailable, "must be hidden", "docker_exec", `{"command": "ls"}`)
}

func TestSweepOfRealContainers(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it takes a while: make sweep runs it")
	}
	engine := podman.WithBusybox(t)
	r := newRig(t, Options{Docker: Docker{Enabled: true, Engine: "podman", Image: podman.Image, Images: []string{"localhost/absent"}, Containers: []string{"db"}}})
	testenv.Write(t, r.options.Workspace, "in", "soil\n")

	var got dockerResult
	r.do(&got, "docker_exec", `{"command": "pwd; cp in out; cat; ls /sys/class/net; grep CapEff /proc/self/status; echo err >&2"}`)
	want := dockerResult{Stdout: "/workspace\nlo\nCapEff:\t0000000000000000\n", Stderr: "err\n", Image: podman.Image, Workdir: "/workspace"}
	if got != want || string(testenv.Read(t, r.options.Workspace+"/out")) != "soil\n" {
		t.Errorf("got %+v", got)
	}
	if err := r.try(&got, "docker_exec", `{"command": "--help"}`); err == nil || err.Code != tools.Failed || got.ExitCode != 127 {
		t.Errorf("an option as the command: got %+v, %v", got, err)
	}
	r.refuses(tools.Unavailable, "podman pull localhost/absent", "docker_exec", `{"command": "ls", "image": "localhost/absent"}`)
	r.refuses(tools.Timeout, "timeout_seconds", "docker_exec", `{"command": "sleep 600", "timeout_seconds": 0.05}`)

	// This one has left the tether's reach, so only force removes it.
	ctx, cancel := context.WithCancel(t.Context())
	replied := make(chan tools.Reply, 1)
	go func() {
		replied <- r.gate.Call(ctx, r.who, tools.Request{Tool: "docker_exec", Args: []byte(`{"command": "echo so far; exec setsid sh -c ': >running; sleep 600'"}`)})
	}()
	testenv.Eventually(t, "the container runs", func() bool {
		_, err := os.Stat(filepath.Join(r.options.Workspace, "running"))
		return err == nil
	})
	cancel()
	if reply := <-replied; reply.OK || reply.Error.Code != tools.Cancelled || reply.Error.Hint != "" || !strings.Contains(string(reply.Error.Details), "so far") {
		t.Errorf("cancelled: got %+v", reply.Error)
	}
	if left := engine("ps", "--all", "--quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}

	engine("run", "--detach", "--network=none", "--name=db", "--hostname=db", podman.Image, "sleep", "900")
	got = dockerResult{}
	if r.do(&got, "docker_exec", `{"command": "sleep 600 >/dev/null 2>&1 & hostname", "container_id": "db"}`); got != (dockerResult{Stdout: "db\n", Container: "db"}) {
		t.Errorf("in a running container: got %+v", got)
	}
	r.refuses(tools.Timeout, "timeout_seconds", "docker_exec", `{"command": "sleep 600", "container_id": "db", "timeout_seconds": 1}`)
	testenv.Eventually(t, "the container is as it was", func() bool {
		running := engine("exec", "db", "ps")
		return strings.Contains(running, "sleep 900") && !strings.Contains(running, "sleep 600")
	})
}

package plugins

import (
	"fmt"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/podman"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAContainerNeedsAnEngineThatWorks(t *testing.T) {
	s := newSite(t)
	s.write("c.yaml", "name: c\nruntime: container\nmodule: image\ntimeout_ms: 120000")
	s.Engine = "/no/podman"
	s.load()
	s.fails("c", `{}`, tools.Unavailable, "is not installed", "apt install podman")
}

func TestSweepOfContainerPlugIns(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("it takes a while: make sweep runs it")
	}
	engine, s := podman.WithBusybox(t), newSite(t)
	s.Engine = "podman"
	declare := func(name, script, more string) {
		s.write(name+".yaml", fmt.Sprintf("name: %s\nruntime: container\nmodule: %s\ncommand: [sh, -c, %q]\n%s", name, podman.Image, script, more))
	}
	const patient = "timeout_ms: 120000\n"
	testenv.Write(t, s.Sandbox.Workspace, "note", `{"wet":true}`)
	declare("bare", `read -r input; touch /tmp/x; echo "{\"input\":$input,\"links\":\"$(ls /sys/class/net)\"}"`, patient)
	declare("blind", "cat /workspace/note", patient)
	declare("files", "cp note copy && cat copy", patient+"capabilities: [filesystem]")
	declare("rubbish", "echo hello", patient)
	declare("loop", "while :; do :; done", "timeout_ms: 1500")
	declare("eat", "exec dd if=/dev/zero of=/dev/null bs=100M count=1", patient+"memory_mb: 32")
	s.write("absent.yaml", "name: absent\nruntime: container\nmodule: localhost/absent\n"+patient)
	s.load()

	s.gives("bare", `{"a": "$(x)"}`, `{"input":{"a":"$(x)"},"links":"lo"}`)
	s.fails("blind", `{}`, tools.Failed, "add filesystem to capabilities")
	s.gives("files", `{}`, `{"wet":true}`)
	s.fails("rubbish", `{}`, tools.Failed, `printed "hello"`)
	s.fails("loop", `{}`, tools.Timeout, "did not finish in 1.5s")
	s.fails("eat", `{}`, tools.TooLarge, "32 MiB")
	s.fails("absent", `{}`, tools.Unavailable, "podman pull localhost/absent")
	if left := engine("ps", "--all", "--quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

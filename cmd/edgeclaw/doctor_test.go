package main

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestDoctorSaysWhichSandboxIsInForce(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	ran := decode[struct{ Sandbox string }](t, []byte(h.run("call", "shell", "command=true")))
	if ran.Sandbox != "none" {
		wantParts(t, h.run("doctor"), "ok       sandbox: "+ran.Sandbox+" is in force")
	}
	wantParts(t, newHost(t, "sandbox.backend = 'none'").run("doctor", "--all"),
		"warning  sandbox: the sandbox is switched off, so programs run unconfined", `fix: set backend = "auto"`,
		"off      tools: prompt: no model is configured")
}

func TestDoctorFailsAtAFault(t *testing.T) {
	t.Parallel()
	h := newHost(t, "sandbox.backend = 'bubblewrap'")
	for _, args := range [][]string{{"doctor"}, {"doctor", "--json"}} {
		command := h.command(args...)
		command.Env = append(command.Env, "PATH="+t.TempDir())
		command.Args[0], _ = exec.LookPath("edgeclaw")
		process := testenv.Start(t, command)
		if status := process.Wait(); status != 1 {
			t.Errorf("%q ended with status %d", args, status)
		}
		wantParts(t, process.Output(), "fault", "so no program runs")
	}
}

// faults runs a doctor that must find one.
func (h host) faults(args ...string) string {
	h.t.Helper()
	process := h.start(append([]string{"doctor"}, args...)...)
	if status := process.Wait(); status != 1 {
		h.t.Errorf("doctor ended with status %d:\n%s", status, process.Output())
	}
	return process.Output()
}

func TestDoctorIsShortAndPutsABadConfigFirst(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	wantParts(t, h.run("doctor"), "ok       config: ", "off      daemon: not running", "disk: ", "clock: ", "`edgeclaw doctor --all`", "!prompt", "No faults.")
	h = newHost(t, "devce = 'shed'")
	wantParts(t, h.faults(), `did you mean "device"`, "disk: ", "clock: ", "!No faults")
	report := result[doctor.Report](t, decode[tools.Reply](t, []byte(h.faults("--json"))))
	if first := report.Findings[0]; report.Healthy || first.Check != "config" || first.Status != doctor.Fault {
		t.Errorf("%+v", report)
	}
}

func TestDoctorNamesWhoHoldsAPort(t *testing.T) {
	t.Parallel()
	master, port, err := pty.Open()
	testenv.Must(t, err)
	defer master.Close()
	holder := exec.Command("sleep", "120")
	holder.Stdin = port
	holding := testenv.Start(t, holder)
	testenv.Must(t, port.Close())
	h := newHost(t, unoOnPort, port.Name())
	wantParts(t, h.faults(), "fault    board uno: "+port.Name()+" is in use by ", "fuser")
	testenv.Eventually(t, "the holder's name", func() bool { return strings.Contains(h.faults(), fmt.Sprintf("sleep (pid %d)", holder.Process.Pid)) })
	holding.Stop(syscall.SIGTERM)
	wantParts(t, h.run("doctor"), "ok       board uno: ")
	h.daemon()
	wantParts(t, h.run("doctor"), "ok       board uno: ")

	wantParts(t, newHost(t, unoOnPort+"power = { on = ['no-hubctl'], off = ['no-hubctl'] }", h.home+"/ttyACM0").faults(),
		"ttyACM0 is not there", "cable", "no-hubctl is not installed")
}

func TestDoctorAsksEachModelForOneToken(t *testing.T) {
	t.Parallel()
	first := model.Start(t, model.Raw(503, `{}`))
	second := model.Start(t, model.Raw(200, `{"choices":[{"message":{"role":"assistant","content":""},"finish_reason":"length"}]}`))
	h := newHost(t, "[model]\nname = 'big'\nbase_url = %q\n[model.fallback]\nname = 'small'\nbase_url = %q", first.URL, second.URL)
	wantParts(t, h.faults(), "fault    model: the model's server failed", "ok       model.fallback: small answers")
	wantParts(t, string(second.Requests()[0].Body), `tokens":1`, "!tools")
	wantParts(t, newHost(t, "[model]\nname = 'big'\nbase_url = %q\napi_key_env = 'NO_SUCH_KEY'", first.URL).faults(), "api_key_env names is not set")
}

func TestDoctorLeavesTheDaemonsSessionAloneAndSpendsNothingForARemoteCaller(t *testing.T) {
	t.Parallel()
	broker := mosquitto.Start(t, "allow_anonymous false", "password_file "+mosquitto.PasswordFile(t, "shed", "s3cret"))
	const login = "device = 'shed'\n[mqtt]\nbroker = %q\nusername = 'shed'\npassword = %q\n"
	wantParts(t, newHost(t, login, broker.URL(), "guess").faults(), "fault    broker: ", "check username and password", "!guess")
	server := model.Start(t, model.Say("H"))
	h := newHost(t, login+"[model]\nname = 'paid'\nbase_url = %q", broker.URL(), "s3cret", server.URL)
	h.daemon()
	caller := newRemote(t, broker.With("-u", "shed", "-P", "s3cret"))
	wantParts(t, h.run("doctor"), "ok       daemon: running", "ok       broker: connected to tcp://", "paid answers", "!s3cret")
	wantParts(t, newHost(t, login, broker.URL(), "s3cret").run("doctor"), "takes the login", "warning  daemon: not running")

	testenv.Write(t, h.home, "config.toml", "private_word = 1")
	wantParts(t, string(caller.call("doctor", arguments{}).Result), "not tried", "no longer loads", `"connected"`, "!private_word", "!"+broker.Address())
	if asked, logins := len(server.Requests()), strings.Count(broker.Log(), " as edgeclaw-shed ("); asked != 1 || logins != 1 {
		t.Errorf("the model was asked %d times, and the daemon logged in %d times", asked, logins)
	}
}

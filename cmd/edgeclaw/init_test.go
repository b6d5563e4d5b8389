package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

const awkwardPassword = ` s3cret" # \n ü $x`

// interviewed runs a command line on a pty.
func (h host) interviewed(t *testing.T, line ...string) chatScreen {
	command := h.command()
	program, err := exec.LookPath(line[0])
	testenv.Must(t, err)
	command.Path, command.Args = program, line
	return chatScreen{onScreen(t, command), command}
}

// answer takes pairs of what to wait for and what to type.
func (s chatScreen) answer(dialogue ...string) {
	s.t.Helper()
	for i := 0; i < len(dialogue); i += 2 {
		s.await(dialogue[i])
		s.press(dialogue[i+1] + "\r")
	}
}

func (h host) privateConfig() *config.Config {
	h.t.Helper()
	settings, err := config.Load(config.Home(h.home), "")
	testenv.Must(h.t, err)
	if file, err := os.Stat(settings.Path); err != nil || file.Mode().Perm() != 0o600 {
		h.t.Fatalf("the config is %v, %v", file, err)
	}
	return settings
}

func (h host) mustBeEmpty() {
	h.t.Helper()
	if files, err := os.ReadDir(h.home); err != nil || len(files) > 0 {
		h.t.Errorf("the home has %v, %v", files, err)
	}
}

func guardedBroker(t *testing.T) *mosquitto.Broker {
	return mosquitto.Start(t, "allow_anonymous false", "password_file "+mosquitto.PasswordFile(t, "shed", awkwardPassword))
}

func TestInitTriesEachAnswerAndTheDaemonRunsOnTheResult(t *testing.T) {
	t.Parallel()
	h, broker := host{t, t.TempDir()}, guardedBroker(t)
	server := model.Start(t, model.Raw(http.StatusUnauthorized, `{"error":{"message":"bad key"}}`), model.Say("ok"))
	s := h.interviewed(t, "edgeclaw", "init", "--no-boards")
	s.answer("Broker: ", "http://127.0.0.1", "User name", "")
	s.await("That failed: [mqtt] broker has the unknown scheme")
	s.answer("(again, skip)", "", "Broker [", broker.URL(), "User name", "shed", "Password", "wrong")
	s.await("check username and password")
	s.answer("(again, keep, skip)", "a", "Broker ["+broker.URL(), "", "[shed]", "", "Password (not shown): ", awkwardPassword)
	s.await("\n")
	s.answer("It works", "a/b")
	s.answer("That failed: device", "barn", "Model server", server.URL, "Model name", "tiny", "variable", "sk-pasted")
	s.answer("(again, skip)", "", "Model server [", "", "[tiny]", "", "if it wants one: ", "INIT_TEST_KEY", "this try only", "first-key")
	s.answer("What now?", "", "Model server [", "", "[tiny]", "", "[INIT_TEST_KEY]", "", "this try only", "second-key")
	end := s.ends(0)
	for _, want := range []string{"broker: works", "model:  works", "needs INIT_TEST_KEY", "edgeclaw run", "edgeclaw agent"} {
		if !strings.Contains(end, want) || strings.Contains(end, "second-key") {
			t.Errorf("the end lacks %q, or shows the key:\n%s", want, end)
		}
	}
	if got := server.Requests()[1].Header.Get("Authorization"); got != "Bearer second-key" {
		t.Errorf("the model was sent %q", got)
	}
	settings := h.privateConfig()
	if text := string(testenv.Read(t, settings.Path)); settings.MQTT.Password != awkwardPassword || strings.Contains(text, "-key") || strings.Count(text, "\n") > 12 {
		t.Errorf("the config is:\n%s", text)
	}
	status := broker.With("-u", "shed", "-P", awkwardPassword).Subscribe("edgeclaw/barn/status")
	h.daemon()
	if first := status.Next(); !strings.Contains(string(first.Payload), `"online":true`) {
		t.Errorf("the first status is %s", first.Payload)
	}
}

func TestInitKeepsOrSkipsWhatFailed(t *testing.T) {
	t.Parallel()
	h, broker := host{t, t.TempDir()}, guardedBroker(t)
	server := model.Start(t, model.Raw(http.StatusNotFound, `{"error":{"message":"no such model"}}`))
	s := h.interviewed(t, "edgeclaw", "init", "--no-boards", "--name", "barn", "--broker", broker.URL(), "--model-url", server.URL, "--model", "tiny")
	s.answer("What now?", "what", "What now?", "KEEP", "no such model", "s")
	s.ends(0)
	if settings := h.privateConfig(); settings.MQTT.Broker != broker.URL() || settings.Has("model") {
		t.Errorf("the config has %+v and %+v", settings.MQTT, settings.Model)
	}
}

func TestLeavingInitWritesNothing(t *testing.T) {
	t.Parallel()
	server := model.Start(t, model.Hang())
	for name, leave := range map[string]func(chatScreen){
		"Ctrl-C": func(s chatScreen) { s.press("\x03") },
		"Ctrl-D": func(s chatScreen) { s.press("\r\x04") },
		"signal": func(s chatScreen) { testenv.Must(t, s.command.Process.Signal(os.Interrupt)) },
		"password": func(s chatScreen) {
			s.press("tcp://127.0.0.1:" + mosquitto.FreePort(t) + "\rshed\r")
			s.await("Password")
			s.press("s3cret\x03")
		},
		"try": func(s chatScreen) {
			s.press("\r" + server.URL + "\rtiny\r\r")
			testenv.Eventually(t, "the request", func() bool { return len(server.Requests()) > 0 })
			s.press("\x03")
		},
	} {
		h := host{t, t.TempDir()}
		s := h.interviewed(t, "edgeclaw", "init", "--no-boards")
		s.await("Broker: ")
		leave(s)
		if end := s.ends(exitFailed); !strings.Contains(end, "nothing was written") || strings.Contains(end, "s3cret") {
			t.Errorf("%s: %s", name, end)
		}
		h.mustBeEmpty()
	}
}

func TestInitKeepsAnEditThatWasMadeMeanwhile(t *testing.T) {
	t.Parallel()
	h := host{t, t.TempDir()}
	s := h.interviewed(t, "edgeclaw", "init", "--no-boards")
	s.answer("Broker: ", "own", "Listen on", "127.0.0.1:"+mosquitto.FreePort(t), "It works", "")
	path := testenv.Write(t, h.home, "config.toml", "# mine\n")
	s.answer("Model server", "")
	if end := s.ends(exitUsage); !strings.Contains(end, "changed it meanwhile") || string(testenv.Read(t, path)) != "# mine\n" {
		t.Error(end)
	}
}

func TestInitReplacesAConfigWhoseDaemonHasTheBrokersPort(t *testing.T) {
	t.Parallel()
	address := "127.0.0.1:" + mosquitto.FreePort(t)
	h := newHost(t, "mqtt.listen = %q", address)
	h.daemon()
	wantParts(t, h.run("init", "--no-boards", "--replace", "--listen", address), "broker: works")
	other := host{t, t.TempDir()}.start("init", "--no-boards", "--listen", address)
	if other.Wait() != exitFailed {
		t.Errorf("another's port passed: %s", other.Output())
	}
}

func TestInitInAScriptWritesOnlyWhatWorks(t *testing.T) {
	t.Parallel()
	h, broker, server := host{t, t.TempDir()}, guardedBroker(t), model.Start(t, model.Say("ok"))
	start := func(password string) *testenv.Process {
		command := h.command("init", "--json", "--no-boards", "--broker", broker.URL(), "--username", "shed",
			"--password-file", testenv.Write(t, t.TempDir(), "secret", password), "--provider", "anthropic", "--model-url", server.URL, "--model", "tiny")
		silent, open, err := os.Pipe() // an input that never ends
		testenv.Must(t, err)
		t.Cleanup(func() { silent.Close(); open.Close() })
		command.Stdin = silent
		return testenv.Start(t, command)
	}
	if wrong := start("wrong\n"); wrong.Wait() != exitFailed || !strings.Contains(wrong.Output(), "check username and password") {
		t.Error(wrong.Output())
	}
	h.mustBeEmpty()
	if right := start("\ufeff" + awkwardPassword + "\r\n\r\n"); right.Wait() != 0 || !strings.Contains(right.Output(), `"broker":"works","model":"works"`) {
		t.Error(right.Output())
	}
	if h.privateConfig().MQTT.Password != awkwardPassword || !server.Requests()[0].Anthropic {
		t.Error("the password or the provider was lost")
	}
}

func TestInitAddsToAConfigHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	for _, old := range []string{"groups = ['farm'] # mine", "\ufeffgroups = ['farm'] # mine\r\n\r\n[Sandbox]\r\n"} {
		h := host{t, t.TempDir()}
		target := testenv.Write(t, t.TempDir(), "real.toml", old)
		testenv.Must(t, os.Symlink(target, filepath.Join(h.home, "config.toml")))
		testenv.Must(t, os.Chmod(target, 0o644))
		if said := h.run("init", "--name", "barn", "--board", "arduino-uno@"+filepath.Join(h.home, "port")); !strings.Contains(said, "only its owner") {
			t.Error(said)
		}
		settings := h.privateConfig()
		if text := string(testenv.Read(t, target)); settings.Device != "barn" || len(settings.Peripherals.Boards) != 1 || !strings.Contains(text, "['farm'] # mine\n") {
			t.Errorf("%q became %q", old, text)
		}
	}
}

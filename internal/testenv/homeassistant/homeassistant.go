// Package homeassistant runs the real Home Assistant for tests, with only its MQTT
// integration. `make homeassistant` installs it.
package homeassistant

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

//go:embed run.py
var script string

// The login with which it connects.
const (
	User     = "homeassistant"
	Password = "test"
)

// Entity is what Home Assistant knows of one.
type Entity struct {
	State      string
	Attributes map[string]any
	// Device is its device's name, and Via that of the device above it.
	Device, Via string
}

// Instance is one Home Assistant. It ends with the test.
type Instance struct {
	t                    testing.TB
	python, folder, port string
	process              *testenv.Process
	input                io.WriteCloser
}

// Python returns the one that has Home Assistant. Without it the test is skipped.
func Python(t testing.TB) string {
	python := os.Getenv("EDGECLAW_TEST_HOMEASSISTANT")
	if python == "" {
		t.Skip("this is for `make homeassistant`")
	}
	return python
}

// Start returns once it runs, as a client of the broker at a loopback address.
func Start(t testing.TB, address string) *Instance {
	_, port, err := net.SplitHostPort(address)
	testenv.Must(t, err)
	i := &Instance{t: t, python: Python(t), folder: t.TempDir(), port: port}
	i.start()
	t.Log(regexp.MustCompile("started Home Assistant.*").FindString(i.process.Output()))
	t.Cleanup(func() {
		if i.checkLog(); t.Failed() {
			for id, entity := range i.Entities() {
				t.Logf("%s was %.80q", id, entity.State)
			}
		}
	})
	return i
}

func (i *Instance) start() {
	command := exec.Command(i.python, testenv.Write(i.t, i.folder, "run.py", script), i.folder, i.port)
	input, err := command.StdinPipe()
	testenv.Must(i.t, err)
	i.input, i.process = input, testenv.Start(i.t, command)
	i.process.Await("started Home Assistant")
	if i.checkLog(); i.t.Failed() {
		i.t.FailNow()
	}
}

// Restart stops it in good order, and starts it with what it had stored.
func (i *Instance) Restart() {
	i.input.Close()
	i.process.Wait()
	i.checkLog()
	testenv.Must(i.t, os.Remove(filepath.Join(i.folder, "entities.json")))
	i.start()
}

// checkLog fails the test if Home Assistant has found fault with anything that it was sent.
func (i *Instance) checkLog() {
	complaint := regexp.MustCompile(`^(ERROR|WARNING homeassistant\.(components|helpers\.(template|entity)))`)
	// Tests stop the broker, and an old release loads platforms that need its web server.
	expected := regexp.MustCompile(`MQTT server|homeassistant\.setup: .*(camera|image)`)
	for line := range strings.Lines(i.process.Output()) {
		if complaint.MatchString(line) && !expected.MatchString(line) {
			i.t.Errorf("Home Assistant logged %s", line)
		}
	}
}

// Entities are by entity id.
func (i *Instance) Entities() (entities map[string]Entity) {
	if text, err := os.ReadFile(filepath.Join(i.folder, "entities.json")); err == nil {
		testenv.Must(i.t, json.Unmarshal(text, &entities))
	}
	return entities
}

// Await waits until an entity has a state, which is "" for one that is not there.
func (i *Instance) Await(id, state string) (entity Entity) {
	i.t.Helper()
	i.process.Until(fmt.Sprintf("%s to be %q", id, state), func() bool {
		entity = i.Entities()[id]
		return entity.State == state
	})
	return entity
}

// Call calls a service of the entity's own domain, such as turn_on.
func (i *Instance) Call(service, id string) {
	domain, _, _ := strings.Cut(id, ".")
	_, err := fmt.Fprintln(i.input, domain, service, id)
	testenv.Must(i.t, err)
}

// Package mosquitto runs the real Mosquitto broker and its command-line
// clients for tests. Whatever it starts ends with the test.
package mosquitto

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// patience is how long anything may take before the test is failed as stuck.
const patience = 60 * time.Second

// Broker is one Mosquitto on a loopback port. Its Client talks to it.
type Broker struct {
	Client
	program, folder string
	config          func(port string) string

	process *os.Process // nil while stopped
	exited  chan struct{}

	mu  sync.Mutex
	log strings.Builder
}

// Start returns once Mosquitto listens. The config lines follow those of its
// one listener, which admits anyone unless they say "allow_anonymous false".
func Start(t testing.TB, config ...string) *Broker {
	t.Helper()
	return start(t, func(port string) string {
		return fmt.Sprintf("listener %s 127.0.0.1\nallow_anonymous true\n%s\n", port, strings.Join(config, "\n"))
	})
}

func start(t testing.TB, config func(port string) string) *Broker {
	t.Helper()
	b := &Broker{program: testenv.Program(t, "mosquitto", "mosquitto"), folder: t.TempDir(), config: config}
	t.Cleanup(func() {
		b.Stop()
		if t.Failed() {
			t.Logf("mosquitto's log:\n%s", b.Log())
		}
	})
	for range 3 { // another process can take the port first
		b.Client = Client{t: t, host: "127.0.0.1", port: FreePort(t)}
		if b.launch() {
			return b
		}
	}
	t.Fatal("mosquitto did not start")
	return nil
}

// FreePort returns an unused loopback port. It lies below those that the kernel
// gives to outgoing connections, which could take it during a restart.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(12000 + rand.IntN(20000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}

// URL is the broker's address, as tcp://127.0.0.1:PORT.
func (b *Broker) URL() string { return "tcp://" + b.Address() }

// Address is the broker's host and port, for a URL with another scheme.
func (b *Broker) Address() string { return net.JoinHostPort(b.host, b.port) }

// PID is the running broker's process id.
func (b *Broker) PID() int { return b.process.Pid }

// Log returns what the broker has logged, across restarts.
func (b *Broker) Log() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.String()
}

// Stop ends the broker in good order, if it runs.
func (b *Broker) Stop() { b.end(syscall.SIGTERM) }

// Kill ends the broker as a power cut would: it saves nothing and sends no wills.
func (b *Broker) Kill() { b.end(syscall.SIGKILL) }

// Restart stops the broker if it runs, and starts it again on the same port.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	if !b.launch() {
		b.t.Fatal("mosquitto did not start again")
	}
}

func (b *Broker) end(signal syscall.Signal) {
	// Mosquitto misses a SIGTERM that comes just as it starts, so repeat it.
	for start := time.Now(); b.process != nil; {
		if time.Since(start) > 5*time.Second {
			signal = syscall.SIGKILL
		}
		_ = b.process.Signal(signal) // it may have ended by itself
		select {
		case <-b.exited:
			b.process = nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (b *Broker) launch() (listening bool) {
	b.t.Helper()
	// Started by root, Mosquitto would become a user who cannot read the test's files.
	config := "user root\nlog_dest stderr\n" + b.config(b.port)
	path := filepath.Join(b.folder, "mosquitto.conf")
	check(b.t, os.WriteFile(path, []byte(config), 0o600))
	command := exec.Command(b.program, "-c", path)
	stderr, err := command.StderrPipe()
	check(b.t, err)
	check(b.t, command.Start())

	running, exited := make(chan struct{}), make(chan struct{})
	b.process, b.exited = command.Process, exited
	go func() {
		defer close(exited)
		announce := sync.OnceFunc(func() { close(running) })
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			b.mu.Lock()
			b.log.WriteString(lines.Text() + "\n")
			b.mu.Unlock()
			if strings.HasSuffix(lines.Text(), " running") {
				announce()
			}
		}
		_ = command.Wait() // the log says why it ended
	}()
	select {
	case <-running:
		return true
	case <-exited:
	case <-time.After(patience):
	}
	b.Kill()
	return false
}

// PasswordFile writes a file for the password_file setting, with one user.
func PasswordFile(t testing.TB, user, password string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "passwords")
	program := testenv.Program(t, "mosquitto_passwd", "mosquitto")
	if output, err := exec.CommandContext(t.Context(), program, "-c", "-b", path, user, password).CombinedOutput(); err != nil {
		t.Fatalf("mosquitto_passwd: %v: %s", err, output)
	}
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

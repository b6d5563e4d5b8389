package systemd

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func take(t *testing.T, address, period, pid string) (*Manager, *strings.Builder) {
	t.Setenv("NOTIFY_SOCKET", address)
	t.Setenv("WATCHDOG_USEC", period)
	t.Setenv("WATCHDOG_PID", pid)
	log := &strings.Builder{}
	return Take(slog.New(slog.NewTextHandler(log, nil))), log
}

func TestADatagramIsTheSameAsSystemdNotifySends(t *testing.T) {
	program := testenv.Program(t, "systemd-notify", "systemd")
	addresses := []string{filepath.Join(t.TempDir(), "n")}
	if runtime.GOOS == "linux" {
		addresses = append(addresses, "@edgeclaw-test-"+rand.Text())
	}
	for _, address := range addresses {
		conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: address})
		testenv.Must(t, err)
		defer conn.Close()
		testenv.Must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
		next := func() string {
			datagram := make([]byte, 4096)
			n, err := conn.Read(datagram)
			testenv.Must(t, err)
			return string(datagram[:n])
		}
		theirs := exec.Command(program, "--no-block", "--ready", "--status=running as shed")
		theirs.Env = []string{"NOTIFY_SOCKET=" + address}
		testenv.Must(t, theirs.Run())
		m, _ := take(t, address, "", "")
		m.Ready("running as shed")
		if want, got := next(), next(); got != want {
			t.Errorf("%s got %q, want %q", address, got, want)
		}
	}
}

func TestTheEnvironmentIsReadOnceAndThenCleared(t *testing.T) {
	for _, test := range []struct {
		address, period, pid string
		found                bool
		watchdog             time.Duration
		warning              string
	}{
		{"", "5000000", "", false, 0, ""},
		{"vsock:2:9", "", "", false, 0, "NOTIFY_SOCKET"},
		{"/n", "", "", true, 0, ""},
		{"@n", "5000000", "", true, 5 * time.Second, ""},
		{"/n", "7200000000", fmt.Sprint(os.Getpid()), true, 2 * time.Hour, ""},
		{"/n", "5000000", fmt.Sprint(os.Getpid() + 1), true, 0, ""},
		{"/n", "0", "", true, 0, "WATCHDOG_USEC"},
		{"/n", "5s", "", true, 0, "WATCHDOG_USEC"},
		{"/n", "18446744073709551615", "", true, 0, "WATCHDOG_USEC"},
	} {
		m, log := take(t, test.address, test.period, test.pid)
		if (m != nil) != test.found || m != nil && m.watchdog != test.watchdog ||
			!strings.Contains(log.String(), test.warning) || test.warning == "" && log.Len() > 0 {
			t.Errorf("%+v gave %+v, and logged %q", test, m, log)
		}
		for _, name := range []string{"NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"} {
			if _, set := os.LookupEnv(name); set {
				t.Errorf("%+v left %s for a child to inherit", test, name)
			}
		}
	}
}

func TestAManagerThatHasGoneIsLoggedOnce(t *testing.T) {
	m, log := take(t, filepath.Join(t.TempDir(), "gone"), "", "")
	m.Ready("")
	m.Stopping()
	if strings.Count(log.String(), "cannot reach") != 1 {
		t.Errorf("logged %q", log)
	}
}

func TestAStatusStaysOneShortLine(t *testing.T) {
	for _, text := range []string{"a\nMAINPID=1", "a\r\x00\x1b[2J\xff", strings.Repeat("😀", 5000)} {
		if line := statusLine(text); strings.ContainsAny(line, "\n\r\x00\x1b") || !utf8.ValidString(line) || len(line) > 4000 {
			t.Errorf("%.20q became %.40q, of %d bytes", text, line, len(line))
		}
	}
}

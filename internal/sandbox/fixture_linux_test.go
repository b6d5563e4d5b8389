package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// TestMain lets this binary stand in for programs that a host may not have.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	if err := act(os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would wait a second for the race detector
}

func act(role string, args []string) error {
	switch role {
	case "dial":
		conn, err := net.Dial(args[0], args[1])
		if err == nil {
			_, err = conn.Write([]byte("hello"))
		}
		return err
	case "truncate":
		return os.Truncate(args[0], 0)
	case "open-truncating":
		_, err := os.OpenFile(args[0], os.O_RDONLY|os.O_TRUNC, 0)
		return err
	case "daemon":
		_, err := New(Options{Backend: args[0], Workspace: args[1]}).Run(context.Background(), script(args[2]))
		return err
	}
	return fmt.Errorf("no role named %s", role)
}

// oldLandlock treats this kernel as Linux 5.13, where the filter has most to do.
const oldLandlock = "landlock-v1"

// A site is a sandbox among folders that the test has made.
type site struct {
	*Sandbox
	home    string // hidden, and holds the workspace
	dir     string // the workspace
	public  string // stands in for /etc: readable, but for hidden.toml and later.toml
	private string // listed nowhere
	self    string // this binary
}

func newSite(t testing.TB, name string) site {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := site{home: top + "/home", dir: top + "/home/workspace", public: top + "/public", private: top + "/private"}
	s.self, err = os.Executable()
	must(t, err)
	for _, path := range []string{s.home + "/token", s.public + "/app/hidden.toml", s.private + "/key"} {
		put(t, path, "secret")
	}
	put(t, s.public+"/app/open.txt", "open")
	put(t, s.dir+"/note.txt", "note")
	s.Sandbox = New(Options{
		Workspace: s.dir, Backend: strings.TrimSuffix(name, "-v1"),
		Hide: []string{s.home, s.public + "/app/hidden.toml", s.public + "/app/later.toml"},
	})
	s.system = func() []string { return append(systemPaths(), s.public, s.self) }
	if name == oldLandlock {
		s.candidates = []backend{{Landlock, func(j *job) (*exec.Cmd, error) { return startLandlock(j, 1) }}}
	}
	requireHost(t, name)
	return s
}

// requireHost asks the host and not our own code, whose faults must not become skips.
func requireHost(t testing.TB, name string) {
	t.Helper()
	switch name {
	case Bubblewrap:
		bwrap := testenv.Program(t, "bwrap", "bubblewrap")
		if out, err := exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
			testenv.Unsupported(t, "this host forbids bubblewrap: "+string(out))
		}
	case Landlock, oldLandlock:
		if landlockVersion() == 0 {
			testenv.Unsupported(t, "this kernel has no Landlock")
		}
	}
}

func eachSandbox(t *testing.T, test func(*testing.T, site), others ...string) {
	for _, name := range append([]string{Bubblewrap, Landlock, oldLandlock}, others...) {
		t.Run(name, func(t *testing.T) { test(t, newSite(t, name)) })
	}
}

func script(text string) Command { return Command{Args: []string{"/bin/sh", "-c", text}} }

type outcome struct {
	code           int
	stdout, stderr string
}

func (s site) run(t testing.TB, command Command) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	result, err := s.Run(t.Context(), command)
	must(t, err)
	if result.Backend != s.wanted {
		t.Fatalf("it ran under %q", result.Backend)
	}
	return outcome{result.ExitCode, stdout.String(), stderr.String()}
}

// sh runs a script that knows the site's folders by name.
func (s site) sh(t testing.TB, text string) outcome {
	t.Helper()
	return s.run(t, script(fmt.Sprintf("home='%s' public='%s' private='%s' self='%s'\n%s", s.home, s.public, s.private, s.self, text)))
}

func put(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

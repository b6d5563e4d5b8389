package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

// refusal is what a command that must fail prints.
func refusal(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err == nil {
		t.Errorf("%v succeeded", command)
	}
	return string(output)
}

func TestVersionsSortAsTheirCommitsDo(t *testing.T) {
	dpkg := testenv.Program(t, "dpkg", "dpkg")
	last := "0~"
	for _, stamp := range []string{
		"v0.0.0-20261231235959-ffffffffffff",
		"v0.0.0-20270101000000-000000000000",
		"v0.0.0-20270101000000-000000000000+dirty",
		"v0.1.0-rc.1",
		"v0.1.0-rc.1.0.20270102000000-0123456789ab",
		"v0.1.0-rc.2",
		"v0.1.0",
		"v0.1.0+dirty",
		"v0.1.1-0.20270103000000-0123456789ab",
		"v0.1.1",
		"v0.10.0",
	} {
		version := strings.TrimSpace(testenv.Run(t, ".", "./version.sh", stamp))
		testenv.Run(t, ".", dpkg, "--validate-version", version)
		testenv.Run(t, ".", dpkg, "--compare-versions", last, "lt", version)
		last = version
	}
	mustHold(t, refusal(t, exec.Command("./version.sh", "devel")), "no version", "clone")
}

func TestAnUnknownArchitectureIsRefusedAndTheLastFilesStay(t *testing.T) {
	folder := t.TempDir()
	old := testenv.Write(t, folder, "edgeclaw-linux-amd64", "old")
	mustHold(t, refusal(t, exec.Command("./dist.sh", folder, "macos-arm64", "armhf")), "'armhf'", "armv6 armv7")
	mustHold(t, string(testenv.Read(t, old)), "old")
}

func TestAModuleWithNoLicenceIsNotShipped(t *testing.T) {
	command := exec.Command("packaging/licences.sh")
	command.Dir, command.Stdin = "..", strings.NewReader("example.com/bare v1.0.0 "+t.TempDir()+"\n")
	mustHold(t, refusal(t, command), "example.com/bare v1.0.0 has no licence")
}

func TestTheARMv7PackageRefusesAnARMv6(t *testing.T) {
	for _, host := range []struct {
		build, machine string
		refused        bool
	}{{"armv7", "armv6l", true}, {"armv7", "armv7l", false}, {"armv7", "aarch64", false}, {"armv6", "armv6l", false}} {
		folder := t.TempDir()
		testenv.Must(t, os.Chmod(testenv.Write(t, folder, "uname", "#!/bin/sh\necho "+host.machine), 0o755))
		script := strings.ReplaceAll(string(testenv.Read(t, "debian/preinst")), "@ARCH@", host.build)
		command := exec.Command("sh", "-c", script, "preinst", "upgrade")
		command.Env = []string{"PATH=" + folder}
		output, err := command.CombinedOutput()
		if (err != nil) != host.refused || strings.Contains(string(output), "install the armv6 package") != host.refused {
			t.Errorf("%+v: %v: %s", host, err, output)
		}
	}
}

func TestShellcheckPassesTheScripts(t *testing.T) {
	scripts, _ := filepath.Glob("*.sh")
	hooks, _ := filepath.Glob("debian/p*")
	testenv.Run(t, ".", testenv.Program(t, "shellcheck", "shellcheck"), append(scripts, hooks...)...)
}

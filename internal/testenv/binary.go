package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Binary builds edgeclaw. It gives way to EDGECLAW_TEST_BINARY, so that a release's own
// binary can be measured.
func Binary(t testing.TB) string {
	t.Helper()
	if binary := os.Getenv("EDGECLAW_TEST_BINARY"); binary != "" {
		return binary
	}
	binary := filepath.Join(t.TempDir(), "edgeclaw")
	command := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./cmd/edgeclaw")
	command.Dir = Root(t)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return binary
}

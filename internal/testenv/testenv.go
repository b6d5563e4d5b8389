// Package testenv finds what tests need from outside the project.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Program returns the path of an outside program, which the named Debian
// package installs. Without it the test is skipped, or fails in CI.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name, debianPackage)
	return ""
}

// File is Program for a file that a package installs.
func File(t testing.TB, path, debianPackage string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(t, filepath.Base(path), debianPackage)
	}
	return path
}

// Missing skips the test for want of a Debian package. In CI it fails the test.
func Missing(t testing.TB, what, debianPackage string) {
	t.Helper()
	Unsupported(t, what+" is missing: apt install "+debianPackage)
}

// Unsupported skips a test that this host cannot run, and notes it for `make
// test` to list. In CI it fails the test.
func Unsupported(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	if log, err := os.OpenFile(os.Getenv("EDGECLAW_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintf(log, "  %s: %s\n", t.Name(), why)
		log.Close()
	}
	t.Skip(why)
}

// OutsideFile returns the path of a test file that is not part of the project,
// under the folder that EDGECLAW_TEST_FILES names.
func OutsideFile(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("EDGECLAW_TEST_FILES")
	if folder == "" {
		Unsupported(t, "EDGECLAW_TEST_FILES does not name a folder with "+name)
	}
	return filepath.Join(folder, name)
}

// Thorough reports whether to run every case of a sweep, as `make sweep` does,
// and not a sample.
func Thorough() bool { return os.Getenv("EDGECLAW_TEST_SWEEP") != "" }

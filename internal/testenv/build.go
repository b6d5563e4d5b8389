package testenv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience is how long anything may take before a test is failed as stuck.
const Patience = 2 * time.Minute

// Run runs a program to its end in dir and returns all that it printed. A
// failure fails the test.
func Run(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// Built returns a folder that build has filled. It is kept in the user's cache
// for as long as the compiler and the inputs stay the same.
func Built(t testing.TB, compiler string, inputs any, build func(folder string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	cache = filepath.Join(cache, "edgeclaw-tests")
	info, err := os.Stat(compiler)
	Must(t, err)
	folder := filepath.Join(cache, fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, compiler, info.ModTime(), inputs))))
	if _, err := os.Stat(folder); err == nil {
		return folder
	}
	Must(t, os.MkdirAll(cache, 0o755))
	draft, err := os.MkdirTemp(cache, "draft")
	Must(t, err)
	defer os.RemoveAll(draft)
	build(draft)
	_ = os.Rename(draft, folder) // it fails when another test got there first
	return folder
}

// Must fails the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Read returns a file's bytes.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return data
}

// Write makes a file and the folders above it, and returns its path.
func Write[T string | []byte](t testing.TB, folder, name string, content T) string {
	t.Helper()
	path := filepath.Join(folder, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Eventually waits until another process has made something true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > Patience {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

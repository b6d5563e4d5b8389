// Package llama runs llama.cpp's own server for tests, on models that
// `make realmodel` has fetched.
package llama

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

// The models, by their files' names.
const (
	Chat      = "SmolLM2-135M-Instruct"
	Embedding = "all-MiniLM-L6-v2"
)

// Start serves a model on loopback until the test ends, and returns the server's
// address, as http://127.0.0.1:PORT. flags are llama-server's.
func Start(t testing.TB, model string, flags ...string) string {
	t.Helper()
	folder := os.Getenv("EDGECLAW_TEST_MODELS")
	if folder == "" {
		t.Skip("this is for `make realmodel`")
	}
	port := mosquitto.FreePort(t)
	server := testenv.Start(t, exec.Command("llama-server", append([]string{
		"--model", filepath.Join(folder, model+".gguf"), "--host", "127.0.0.1", "--port", port, "--threads", "1", "--offline", "--no-webui",
	}, flags...)...))
	address := "http://127.0.0.1:" + port
	server.Until("the model to load", func() bool {
		response, err := http.Get(address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return address
}

// Package whisper finds the speech models that `make realmodel` has fetched, and runs
// whisper.cpp's own server for tests.
package whisper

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
	Tiny       = "whisper-tiny.bin"
	PiperVoice = "en_US-ljspeech-medium.onnx"
)

// Model returns a model's path.
func Model(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("EDGECLAW_TEST_MODELS")
	if folder == "" {
		t.Skip("this is for `make realmodel`")
	}
	return filepath.Join(folder, name)
}

// Start serves [Tiny] at OpenAI's route until the test ends, and returns the base URL.
func Start(t testing.TB) string {
	t.Helper()
	port := mosquitto.FreePort(t)
	server := testenv.Start(t, exec.Command("whisper-server", "--model", Model(t, Tiny), "--host", "127.0.0.1", "--port", port,
		"--inference-path", "/v1/audio/transcriptions", "--threads", "1", "--audio-ctx", "384"))
	address := "http://127.0.0.1:" + port
	server.Until("the model to load", func() bool {
		response, err := http.Get(address + "/health")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return address + "/v1"
}

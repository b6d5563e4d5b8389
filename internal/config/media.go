package config

import (
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
)

// Media is the [media] table.
type Media struct {
	Keep         int    `toml:"keep"`
	Display      string `toml:"display"`
	Camera       string `toml:"camera"`
	Voice        string `toml:"voice"`
	Piper        string `toml:"piper"`
	PiperModel   string `toml:"piper_model"`
	Whisper      string `toml:"whisper"`
	WhisperModel string `toml:"whisper_model"`

	Speech        MediaEndpoint `toml:"speech"`
	Transcription MediaEndpoint `toml:"transcription"`
	Vision        MediaEndpoint `toml:"vision"`
	Images        MediaEndpoint `toml:"images"`
}

// MediaEndpoint is one of the tables under [media].
type MediaEndpoint struct {
	BaseURL   string `toml:"base_url"`
	Name      string `toml:"name"`
	APIKeyEnv string `toml:"api_key_env"`
}

// ResolveMedia checks [media], and returns it with its paths made absolute.
func (c *Config) ResolveMedia() (Media, error) {
	const maxKeep = 10000
	m := c.Media
	_, notNumber := strconv.ParseUint(m.Camera, 10, 8)
	switch {
	case m.Keep > maxKeep, m.Keep < 1 && c.Has("media.keep"):
		return m, c.Faultf("media.keep", "use 1 to 10000", "keep cannot be %d", m.Keep)
	case m.Camera != "" && notNumber != nil && !filepath.IsAbs(m.Camera):
		return m, c.Faultf("media.camera", `give a Pi camera's number, as in "0", or a device, as in "/dev/video0"`, "camera names no camera")
	case m.Display != "" && strings.Trim(m.Display, "0123456789.") == "":
		return m, c.Faultf("media.display", `write it as in ":0" for X, or "wayland-0"`, "display names no display")
	case m.Piper != "" && m.PiperModel == "":
		return m, c.Faultf("media.piper", "add piper_model, the path of a voice's .onnx file", "piper has no voice")
	case m.Whisper != "" && m.WhisperModel == "":
		return m, c.Faultf("media.whisper", "add whisper_model, the path of a ggml model", "whisper has no model")
	}
	c.resolve(&m.PiperModel, &m.WhisperModel)
	for _, program := range []*string{&m.Piper, &m.Whisper} {
		if strings.Contains(*program, "/") {
			c.resolve(program)
		}
	}
	for i, e := range []MediaEndpoint{m.Speech, m.Transcription, m.Vision, m.Images} {
		if err := c.checkMediaEndpoint("media."+[]string{"speech", "transcription", "vision", "images"}[i], e); err != nil {
			return m, err
		}
	}
	return m, nil
}

func (c *Config) checkMediaEndpoint(key string, e MediaEndpoint) error {
	const example = `as in base_url = "http://127.0.0.1:8080/v1"`
	switch base, err := url.Parse(e.BaseURL); {
	case e == MediaEndpoint{}:
		return nil
	case e.BaseURL == "":
		return c.Faultf(key, "add it, "+example, "[%s] has no base_url", key)
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return c.Faultf(key+".base_url", "write it "+example, "base_url is not an http or https address")
	case base.User != nil:
		return c.Faultf(key+".base_url", "put the key in an environment variable, and name that with api_key_env", "base_url holds a login")
	case e.Name == "":
		return c.Faultf(key, "add name, which is what the server calls the model", "[%s] has a base_url but no name", key)
	}
	return c.checkVariable(key+".api_key_env", e.APIKeyEnv)
}

package app

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestFaultsUnderPDFAndMediaHaveTheirLineAndFix(t *testing.T) {
	const vision = "[media.vision]\nname = 'm'\n"
	for _, test := range []struct{ text, cause, fix string }{
		{"[pdf]\nbackend = 'popler'", `line 2: there is no PDF back end "popler"`, `"poppler"`},
		{"[pdf]\ncache_bytes = 0", "line 2: 0 bytes is too small", "1048576"},
		{"[pdf]\ncache_bytes = '32M'", "line 2: ", "whole number"},
		{"[pdf]\ncache_bytes = 5000000000", "line 2: ", "32 bits"},
		{"[media]\nkeep = 0", "line 2: keep cannot be 0", "1 to 10000"},
		{"[media]\ncamera = 'video0'", "line 2: camera", "/dev/video0"},
		{"[media]\ndisplay = '0'", "line 2: display", `":0"`},
		{"[media]\npiper = 'piper'", "line 2: piper has no voice", "piper_model"},
		{"[media]\nwhisper = 'whisper-cli'", "line 2: whisper has no model", "whisper_model"},
		{vision, "line 1: [media.vision] has no base_url", "http://"},
		{vision + "base_url = 'localhost:11434'", "line 3: base_url is not", "http://"},
		{vision + "base_url = 'http://me:key@host'", "line 3: base_url holds a login", "api_key_env"},
		{vision + "base_url = 'http://host'\napi_key_env = 'sk-secret'", "line 4: ", "environment variable"},
		{"[media.images]\nbase_url = 'http://host'", "line 1: [media.images] has a base_url but no name", "add name"},
	} {
		_, err := load(t, test.text, Options{})
		if err == nil {
			t.Errorf("%q loaded", test.text)
		} else if got := tools.AsError(err); got.Code != config.BadConfig || !strings.Contains(got.Message, test.cause) || !strings.Contains(got.Hint, test.fix) {
			t.Errorf("%q gave %s: %s (%s), want %s (%s)", test.text, got.Code, got.Message, got.Hint, test.cause, test.fix)
		}
	}
	if _, err := load(t, "[pdf]\nbackend = 'Builtin'\ncache_bytes = 1048576\n[media]\ndisplay = ':0'\ncamera = '1'", Options{}); err != nil {
		t.Error(err)
	}
}

package app

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestAFaultInAChannelNamesItsLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"[outbox]\nmax_messages = 0":                                          "max_messages cannot be 0",
		"[channels.webhook]\nurl = 'hush.invalid/hush'":                       "URL is not valid",
		"[channels.webhook]\nurl_env = 'https://hush.invalid'":                "not a variable's name",
		"[channels.webhook]\ntoken_env = 'A'\ntoken = 'hush'":                 "both",
		"[channels.webhook]\nheaders = { X-A = \"hush\\r\\nX-B: b\" }":        "not valid",
		"[channels.webhook]\nheaders = { idempotency-key = 'hush' }":          "itself",
		"[channels.webhook]\n[channels.webhook.recipients.a]\ntoken = 'hush'": "has no URL",
		"[channels.webhook.recipients]\n'a/b' = { url = 'http://a.invalid' }": "not a valid name",
		"[channels.pushover]\nretry = '5s'":                                   "retry cannot be 5s",
	} {
		settings, err := config.Parse(config.Home(t.TempDir()), "config.toml", []byte(text))
		testenv.Must(t, err)
		err = checkOutbox(settings)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2:") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s on line 2", text, err, want)
		}
	}
}

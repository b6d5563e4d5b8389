package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestEnvironLeavesOutTheSecrets(t *testing.T) {
	for name := range strings.FieldsSeq("PUSHOVER_TOKEN LOOPFORGE_WEBHOOK_URL OPENROUTER_API_KEY HOOK FLEET PROXY MCP FALLBACK") {
		t.Setenv(name, "hush")
	}
	t.Setenv("HARMLESS", "yes")
	settings, err := Parse(Home(t.TempDir()), "config.toml", []byte(`channels.webhook.recipients.a.url_env = "HOOK"
fleet.password_env = "FLEET"
proxy.password_env = "PROXY"
mcp.servers = [{ token_env = "MCP" }]
model.fallback.api_key_env = "FALLBACK"`))
	testenv.Must(t, err)
	left := settings.Environ()
	for _, entry := range left {
		if strings.HasSuffix(entry, "=hush") {
			t.Errorf("%s is left", entry)
		}
	}
	if !slices.Contains(left, "HARMLESS=yes") {
		t.Error("a harmless variable is gone")
	}
}

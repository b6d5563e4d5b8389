package app

import (
	"slices"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestTheOperatorsKeysAreAmongWhatTheSandboxHides(t *testing.T) {
	settings, err := config.Parse(config.Home(t.TempDir()), "/etc/edgeclaw/config.toml", []byte("[fleet]\nsigning_key = '../op.key'\ncert_file = '/opt/op.pem'"))
	testenv.Must(t, err)
	if hidden := (&App{config: settings}).secrets(); !slices.Contains(hidden, "/etc/op.key") || !slices.Contains(hidden, "/opt/op.pem") {
		t.Errorf("it hides %q", hidden)
	}
}

package config

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestFaultsInSigningKeysNameTheirLine(t *testing.T) {
	const key = "public_key = 'Gb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE'\n"
	for text, want := range map[string]string{
		"[signing]\nrequired = true":                                                                 "",
		"[signing.keys.ann]\n" + key + "ALLOW = 'Flash'":                                             "",
		"[signing.keys.ann]\nallow = []":                                                             "line 1: [signing.keys.ann] has no public_key",
		"[signing.keys.ann]\npublic_key = 'Gb9E'":                                                    "line 2: public_key is not an Ed25519 public key",
		"[signing.keys.'a:b']\n" + key:                                                               "not a valid name",
		"[signing.keys.ann]\n" + key + "[signing.keys.Ann]\n" + key:                                  "two keys are named",
		"[signing.keys.ann]\n" + key + "[signing.keys.bob]\n" + strings.Replace(key, "E'", "E='", 1): "line 4: ann and bob are the same key",
	} {
		settings, err := Parse(Home(t.TempDir()), "config.toml", []byte(text))
		testenv.Must(t, err)
		if _, err = settings.Trust(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

package config

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestSetProxyKeepsWhatThePersonWrote(t *testing.T) {
	for before, want := range map[string]string{
		"": "[proxy]\nall_proxy = \"p:1\"\nno_proxy = [\"lan\"]\n",
		"\ufeff[Proxy] # ours\r\n  ALL_PROXY = 'a=b' # old\r\n\r\n# broker\r\n[mqtt]": "\ufeff[Proxy] # ours\r\n  ALL_PROXY = \"p:1\" # old\r\nno_proxy = [\"lan\"]\r\n\r\n# broker\r\n[mqtt]",
		"proxy.enabled = false\n[mqtt]\n":                                             "proxy.enabled = true\nproxy.all_proxy = \"p:1\"\nproxy.no_proxy = [\"lan\"]\n[mqtt]\n",
		"[proxy]\nno_proxy = [\n'a', # nas\n]\n":                                      "[proxy]\n# no_proxy = [\n# 'a', # nas\n# ]\nno_proxy = [\"lan\"]\nall_proxy = \"p:1\"\n",
		"proxy = { enabled = false }\n":                                               "proxy = { enabled = false }\n",
	} {
		home := t.TempDir()
		path := testenv.Write(t, home, "config.toml", before)
		err := Edit(Home(home), "", func(d *Draft) error {
			return d.SetProxy(Proxy{Enabled: true, Scope: ScopeEdgeclaw, All: "p:1", NoProxy: []string{"lan"}})
		})
		if got := string(testenv.Read(t, path)); got != want || (err != nil) != strings.Contains(before, "{") {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}

package config

import (
	"strings"
	"testing"
)

func TestTheBrowserTable(t *testing.T) {
	resolve := func(text string) (Browser, error) {
		c, err := Parse("/home", "/etc/config.toml", []byte("[browser]\n"+text))
		if err != nil {
			t.Fatal(err)
		}
		return c.ResolveBrowser()
	}
	for text, want := range map[string]Browser{
		"": {Enabled: true, Headless: true, CDPTabMode: "new"},
		"enabled = false\nheadless = false\nchrome_path = 'bin/chrome'\nbackend = 'Playwright'": {Backend: "Playwright", ChromePath: "/etc/bin/chrome", CDPTabMode: "new"},
		"cdp_http = 'ws://h/x'\ncdp_tab_mode = 'Reuse'":                                         {Enabled: true, Headless: true, CDPHTTP: "ws://h/x", CDPTabMode: "reuse"},
	} {
		if got, err := resolve(text); got != want || err != nil {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"cdp_http = '127.0.0.1:9222'", "cdp_tab_mode = 'reuse'", "cdp_tab_mode = 'old'", "idle_timeout = '48h'", "backend = 'lynx'"} {
		if _, err := resolve(text); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

package names

import (
	"strings"
	"testing"
)

func TestOnlyTopicSafeNamesPass(t *testing.T) {
	for _, tc := range []struct {
		name       string
		id, device bool
	}{
		{"shed-2_a", true, true},
		{"2026-12-25T04:00:00.1", true, false},
		{strings.Repeat("a", 64), true, true},
		{strings.Repeat("a", 65), false, false},
		{"", false, false},
		{"a/b", false, false},
		{"+", false, false},
		{"#", false, false},
		{">", false, false},
		{"@all", false, false},
		{"a b", false, false},
		{"a\n", false, false},
		{"a\x7f", false, false},
		{"é", false, false},
	} {
		if got := CheckID(tc.name) == nil; got != tc.id {
			t.Errorf("CheckID(%q) accepted = %v", tc.name, got)
		}
		if got := CheckDevice(tc.name) == nil; got != tc.device {
			t.Errorf("CheckDevice(%q) accepted = %v", tc.name, got)
		}
	}
}

func TestNearest(t *testing.T) {
	candidates := []string{"address", "length", "board", "path", "hardware_flash", "hardware_flash_history"}
	for word, want := range map[string]string{
		"adress": "address", "lenght": "length", "BOARD": "board", "addr": "address",
		"flash": "hardware_flash", "board_name": "board", "colour": "", "x": "", "": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestQuoteEscapesAndShortens(t *testing.T) {
	got := Quote("\x1b[2J" + strings.Repeat("é", 500))
	if strings.Contains(got, "\x1b") || len(got) > 100 || !strings.HasSuffix(got, `é"…`) {
		t.Errorf("got %s", got)
	}
}

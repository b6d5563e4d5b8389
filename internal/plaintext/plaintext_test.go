package plaintext

import "testing"

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for name, saved := range map[string]string{
		"clean":           "a\né\n",
		"CRLF":            "a\r\né\r\n",
		"CRLF made twice": "a\r\r\né\r\r\n",
		"CR":              "a\ré\r",
		"BOM":             "\ufeffa\né\n",
		"DOS end mark":    "a\r\né\r\n\x1a",
		"UTF-16LE":        "\xff\xfea\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00",
		"UTF-16BE":        "\xfe\xff\x00a\x00\n\x00\xe9\x00\n",
	} {
		if got := string(Clean([]byte(saved))); got != "a\né\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for _, saved := range []string{"\ufeffé 25°C\n", "\xe9 25\xb0C\r\n", "\xe9 25°C\n"} {
		if got := Decode([]byte(saved)); got != "é 25°C\n" {
			t.Errorf("%q gave %q", saved, got)
		}
	}
}

func TestAStrangersTextIsMadeSafeToShow(t *testing.T) {
	for name, test := range map[string]struct{ text, printable, line string }{
		"white space":    {" a\r\n\tb\rc\u00a0 ", " a\n\tbc\u00a0 ", "a b c"},
		"an escape":      {"a \x1b \x1b[2Jb\u009b", "a  [2Jb", "a [2Jb"},
		"hidden letters": {"\ufeffa\u202e\U000e0041\u200b\u3164\ue000b", "ab", "ab"},
		"joiners":        {"👩\u200d🔧 می\u200cشود", "👩\u200d🔧 می\u200cشود", "👩\u200d🔧 می\u200cشود"},
		"not UTF-8":      {"a\xffb", "a\ufffdb", "a\ufffdb"},
	} {
		if printable, line := Printable(test.text), OneLine(test.text); printable != test.printable || line != test.line {
			t.Errorf("%s: got %q and %q", name, printable, line)
		}
	}
}

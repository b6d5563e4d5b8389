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
}

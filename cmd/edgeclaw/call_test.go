package main

import "testing"

func TestTextThatIsNotUTF8IsRefusedAndNotMangled(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	for _, line := range []string{
		"call file_write path=note content=25\xb0C", "call file_write {\"path\":\"note\",\"content\":\"25\xb0C\"}", "skills search 25\xb0C",
	} {
		h.ends(exitUsage, line, "not UTF-8", "iconv")
	}
	h.ends(exitFailed, "call file_read path=note", "note")
}

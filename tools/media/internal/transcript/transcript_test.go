package transcript

import (
	"strings"
	"testing"
)

const subRip = "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>The pump</i>\nis on.\n\n2\n00:00:03,000 --> 00:00:04,000\n42\n\n3\n00:00:05,000 --> 00:00:06,000\na < b > c\n"

func TestWords(t *testing.T) {
	const spoken = "The pump is on.\n42\na < b > c"
	for text, want := range map[string]string{
		subRip:                                   spoken,
		strings.ReplaceAll(subRip, "\n\n", "\n"): spoken,
		strings.ReplaceAll(subRip, "\n", "\n\n"): spoken,
		strings.ReplaceAll(subRip, "\n", " \n"):  spoken,
		subRip + "\n\ufeff" + subRip:             spoken + "\n" + spoken,
		"WEBVTT - shed\nKind: captions\n\nSTYLE\n::cue {}\n\nintro\n00:01.000 --> 00:02.000 line:0\n<v.loud Ann>Tea <00:01.500>&amp; <c.red>cake</c></v>\n\n" +
			"NOTE not\nspoken\n\nend\n00:03.000 --> 00:04.000\nNOTE this\n\n00:05.000 --> 00:06.000\n7\n\n00:07.000 --> 00:08.000\n": "Ann: Tea & cake\nNOTE this\n7",
		"WEBVTT\n": "",
	} {
		if got, ok := Words(text); !ok || got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	if _, ok := Words("from a --> to b"); ok {
		t.Error("prose passed for subtitles")
	}
}

func FuzzWords(f *testing.F) {
	f.Add(subRip)
	f.Add("WEBVTT\n\nNOTE\n\n0:1-->\n<v a>b")
	f.Fuzz(func(t *testing.T, text string) {
		if words, _ := Words(text); len(words) > 3*len(text) {
			t.Errorf("%q grew to %q", text, words)
		}
	})
}

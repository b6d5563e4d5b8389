package readable

import (
	"strings"
	"unicode/utf8"
)

// Kept is how many bytes, at least, are kept at each end of a long text.
const Kept = 200 << 10

// output is a text that forgets its middle, which no caller is given.
type output struct {
	text    []byte
	omitted int
}

// Len counts what was omitted too.
func (o *output) Len() int { return len(o.text) + o.omitted }

func (o *output) String() string { return strings.ToValidUTF8(string(o.text), "") }

func (o *output) add(text string) {
	const end = Kept + utf8.UTFMax
	for text != "" {
		size := min(len(text), end)
		o.text, text = append(o.text, text[:size]...), text[size:]
		if len(o.text) > 3*end {
			o.omitted += len(o.text) - 2*end
			o.text = append(o.text[:end], o.text[len(o.text)-end:]...)
		}
	}
}

package browser

import (
	"fmt"
	"testing"
)

func TestKeysAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"Return": `Enter 13 0 "\r"`, "page_down": `PageDown 34 0 ""`, "UP": `ArrowUp 38 0 ""`, "f12": `F12 123 0 ""`, "space": `  32 0 " "`,
		"+": `+ 0 0 "+"`, "Ctrl++": `+ 0 2 ""`, "shift+a": `A 65 8 "A"`, "Control+Shift+Home": `Home 36 10 ""`, "š": `š 0 0 "š"`,
		"": "", "Control+": "", "ab": "", "\n": "",
	} {
		got := ""
		if commands, err := chord(text); err == nil {
			down := commands[0].params
			got = fmt.Sprintf("%v %v %v %q", down["key"], down["windowsVirtualKeyCode"], down["modifiers"], down["text"])
		}
		if got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

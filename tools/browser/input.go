package browser

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

// maxStrokes is the longest text that is typed key by key. A longer one is pasted.
const maxStrokes = 200

// A locator names an element, by a selector unless By says otherwise.
type locator struct {
	By    string `json:"by,omitempty"`
	Value string `json:"value"`
}

// A spot is where the mouse reaches an element, and what is there.
type spot struct {
	X, Y      float64
	Tag, Text string
	Checked   bool
}

func mouse(kind string, at spot, button string) command {
	params := cdp.Params{"type": kind, "x": at.X, "y": at.Y, "button": button}
	if kind != "mouseMoved" {
		params["clickCount"] = 1
	}
	return command{"Input.dispatchMouseEvent", params}
}

func clickAt(at spot, button string) []command {
	return []command{mouse("mouseMoved", at, "none"), mouse("mousePressed", at, button), mouse("mouseReleased", at, button)}
}

func drag(from, to spot) []command {
	const steps = 5
	commands := clickAt(from, "left")[:2]
	for i := 1.0; i <= steps; i++ {
		commands = append(commands, mouse("mouseMoved", spot{X: from.X + (to.X-from.X)*i/steps, Y: from.Y + (to.Y-from.Y)*i/steps}, "left"))
	}
	return append(commands, mouse("mouseReleased", to, "left"))
}

// sending is an action that is only input.
func sending(commands ...command) action {
	return acting(func(ctx context.Context, t *tab) (result, error) { return nil, t.send(ctx, t.session, commands...) })
}

// point moves the mouse to an element to "hover", "click" or "check" it.
func point(verb string, element locator) action {
	return acting(func(ctx context.Context, t *tab) (result, error) {
		var at spot
		if err := t.ask(ctx, "reach", cdp.Params{"element": element, "verb": verb}, &at); err != nil {
			return nil, err
		}
		commands := clickAt(at, "left")
		if verb == "hover" || verb == "check" && at.Checked {
			commands = commands[:1]
		}
		return result{verb + "ed": true, "tag": at.Tag, "text": at.Text}, t.send(ctx, t.session, commands...)
	})
}

// write puts text in a field, in place of what it holds or after it.
func write(element locator, text string, replace bool) action {
	return acting(func(ctx context.Context, t *tab) (result, error) {
		var done bool
		if err := t.ask(ctx, "edit", cdp.Params{"element": element, "text": text, "replace": replace}, &done); err != nil {
			return nil, err
		}
		var commands []command
		switch {
		case done:
		case !replace:
			commands = strokes(text)
		case text == "":
			commands, _ = chord("Delete")
		default:
			commands = []command{paste(text)}
		}
		return result{"success": true, "selector": element.Value, "typed": text}, t.send(ctx, t.session, commands...)
	})
}

func paste(text string) command { return command{"Input.insertText", cdp.Params{"text": text}} }

// strokes types text. Line ends and tabs are pasted, since their keys would leave the field.
func strokes(text string) (commands []command) {
	if utf8.RuneCountInString(text) > maxStrokes {
		return []command{paste(text)}
	}
	for _, character := range strings.ReplaceAll(text, "\r\n", "\n") {
		if character < ' ' || character > '~' {
			commands = append(commands, paste(string(character)))
		} else {
			commands = append(commands, characterKey(character).press(0)...)
		}
	}
	return commands
}

func press(name, selector string) action {
	return acting(func(ctx context.Context, t *tab) (result, error) {
		commands, err := chord(name)
		if err == nil && selector != "" {
			err = t.ask(ctx, "focus", cdp.Params{"element": locator{Value: selector}}, nil)
		}
		if err != nil {
			return nil, err
		}
		return result{"key": name, "selector": selector}, t.send(ctx, t.session, commands...)
	})
}

// A key is as KeyboardEvent describes it.
type key struct {
	name, code, text string
	number           int
}

// The bits of Input.dispatchKeyEvent's modifiers.
const (
	alt = 1 << iota
	control
	meta
	shift
)

func (k key) press(modifiers int) []command {
	if modifiers&shift != 0 && k.name == k.text {
		k.name, k.text = strings.ToUpper(k.name), strings.ToUpper(k.text)
	}
	if modifiers&^shift != 0 {
		k.text = ""
	}
	event := func(kind, text string) command {
		return command{"Input.dispatchKeyEvent", cdp.Params{
			"type": kind, "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.number, "modifiers": modifiers, "text": text,
		}}
	}
	return []command{event("keyDown", k.text), event("keyUp", "")}
}

func characterKey(character rune) key {
	k := key{name: string(character), text: string(character)}
	switch upper := character &^ ' '; {
	case upper >= 'A' && upper <= 'Z':
		k.code, k.number = "Key"+string(upper), int(upper)
	case character >= '0' && character <= '9':
		k.code, k.number = "Digit"+k.name, int(character)
	case character == ' ':
		k.code, k.number = "Space", ' '
	}
	return k
}

// chord presses a key such as "Enter", "a" or "Control+Shift+Home".
func chord(text string) ([]command, error) {
	name, modifiers := text, 0
	for {
		first, rest, _ := strings.Cut(name, "+")
		bit := map[string]int{"alt": alt, "control": control, "ctrl": control, "meta": meta, "cmd": meta, "shift": shift}[names.Fold(first)]
		if bit == 0 || rest == "" {
			break
		}
		name, modifiers = rest, modifiers|bit
	}
	if character, size := utf8.DecodeRuneInString(name); size == len(name) && character >= ' ' && size > 0 {
		return characterKey(character).press(modifiers), nil
	}
	numbers := map[string]int{
		"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Insert": 45, "Delete": 46,
	}
	for n := 1; n <= 12; n++ {
		numbers[fmt.Sprint("F", n)] = 111 + n
	}
	folded := names.Fold(name)
	folded = cmp.Or(map[string]string{"return": "enter", "esc": "escape", "del": "delete"}[folded], folded)
	for known, number := range numbers {
		if lower := strings.ToLower(known); lower != folded && lower != "arrow"+folded {
			continue
		}
		switch known {
		case "Space":
			return characterKey(' ').press(modifiers), nil
		case "Enter":
			return key{known, known, "\r", number}.press(modifiers), nil
		}
		return key{known, known, "", number}.press(modifiers), nil
	}
	return nil, tools.Errorf(tools.InvalidArgs, "there is no key named %s", names.Quote(text)).
		WithHint("give one character or one of %s, after any of Control+, Shift+, Alt+ and Meta+", strings.Join(slices.Sorted(maps.Keys(numbers)), ", "))
}

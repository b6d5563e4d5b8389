package allowlist

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is what is known of an argument before the command runs.
type word struct {
	node *syntax.Word
	// text is all of it if it is fixed, and otherwise how it starts.
	text  string
	fixed bool
	// single is false if it could become several arguments, or none.
	single bool
}

func (w word) mayBe(text string) bool {
	return !w.single || w.text == text || !w.fixed && strings.HasPrefix(text, w.text)
}

func wordOf(node *syntax.Word) word {
	w := word{node: node, fixed: true, single: true}
	var text strings.Builder
	add := func(part string) {
		if w.fixed {
			text.WriteString(part)
		}
	}
	for _, part := range node.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			bare := withoutEscapes(part.Value)
			if strings.ContainsAny(bare, "*?{[") && node.Lit() != "[" && node.Lit() != "{}" {
				w.fixed, w.single = false, false
			}
			w.fixed = w.fixed && !strings.Contains(bare, "~")
			add(unescape(part.Value, ""))
		case *syntax.SglQuoted:
			w.fixed = w.fixed && !part.Dollar
			add(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				switch inner := inner.(type) {
				case *syntax.Lit:
					add(unescape(inner.Value, "$`\"\\"))
				case *syntax.ParamExp:
					w.fixed, w.single = false, w.single && !spreads(inner)
				default:
					w.fixed = false
				}
			}
		default:
			w.fixed, w.single = false, false
		}
	}
	w.text = text.String()
	return w
}

// spreads reports whether an expansion can give several words even in quotes, as "$@" does.
func spreads(expansion *syntax.ParamExp) (several bool) {
	syntax.Walk(expansion, func(node syntax.Node) bool {
		lit, ok := node.(*syntax.Lit)
		several = several || ok && lit.Value == "@"
		return true
	})
	return several && !expansion.Length
}

// unescape drops the backslash before each of these characters or, with none, before any.
func unescape(text, special string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}

// withoutEscapes leaves only the characters that can be syntax.
func withoutEscapes(text string) string {
	bare := []byte(text)
	for i := 0; i+1 < len(bare); i++ {
		if bare[i] == '\\' {
			bare[i], bare[i+1] = '_', '_'
		}
	}
	return string(bare)
}

func digits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

package readable

// A device's own page often shows its settings and readings in a form.

// shownValue is what a person sees in an input of this type.
func shownValue(input *node, kind string) string {
	switch isBox := in(" checkbox radio ", kind); {
	case in(" hidden password submit button reset image file ", kind):
		return ""
	case isBox && input.chosen:
		return "[x]"
	case isBox:
		return "[ ]"
	}
	return input.text
}

// field keeps a value apart from the words round it.
func (w *writer) field(n *node) {
	w.space = true
	switch n.tag {
	case "input":
		w.words(n.text)
	case "textarea":
		w.children(n)
	case "select":
		if first, chosen := w.options(n); !chosen && first != nil {
			w.children(first)
		}
	}
	w.space = true
}

// options writes those that are selected.
func (w *writer) options(n *node) (first *node, chosen bool) {
	for child := n.first; child != nil; child = child.next {
		option, written := child, child.chosen
		if child.tag != "option" {
			option, written = w.options(child)
		} else if written {
			w.space = true
			w.children(child)
		}
		if chosen = chosen || written; first == nil {
			first = option
		}
	}
	return first, chosen
}

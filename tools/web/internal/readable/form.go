package readable

import "slices"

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

// keepSelected leaves a select with only the options that a browser would show in it.
func keepSelected(list *node) {
	options := optionsOf(list, nil)
	shown := slices.DeleteFunc(slices.Clone(options), func(option *node) bool { return !option.chosen })
	if first := slices.IndexFunc(options, func(option *node) bool { return !option.disabled }); !list.multiple && len(shown) > 0 {
		shown = shown[len(shown)-1:]
	} else if !list.multiple && first >= 0 {
		shown = options[first : first+1]
	}
	list.first = nil
	for _, option := range slices.Backward(shown) {
		if option.text != "" { // its label
			option.first = &node{text: option.text}
		}
		list.first, option.next = option, list.first
	}
}

func optionsOf(n *node, options []*node) []*node {
	for child := n.first; child != nil; child = child.next {
		if child.tag == "option" {
			options = append(options, child)
		} else {
			options = optionsOf(child, options)
		}
	}
	return options
}

// field keeps a value apart from the words round it.
func (w *writer) field(n *node) {
	w.space = true
	if n.tag == "input" {
		w.words(n.text)
	}
	w.children(n)
	w.space = true
}

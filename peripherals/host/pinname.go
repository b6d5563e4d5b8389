package host

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	byLineName = "line:"
	// piHeaderLines is how many of a Raspberry Pi's lines reach its header.
	piHeaderLines = 28
	maxLabel      = 31
)

// parsePin gives the printed form of "GPIO17", "line:NAME" or "label:offset".
func parsePin(spelling string) (string, error) {
	text := strings.ToLower(strings.TrimSpace(spelling))
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = "" // the kernel's names are plain ASCII
	}
	if name, named := strings.CutPrefix(text, byLineName); named && name != "" && len(name) <= maxLabel {
		return printedLineName(name), nil
	}
	if at := strings.LastIndex(text, ":"); at > 0 && at <= maxLabel {
		label := text[:at]
		if _, index := parseOffset(strings.TrimPrefix(strings.TrimPrefix(label, "/dev/"), "gpiochip")); index {
			return "", tools.Errorf(tools.InvalidArgs, "%s names its chip by a number, which a kernel update can change", names.Quote(spelling)).
				WithHint("use the chip's label, which `gpiodetect` shows in brackets, as in pinctrl-rp1:17")
		}
		if offset, ok := parseOffset(text[at+1:]); ok {
			return fmt.Sprintf("%s:%d", label, offset), nil
		}
	}
	for _, prefix := range []string{"gpio", "bcm", ""} {
		if digits, has := strings.CutPrefix(text, prefix); has {
			if number, ok := parseOffset(digits); ok {
				return fmt.Sprint("GPIO", number), nil
			}
		}
	}
	return "", tools.Errorf(tools.InvalidArgs, "%s is not one of the host's pins", names.Quote(spelling)).
		WithHint("write GPIO17, by its BCM number and not its place on the header; on other hosts, line:NAME or LABEL:OFFSET")
}

func parseOffset(digits string) (int, bool) {
	number, err := strconv.ParseUint(digits, 10, 10)
	return int(number), err == nil
}

func printedLineName(name string) string {
	name = strings.ToUpper(name)
	if number, ok := parseOffset(strings.TrimPrefix(name, "GPIO")); ok && name == fmt.Sprint("GPIO", number) {
		return name
	}
	return byLineName + name
}

// spellings are the printed forms that fit a line, the best first.
func (l *gpioLine) spellings() (forms []string) {
	// Older kernels name some of these lines for their other job, as in SDA1.
	if l.onPiHeader() {
		forms = append(forms, fmt.Sprint("GPIO", l.offset))
	}
	if l.name != "" && l.name != "-" {
		forms = append(forms, printedLineName(l.name))
	}
	return append(forms, fmt.Sprintf("%s:%d", strings.ToLower(l.label), l.offset))
}

func (l *gpioLine) onPiHeader() bool {
	return l.offset < piHeaderLines && slices.Contains([]string{"pinctrl-bcm2835", "pinctrl-bcm2711", "pinctrl-rp1"}, l.label)
}

// indexLines maps each printed form to its line, or to nil if it fits several, and
// gives each line the best form that is its own.
func indexLines(lines []*gpioLine) map[string]*gpioLine {
	index := map[string]*gpioLine{}
	for _, line := range lines {
		for _, form := range line.spellings() {
			if other, taken := index[form]; !taken {
				index[form] = line
			} else if other != line {
				index[form] = nil
			}
		}
	}
	for _, line := range lines {
		if line.onPiHeader() { // whatever an expander calls its own
			index[line.spellings()[0]] = line
		}
	}
	for _, line := range lines {
		for _, form := range line.spellings() {
			if index[form] == line {
				line.pin = cmp.Or(line.pin, form)
			}
		}
	}
	return index
}

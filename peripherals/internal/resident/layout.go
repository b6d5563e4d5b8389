package resident

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const ledPin = 13

// layout is a board's pins, by Arduino's numbers.
type layout struct {
	board string
	// The pins below uart carry the console.
	uart int
	// A0 is firstAnalog, and those from digital on can only measure.
	firstAnalog, digital, count int
	pwm                         []int
	// alsoAnalog lists the digital pins whose second names follow the last analog pin's.
	alsoAnalog []int
}

func layoutOf(board boards.Board) layout {
	l := layout{board: board.Name}
	switch chip := board.Chip.ID; {
	case chip == "atmega2560" || chip == "atmega1280":
		l.uart, l.firstAnalog, l.digital, l.count = 2, 54, 70, 70
		l.pwm = []int{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 44, 45, 46}
	case chip == "atmega32u4":
		l.firstAnalog, l.digital, l.count = 18, 24, 24
		l.pwm, l.alsoAnalog = []int{3, 5, 6, 9, 10, 11, 13}, []int{4, 6, 8, 9, 10, 12}
	case strings.HasPrefix(chip, "atmega328") || strings.HasPrefix(chip, "atmega168"):
		l.uart, l.firstAnalog, l.digital, l.count = 2, 14, 20, 22
		l.pwm = []int{3, 5, 6, 9, 10, 11}
		if board.ID == "arduino-uno" {
			l.count = l.digital // its chip's package has no A6 or A7
		}
	}
	return l
}

func (l layout) name(pin int) string {
	if pin >= l.firstAnalog {
		return fmt.Sprint("A", pin-l.firstAnalog)
	}
	return fmt.Sprint("D", pin)
}

// names lists the pins that can do something, and never those of the console.
func (l layout) names(can func(pin int) bool) []string {
	var list []string
	for pin := l.uart; pin < l.count; pin++ {
		if can(pin) {
			list = append(list, l.name(pin))
		}
	}
	return list
}

func (l layout) isDigital(pin int) bool { return pin < l.digital }

func (l layout) isAnalog(pin int) bool {
	return pin >= l.firstAnalog || slices.Contains(l.alsoAnalog, pin)
}

func (l layout) hasPWM(pin int) bool { return slices.Contains(l.pwm, pin) }

// analogNumber is the number by which a pin is measured.
func (l layout) analogNumber(pin int) int {
	if i := slices.Index(l.alsoAnalog, pin); i >= 0 {
		return l.count + i
	}
	return pin
}

// find gives every spelling of one pin the same number.
func (l layout) find(spelling string) (int, error) {
	if l.count == 0 {
		return 0, tools.Errorf(tools.Unavailable, "the pins of the %s are not known", l.board).
			WithHint("pins work on the ATmega168, 328, 1280, 2560 and 32U4")
	}
	word := strings.ToUpper(strings.TrimSpace(spelling))
	if word == "LED" || word == "LED_BUILTIN" {
		return ledPin, nil
	}
	digits, analog := strings.CutPrefix(word, "A")
	if !analog {
		digits = strings.TrimPrefix(word, "D")
	}
	number, err := strconv.ParseUint(digits, 10, 8)
	pin := int(number)
	if analog {
		if pin += l.firstAnalog; pin >= l.count && pin-l.count < len(l.alsoAnalog) {
			pin = l.alsoAnalog[pin-l.count]
		}
	}
	choice := fmt.Sprintf("use D%d to D%d, A0 to %s, or LED", l.uart, l.firstAnalog-1, l.name(l.count+len(l.alsoAnalog)-1))
	if err != nil || pin >= l.count {
		return 0, tools.Errorf(tools.InvalidArgs, "the %s has no pin %s", l.board, names.Quote(spelling)).WithHint("%s", choice)
	}
	if pin < l.uart {
		return 0, tools.Errorf(tools.InvalidArgs, "%s carries the serial line to this host", l.name(pin)).WithHint("%s", choice)
	}
	return pin, nil
}

// findAble is find for a pin that can do something. lack completes the pin's name.
func (l layout) findAble(spelling string, can func(pin int) bool, lack string) (int, error) {
	pin, err := l.find(spelling)
	if err == nil && !can(pin) {
		err = tools.Errorf(tools.InvalidArgs, "%s %s", l.name(pin), lack).WithHint("use one of %s", strings.Join(l.names(can), ", "))
	}
	return pin, err
}

package svd

import (
	"slices"
	"strings"
)

// fillGaps adds what vendors' files are known to leave out.
func (r *Register) fillGaps() {
	path := strings.Split(strings.ToUpper(r.Name), ".")
	peripheral, words := path[0], strings.Split(path[len(path)-1], "_")
	if r.ReadEffect == "" {
		r.ReadEffect = likelyEffect(peripheral, words, r.Span.Start)
	}
	if !strings.HasPrefix(strings.ToUpper(r.source), "STM32") || !strings.HasPrefix(peripheral, "GPIO") {
		return
	}
	states := map[string][]string{
		"MODER":  {"input", "output", "alternate function", "analog"},
		"OTYPER": {"push-pull", "open drain"},
		"PUPDR":  {"no pull", "pull-up", "pull-down", "reserved"},
		"IDR":    {"low", "high"},
		"ODR":    {"low", "high"},
	}[words[len(words)-1]]
	for i, f := range r.fields {
		if f.meanings != nil || f.width > 2 || len(states) != 1<<f.width {
			continue
		}
		for value, state := range states {
			r.fields[i].meanings = append(r.fields[i].meanings, meaning{name: state, value: uint64(value), mask: ^uint64(0)})
		}
	}
}

// likelyEffect goes by names, since few files have any readAction. words are those
// of the register's name.
func likelyEffect(peripheral string, words []string, address uint32) string {
	const sysTickControl, debugStatus = 0xe000e010, 0xe000edf0
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(peripheral, prefix) })
	}
	last := words[len(words)-1]
	takesData := []string{"DR", "RDR", "RXDR", "JDR", "RBR", "RHR", "RXD", "DATA", "RDATA", "RXDATA", "RXBUF", "FIFO", "RXFIFO", "FIFOR", "DOUT", "DOUTR", "RESULT"}
	switch {
	case address == sysTickControl:
		return "may clear COUNTFLAG, for which a delay loop may be waiting"
	case address == debugStatus:
		return "clears flags that the debugger relies on"
	case is("I2C") && last == "SR2":
		return "may clear the ADDR flag, for which the program may be waiting"
	case is("GPIO", "PORT", "CRC", "RTC", "DAC"): // their data stays
		return ""
	case slices.Contains(takesData, strings.TrimRight(last, "0123456789[]")), slices.Contains(words, "GRXSTSP"):
		return "may take data that the program is waiting for"
	}
	return ""
}

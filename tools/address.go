package tools

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Address is a place in a board's memory. In JSON it is written as a 0x string
// and read from that or from a number.
type Address uint32

// String gives the address in hexadecimal, with 0x.
func (a Address) String() string { return "0x" + strconv.FormatUint(uint64(a), 16) }

// MarshalText writes the address as String does.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON reads a number or a string.
func (a *Address) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	address, ok := parseAddress(strings.Trim(string(text), `"`))
	if !ok {
		return fmt.Errorf("%s is not a 32-bit address", text)
	}
	*a = address
	return nil
}

func parseAddress(text string) (Address, bool) {
	value, ok := parseInteger(text)
	return Address(value), ok && 0 <= value && value <= math.MaxUint32
}

// parseInteger reads only the spellings whose meaning is certain. "0100" is
// not one: it is a hundred, octal or hexadecimal, depending on who wrote it.
func parseInteger(text string) (int64, bool) {
	text = strings.TrimSpace(text)
	digits := strings.TrimLeft(text, "+-")
	if len(digits) > 1 && digits[0] == '0' && strings.ContainsRune("0123456789_", rune(digits[1])) {
		return 0, false
	}
	if value, err := strconv.ParseInt(text, 0, 64); err == nil {
		return value, true
	}
	// Some JSON writers give every number a fraction. But 1.000 is a thousand to many people.
	if whole, fraction, _ := strings.Cut(text, "."); fraction != "" && fraction != "000" && strings.Trim(fraction, "0") == "" {
		value, err := strconv.ParseInt(whole, 10, 64)
		return value, err == nil
	}
	return 0, false
}

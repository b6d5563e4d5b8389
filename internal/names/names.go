// Package names checks the names that end up in MQTT topics, and finds the
// name that a mistyped one probably meant.
package names

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxLength is the longest id, recipient, device, board or job name.
const MaxLength = 64

// CheckID accepts what is safe as one level of a topic on every broker. A
// wildcard or control character there gets a client disconnected, and a slash
// escapes the subscription that waits for it.
func CheckID(id string) error { return check(id, "_.:-") }

// CheckDevice is CheckID for device, group and board names. It leaves out the
// dot, which NATS rejects in a client id, and the colon.
func CheckDevice(name string) error { return check(name, "_-") }

func check(name, punctuation string) error {
	foreign := func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	}
	if name == "" || len(name) > MaxLength || strings.ContainsFunc(name, foreign) {
		return fmt.Errorf("%s is not a valid name: use 1 to %d letters, digits or any of %q",
			Quote(name), MaxLength, punctuation)
	}
	return nil
}

// Quote shows untrusted text in a message: escaped, and short.
func Quote(text string) string {
	const shown = 80
	if len(text) > shown {
		return strconv.Quote(strings.ToValidUTF8(text[:shown], "")) + "…"
	}
	return strconv.Quote(text)
}

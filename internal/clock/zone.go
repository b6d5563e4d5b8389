package clock

import (
	"strings"
	"time"
	_ "time/tzdata" // small images ship without a zone database
	"unicode"
)

// Zone finds a time zone by its IANA name in any letter case, or the host's by "local".
func Zone(name string) (_ *time.Location, found bool) {
	for _, spelling := range []string{name, strings.ToUpper(name), capitalise(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, true
		}
	}
	return nil, false
}

// capitalise spells america/new_york as the zone database does.
func capitalise(name string) string {
	previous := '/'
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(previous) {
			r = unicode.ToUpper(r)
		}
		previous = r
		return r
	}, strings.ToLower(name))
}

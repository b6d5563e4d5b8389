package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/names"
)

func (c *Config) oneOf(key, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return c.Faultf(key, names.Suggest(value, choices), "%s cannot be %s", lastPart(key), names.Quote(value))
}

// CheckCount refuses a number that the file sets outside its range.
func (c *Config) CheckCount(key string, value, least, most int) error {
	if !c.Has(key) || least <= value && value <= most {
		return nil
	}
	return c.Faultf(key, fmt.Sprintf("use %d to %d, or leave it out", least, most), "%s cannot be %d", lastPart(key), value)
}

// CheckTime is [Config.CheckCount] for a time, whose limit is whole hours.
func (c *Config) CheckTime(key string, value, least, most time.Duration) error {
	if !c.Has(key) || least <= value && value <= most {
		return nil
	}
	return c.Faultf(key, fmt.Sprintf(`use "%v" to "%dh", or leave it out`, least, most/time.Hour), "%s cannot be %v", lastPart(key), value)
}

func lastPart(key string) string { return key[strings.LastIndex(key, ".")+1:] }

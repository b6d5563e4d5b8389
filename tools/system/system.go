// Package system offers system_time and location_get, which say when and where
// the host believes it is. Neither uses the network.
package system

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Options configure the system tools. The zero value works.
type Options struct {
	// Now reads the clock. The default is [time.Now].
	Now func() time.Time
}

type timeArguments struct {
	Timezone string `json:"timezone,omitempty" alias:"tz,zone" default:"UTC" max:"64" jsonschema:"such as Europe/London, or local"`
}

type moment struct {
	ISO8601  string `json:"iso8601"`
	Seconds  int64  `json:"unix_epoch"`
	Millis   int64  `json:"unix_epoch_ms"`
	Date     string `json:"date"`
	Time     string `json:"time"`
	Weekday  string `json:"weekday"`
	Timezone string `json:"timezone"`
	Trusted  bool   `json:"clock_trusted"`
	Note     string `json:"note,omitempty"`
}

type location struct {
	OS          string    `json:"os"`
	Arch        string    `json:"arch"`
	Zone        string    `json:"tz"`
	Offset      string    `json:"utc_offset"`
	Lang        string    `json:"lang"`
	LCAll       string    `json:"lc_all"`
	Geolocation *struct{} `json:"geolocation"`
	Note        string    `json:"note"`
}

// New returns the system tools.
func New(options Options) []*tools.Tool {
	if options.Now == nil {
		options.Now = time.Now
	}
	return []*tools.Tool{
		tools.New(tools.Spec[timeArguments]{
			Name:        "system_time",
			Description: "Get the date and time now, and whether the clock can be trusted.",
			Risk:        []tools.Class{tools.Read},
			Aliases:     []tools.Alias{{Name: "rune@system-time"}},
		}, func(_ context.Context, args timeArguments) (moment, error) { return tell(options.Now(), args.Timezone) }),
		tools.New(tools.Spec[struct{}]{
			Name:        "location_get",
			Description: "Get this host's time zone, language, OS and processor type.",
			Risk:        []tools.Class{tools.Read},
			Aliases:     []tools.Alias{{Name: "rune@location-get"}},
		}, func(context.Context, struct{}) (location, error) {
			return location{
				OS: runtime.GOOS, Arch: runtime.GOARCH, Zone: hostZone("/etc"), Offset: options.Now().Local().Format("-07:00"),
				Lang: os.Getenv("LANG"), LCAll: os.Getenv("LC_ALL"), Note: "from this host's settings; no address is looked up",
			}, nil
		}),
	}
}

func tell(now time.Time, zoneName string) (moment, error) {
	zone, found := clock.Zone(cmp.Or(zoneName, "UTC"))
	if !found {
		return moment{}, tools.Errorf(tools.InvalidArgs, "there is no time zone named %s", names.Quote(zoneName)).
			WithHint(`use a name such as "Europe/London", "UTC", or "local" for the host's zone`)
	}
	now = now.In(zone)
	result := moment{
		ISO8601: now.Format(time.RFC3339), Seconds: now.Unix(), Millis: now.UnixMilli(),
		Date: now.Format(time.DateOnly), Time: now.Format(time.TimeOnly), Weekday: now.Weekday().String(), Timezone: zone.String(),
	}
	if zone == time.Local {
		result.Timezone = hostZone("/etc")
	}
	switch {
	case !clock.IsSet(now):
		result.Note = "the clock has not been set since the host started, so this time is wrong"
	case !clock.Settled():
		result.Note = "the host has just started and no time server has answered yet, so this time may be behind"
	default:
		result.Trusted = true
	}
	return result, nil
}

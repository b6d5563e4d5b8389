package cron

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestIntervalsAndSingleTimes(t *testing.T) {
	for text, want := range map[string]schedule{
		"@every 1s":                     {every: time.Second},
		" @EVERY 1H 30M\r\n":            {every: 90 * time.Minute},
		"@every 1d 12h":                 {every: 36 * time.Hour},
		"@every 7d":                     {every: 7 * 24 * time.Hour},
		"@at 2027-06-01T08:00:00+02:00": {at: instant(t, morning)},
		"@At 2027-06-01 06:00:00z":      {at: instant(t, morning)},
	} {
		if got, err := parseSchedule(text, ""); err != nil || got.every != want.every || !got.at.Equal(want.at) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestSchedulesInWords(t *testing.T) {
	for phrase, want := range map[string]string{
		"every minute": "* * * * *", "Every Hour": "@hourly", "every day": "0 0 * * *", "every week": "@weekly",
		"hourly": "@hourly", "daily": "0 0 * * *", "weekly": "@weekly", "monthly": "@monthly",
		"daily at 9am": "0 9 * * *", "daily at 12am": "0 0 * * *", "weekdays at 14:05": "5 14 * * 1-5", "WEEKENDS at 9:30 PM": "30 21 * * 0,6",
		"every day 09:30": "30 9 * * *", "every monday at noon": "0 12 * * 1", "tuesdays 7": "0 7 * * 2", "at " + morning: "@at " + morning,
	} {
		if got := strings.Join(fromPhrase(strings.Fields(phrase)), " "); got != want {
			t.Errorf("%q became %q, want %q", phrase, got, want)
		}
	}
	for phrase, want := range map[string]schedule{
		"every 45 minutes": {every: 45 * time.Minute}, "every 1 hour 30 mins": {every: 90 * time.Minute}, "every 2w": {every: 14 * 24 * time.Hour},
		"in 30m": {every: 30 * time.Minute, once: true}, "@in 2 days": {every: 48 * time.Hour, once: true},
	} {
		if got, err := parseSchedule(phrase, ""); err != nil || got != want {
			t.Errorf("%q: got %+v, %v", phrase, got, err)
		}
	}
}

func TestCalendar(t *testing.T) {
	for _, test := range []struct{ name, schedule, zone, after, want string }{
		{"weekdays", "30 6 * * MON-fri", "UTC", "2027-06-04T00:00", "2027-06-04T06:30 2027-06-07T06:30"},
		{"7 is Sunday", "0 0 * * 7", "utc", "2027-06-01T00:00", "2027-06-06T00:00"},
		{"a day or a weekday", "0 0 2 * fri", "UTC", "2027-06-01T00:00", "2027-06-02T00:00 2027-06-04T00:00"},
		{"a word", "\t@Daily\r\n", "america/new_york", "2027-06-01T00:00", "2027-06-01T04:00"},
		{"short months", "0 0 31 * *", "UTC", "2027-01-31T00:00", "2027-03-31T00:00 2027-05-31T00:00"},
		{"leap days", "0 0 29 feb *", "Europe/London", "2096-03-01T00:00", "2104-02-29T00:00"},
		{"the end of a leap year", "0 12 * * *", "Europe/London", "2040-12-30T13:00", "2040-12-31T12:00 2041-01-01T12:00"},
		{"a skipped time comes after the gap", "30 2 * * *", "Europe/Berlin", "2027-03-27T12:00", "2027-03-28T01:00 2027-03-29T00:30"},
		{"skipped times come once together", "0,30 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00", "2027-03-28T01:00 2027-03-28T01:30"},
		{"a repeated time comes once", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", "2027-10-31T00:30 2027-11-01T01:30"},
		{"a rhythm goes through a repeated hour", "@hourly", "Europe/Berlin", "2027-10-30T23:30", "2027-10-31T00:00 2027-10-31T01:00 2027-10-31T02:00"},
		{"a day with no midnight", "@daily", "America/Santiago", "2025-09-06T12:00", "2025-09-07T04:00 2025-09-08T03:00"},
		{"a gap of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00", "2027-10-02T15:30 2027-10-03T15:15"},
	} {
		t.Run(test.name, func(t *testing.T) {
			parsed, err := parseSchedule(test.schedule, test.zone)
			check(t, err)
			at := instant(t, test.after+":00Z")
			for want := range strings.FieldsSeq(test.want) {
				if at = parsed.calendar.next(at); !at.Equal(instant(t, want+":00Z")) {
					t.Fatalf("got %v, want %s", at, want)
				}
			}
		})
	}
}

func TestBadScheduleNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		" ":                        "it is empty",
		"* * * *":                  "this has 4",
		"0 0 0 1 1 * 2030":         "this has 7",
		"60 * * * *":               "60",
		"*/0 * * * *":              "step",
		"0 0 * * funday":           "funday",
		"0 0 30 2 *":               "never comes",
		", * * * *":                "",
		"daily at 25:00":           "this has 3",
		"every 0 minutes":          "from 1s to 3650d",
		"in":                       "length of time",
		"@reboot":                  "@reboot",
		"@triggered":               "",
		"TZ=UTC 0 0 * * *":         "goes in timezone",
		"@every":                   "length of time",
		"@every 5":                 "length of time",
		"@every 500ms":             "from 1s to 3650d",
		"@every -5m":               "from 1s to 3650d",
		"@every 3651d":             "from 1s to 3650d",
		"@every 1 5m":              "length of time",
		"@at 2030-01-31T06:30:00":  "a Z or an offset",
		"@at 2030-02-30T06:30:00Z": "RFC 3339",
		strings.Repeat("1,", 200):  "longer than 256 bytes",
	} {
		if _, err := parseSchedule(text, ""); err == nil {
			t.Errorf("%q was accepted", text)
		} else {
			wantError(t, tools.AsError(err), tools.InvalidArgs, want, "minute hour day month weekday")
		}
	}
}

// The reference walks the clock face, and knows nothing of offsets.
func TestTimeOfDayComesWhenTheClockFirstReachesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zones := strings.Fields(`Europe/London Europe/Dublin Europe/Berlin Europe/Helsinki Europe/Chisinau Atlantic/Azores America/New_York
		America/Los_Angeles America/St_Johns America/Havana America/Santiago America/Asuncion America/Nuuk Pacific/Easter Australia/Adelaide
		Australia/Lord_Howe Pacific/Auckland Pacific/Chatham Pacific/Norfolk Africa/Casablanca Africa/Cairo Asia/Beirut Asia/Jerusalem Asia/Gaza Antarctica/Troll`)
	for range 1500 {
		hour, minute, zone := (23+random.IntN(5))%24, 15*random.IntN(4), zones[random.IntN(len(zones))]
		parsed, err := parseSchedule(fmt.Sprintf("%d %d * * *", minute, hour), zone)
		check(t, err)
		face := func(at time.Time) time.Time {
			at = at.In(parsed.calendar.zone)
			return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), 0, 0, time.UTC)
		}
		_, change := time.Date(2023+random.IntN(2), time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, parsed.calendar.zone).ZoneBounds()
		if change.IsZero() || change.Year() > 2030 {
			continue // the zone has given up changing
		}
		start := change.Add(-36 * time.Hour)
		due := face(start).Truncate(24 * time.Hour).Add(time.Duration(hour*60+minute) * time.Minute)
		if !due.After(face(start)) {
			due = due.AddDate(0, 0, 1)
		}
		for at := start; at.Sub(start) < 72*time.Hour; {
			reached := at
			for face(reached).Before(due) {
				reached = reached.Add(15 * time.Minute)
			}
			// Asking again from any moment on the way gives the same answer.
			for _, from := range []time.Time{at, at.Add(time.Duration(random.Int64N(int64(reached.Sub(at)))))} {
				if got := parsed.calendar.next(from); !got.Equal(reached) {
					t.Fatalf("%02d:%02d in %s after %v: got %v, want %v", hour, minute, zone, from, got, reached)
				}
			}
			at, due = reached, due.AddDate(0, 0, 1)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	for i, seed := range []string{"30 2 * * *", "*/5 * 1-3 ? jan,jul sun", "0 0 29 2 */7", "0 22-2 * * fri-mon", "@weekly", "@every 7d", "every 5 minutes", "weekdays at 9:30 pm", "in 2 hours", "@at " + morning} {
		f.Add(seed, uint8(i), uint32(i)<<27)
	}
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"}
	f.Fuzz(func(t *testing.T, text string, zone uint8, seconds uint32) {
		parsed, err := parseSchedule(text, zones[int(zone)%len(zones)])
		switch after := time.Unix(1735689600+int64(seconds), 0); {
		case err != nil:
			wantError(t, tools.AsError(err), tools.InvalidArgs, "cannot be used", "@daily")
		case parsed.calendar != nil:
			if next := parsed.calendar.next(after); !next.After(after) {
				t.Errorf("%q after %v comes at %v", text, after, next)
			}
		case parsed.at.IsZero() && parsed.every < minInterval:
			t.Errorf("%q became %+v", text, parsed)
		}
	})
}

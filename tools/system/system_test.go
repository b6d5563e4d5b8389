package system

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAnswers(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	t.Setenv("LANG", "cy_GB.UTF-8")
	registry := tools.NewRegistry(tools.Options{})
	testenv.Must(t, registry.Add(New(Options{Now: func() time.Time { return time.UnixMilli(2224713600123) }})...))
	// The times are those of date -d @2224713600, which is past 32 bits.
	for _, test := range []struct{ tool, args, want string }{
		{"rune@system-time", ``, `{"iso8601":"2040-07-01T00:00:00Z","unix_epoch":2224713600,"unix_epoch_ms":2224713600123,"date":"2040-07-01","time":"00:00:00","weekday":"Sunday","timezone":"UTC"`},
		{"system_time", `{"tz":"america/new_york"}`, `"2040-06-30T20:00:00-04:00"`},
		{"system_time", `{"timezone":"local"}`, `"timezone":"Asia/Tokyo"`},
		{"system_time", `{"timezone":"../../etc/passwd"}`, `no time zone`},
		{"rune__location-get", ``, `{"os":"` + runtime.GOOS + `","arch":"` + runtime.GOARCH + `","tz":"Asia/Tokyo"`},
		{"location_get", ``, `"lang":"cy_GB.UTF-8"`},
		{"location_get", ``, `"geolocation":null`},
	} {
		reply := registry.Call(t.Context(), tools.Principal{Origin: tools.MQTT}, tools.Request{Tool: test.tool, Args: []byte(test.args)})
		if got := fmt.Sprint(string(reply.Result), reply.Error); !strings.Contains(got, test.want) {
			t.Errorf("%s %s: got %s, want %s", test.tool, test.args, got, test.want)
		}
	}
	settled := clock.Settled()
	if got, err := tell(time.Now(), ""); err != nil || settled && !got.Trusted {
		t.Errorf("a settled clock gave %+v, %v", got, err)
	}
}

func TestTheHostsZoneIsNamed(t *testing.T) {
	etc := t.TempDir()
	want := func(zone string) {
		t.Helper()
		if got := hostZone(etc); got != zone {
			t.Errorf("got %q, want %q", got, zone)
		}
	}
	t.Setenv("TZ", ":/usr/share/zoneinfo/Asia/Tokyo")
	want("Asia/Tokyo")
	testenv.Must(t, os.Unsetenv("TZ"))
	testenv.Write(t, etc, "timezone", "\uFEFFEurope/Paris\r\n\r\n")
	want("Europe/Paris")
	testenv.Must(t, os.Symlink("../usr/share/zoneinfo/Europe/London", etc+"/localtime"))
	want("Europe/London")
}

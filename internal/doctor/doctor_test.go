package doctor

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestChecksRunSideBySideAndNoneHoldsUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taking := func(name string, d time.Duration) Named {
			return Named{name, func(context.Context) []Finding {
				time.Sleep(d)
				return []Finding{{name, OK, "", ""}}
			}}
		}
		began := time.Now()
		report := Run(t.Context(), taking("stuck", time.Hour), taking("a", Patience-time.Second), taking("b", Patience-2*time.Second),
			Named{"broken", func(context.Context) []Finding { panic("oops") }})
		var got string
		for _, finding := range report.Findings {
			got += finding.Check + " " + string(finding.Status) + ","
		}
		if got != "stuck warning,a ok,b ok,broken warning," || time.Since(began) != Patience {
			t.Errorf("after %v: %s", time.Since(began), got)
		}
		time.Sleep(time.Hour)
	})
}

func TestPowerAndDisk(t *testing.T) {
	const roomy = `"disk":{"available_bytes":9000000000}`
	for status, want := range map[string][2]Status{
		`"throttling":{"now":[],"since_boot":[]},` + roomy:                                                  {OK, OK},
		`"throttling":{"now":[],"since_boot":["under_voltage"],"advice":"x"},` + roomy:                      {Warning, OK},
		`"throttling":{"now":["under_voltage"],"since_boot":["under_voltage"],"advice":"x"},` + roomy:       {Fault, OK},
		`"model":"Raspberry Pi 4","unknown":{"throttling":"forbidden"},"disk":{"available_bytes":99000000}`: {Warning, Warning},
		`"disk":{"available_bytes":4096}`:                                                                   {Off, Fault},
		`"disk":{"available_bytes":9000000000,"read_only":true}`:                                            {Off, Fault},
	} {
		found := Host(func(context.Context, tools.Principal, tools.Request) tools.Reply {
			return tools.Reply{OK: true, Result: []byte("{" + status + "}")}
		})(t.Context())
		for i, finding := range found {
			if finding.Status != want[i] || finding.Fix == "" && (finding.Status == Warning || finding.Status == Fault) {
				t.Errorf("%s: %+v", status, finding)
			}
		}
	}
}

func TestClock(t *testing.T) {
	today := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	if got := [...]Status{judgeClock(time.Unix(60, 0), true).Status, judgeClock(today, true).Status, judgeClock(today, false).Status}; got != [...]Status{Fault, Warning, OK} {
		t.Error(got)
	}
}

func TestMissingProgramsComeWithTheirPackages(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if found := Programs(t.Context())[0]; found.Status != Off || !strings.Contains(found.Detail, "pdftotext") || !strings.Contains(found.Fix, "poppler-utils") {
		t.Errorf("%+v", found)
	}
}

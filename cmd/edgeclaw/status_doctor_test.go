package main

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
)

func TestDoctorPassesTheShippedACLAndFindsADeadNode(t *testing.T) {
	t.Parallel()
	checkDoctorAsShed(t, "shed", "!did not come back")
}

func TestSweepDoctorFindsAnACLThatDropsReplies(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	checkDoctorAsShed(t, "barn", "username to be the device's name, barn")
}

func checkDoctorAsShed(t *testing.T, device, warning string) {
	bothWays(t, func(t *testing.T, prepare func(host) host) {
		site, dead := mosquitto.StartSite(t, "shed"), "tls://127.0.0.1:"+mosquitto.FreePort(t)
		h := prepare(newHost(t, "device = %q\n[mqtt]\nbroker = %q\nca_file = %q\nusername = 'shed'\npassword = %q",
			device, site.URL()+", "+dead, site.CAFile, testenv.Password("shed")))
		testenv.Eventually(t, "any daemon to connect", func() bool { return !strings.Contains(h.run("status"), "NOT CONNECTED") })
		doctor := h.start("doctor")
		doctor.Wait()
		wantParts(t, doctor.Output(), warning, "warning  broker: "+dead)
		if logins := strings.Count(site.Log(), "New client connected"); logins != 1 {
			t.Errorf("there were %d logins, so the daemon's was disturbed", logins)
		}
	})
}

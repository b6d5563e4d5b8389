package peripherals_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestALeaseFreesThePortAndAdmitsOnlyItsHolder(t *testing.T) {
	withChatty(t, climateSettings(), func(r chattyRig) {
		time.Sleep(time.Second)
		r.device.say("T=1 H=2\n")
		notes := make(chan string, 1)
		ctx, giveBack := context.WithCancel(tools.WithProgress(r.Context(), func(progress tools.Progress) { notes <- progress.Note }))
		defer giveBack()
		go r.CallAs(ctx, tools.CLI, "hardware_lease", flashtest.Args{"holder": "pytest"})
		var grant struct{ Lease, Port string }
		testenv.Must(r, json.Unmarshal([]byte(<-notes), &grant))
		time.Sleep(time.Hour)

		write := func(who tools.Principal) tools.Reply {
			return r.callUnder(r.Context(), tools.Rules{Allow: []string{"actuate"}}, who, "serial_write", flashtest.Args{"text": "a"})
		}
		flashtest.WantError(r, write(tools.Principal{Origin: tools.CLI}), tools.Busy, "leased to pytest, by cli", "1h0m")
		flashtest.WantError(r, write(tools.Principal{Origin: tools.MQTT, Key: grant.Lease}), tools.Busy)
		flashtest.WantError(r, r.Call("hardware_lease", nil), tools.Busy, "pytest")
		flashtest.WantResult(r, r.Call("serial_read", flashtest.Args{"wait_seconds": 1}), `"leased_to":"pytest`, "T=1")
		flashtest.WantResult(r, write(tools.Principal{Origin: tools.CLI, Key: "another " + grant.Lease}))
		if time.Sleep(time.Minute); r.device.say("") || r.device.heard != "a" || grant.Port != "/dev/chatty" {
			r.Errorf("the port %q is open, or the board heard %q", grant.Port, r.device.heard)
		}

		giveBack()
		if synctest.Wait(); !r.device.say("T=1 H=2\n") {
			r.Error("the console was not opened again")
		}
		flashtest.WantResult(r, r.Call("hardware_values", nil), `"stale":true}},"stale":true`)
		flashtest.WantResult(r, write(tools.Principal{Origin: tools.CLI}))
	})
}

func TestOnlyAPersonHoldsABoardForEver(t *testing.T) {
	withChatty(t, peripherals.Settings{}, func(r chattyRig) {
		for _, who := range []tools.Principal{{Origin: tools.MQTT}, {Origin: tools.Config}} {
			lease := func(args flashtest.Args) tools.Reply {
				return r.callUnder(r.Context(), tools.Rules{Allow: []string{"actuate"}}, who, "hardware_lease", args)
			}
			flashtest.WantError(r, lease(nil), tools.InvalidArgs, "600")
			flashtest.WantError(r, lease(flashtest.Args{"seconds": 601}), tools.InvalidArgs, "600")
			began := time.Now()
			flashtest.WantResult(r, lease(flashtest.Args{"seconds": 600}))
			if synctest.Wait(); time.Since(began) != 10*time.Minute || !r.device.say("") {
				r.Errorf("the lease took %v, or the console stayed shut", time.Since(began))
			}
		}
	})
}

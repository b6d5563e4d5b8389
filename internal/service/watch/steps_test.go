package watch

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestOnClearWaitsForStepsThatARestartTookUp(t *testing.T) {
	for _, end := range []func(*rig){(*rig).restart, func(r *rig) { r.cutPower(0) }} {
		withRig(t, func(r *rig) {
			r.say("1")
			r.want(minute, "")
			end(r)
			r.want(minute, "")
			end(r)
			r.say("0")
			r.want(9*minute, "")
			r.want(2*minute, "pump on; > w fired before a restart, and its steps have now finished; pump off; > w cleared: src gave 0")
		}, `"gpio": "4", "equals": 1, "steps": [{"tool": "linger"}, {"tool": "pump", "args": {"label": "on"}}],
			"on_clear": {"tool": "pump", "args": {"label": "off"}}, `+tell)
	}
}

func TestAWatchCanEndJustAsAnActionComesDue(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("1")
		r.has(r.take(2*minute), "is blind")
		r.onSend = func(outbox.Message) { testenv.Must(t, r.service.Configure(nil)) }
		r.say("0")
		r.want(minute, "> w can see again")
	}, `"topic": "t", "stale_after": "1m", "equals": 1, "on_clear": {"tool": "pump"}, `+tell)
}

func TestANameInAnotherCaseIsTheSameWatch(t *testing.T) {
	withRig(t, func(r *rig) {
		r.has(r.call(cli(), "watch_add", `"name": "Dry", "topic": "t", "tool": "pump"`), "ok ")
		r.has(r.call(cli(), "watch_add", `"name": "dry", "topic": "t", "tool": "pump"`), `"replaced":true`)
		r.say("go")
		r.want(0, "pump")
		r.has(r.call(cli(), "watch_remove", `"name": "DRY"`), `"removed":true`)
		r.restart()
		r.has(r.call(cli(), "watch_list", ""), `"watches":[]`)
	})
}

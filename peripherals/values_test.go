package peripherals_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/flashtest"
	"github.com/edgeclaw/edgeclaw/tools"
)

func climateSettings() peripherals.Settings {
	return peripherals.Settings{StaleAfter: time.Minute, Values: map[string]peripherals.Value{"heat": {Key: "T", Unit: "°C"}, "H": {}}}
}

func TestReadingsGoStaleAndComeBackWithOneEventEach(t *testing.T) {
	withChatty(t, climateSettings(), func(r chattyRig) {
		r.disk.Refuse = func() bool { r.Error("the disk was written"); return false }
		told := 0
		r.OnPanel(func() { told++ })
		wantNews := func(after time.Duration, want string) {
			r.Helper()
			time.Sleep(after)
			synctest.Wait()
			var news string
			for len(r.Events) > 0 {
				news += <-r.Events
			}
			if news != want {
				r.Errorf("the events are %q, want %q", news, want)
			}
		}
		const both = ` {"board":"shed","values":["H","heat"]}`
		flashtest.WantResult(r, r.Call("hardware_values", nil), `"H":{"value":null,"stale":false}`)
		wantNews(time.Hour, "values_stale"+both)
		flashtest.WantResult(r, r.Call("hardware_values", nil), `"H":{"value":null,"stale":true}`)

		r.device.say("T=21.5 H=60%\r\n")
		wantNews(59*time.Second, "values_fresh"+both)
		flashtest.WantResult(r, r.Call("hardware_values", nil), `"value":60,"unit":"%"`,
			`"heat":{"value":21.5,"unit":"°C","time":"2000-01-01T`, `"age_seconds":59,"stale":false}},"stale":false`)
		r.device.say("T=nan H=nan\r\n")
		wantNews(time.Second, "values_stale"+both)
		wantNews(24*time.Hour, "")
		flashtest.WantResult(r, r.Call("hardware_values", nil), `"value":21.5`, `"stale":true}},"stale":true`)
		if told != 2 {
			r.Errorf("the panel's hook heard of %d readings", told)
		}
	})
}

func TestWithNoDaemonValuesAreWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newChattyRig(t, climateSettings())
		time.AfterFunc(time.Second, func() { r.device.say("temp=3\n") })
		flashtest.WantError(t, r.Call("hardware_values", nil), peripherals.NoAnswer, "temp=3")
		time.AfterFunc(time.Second, func() { r.device.say("T=3\n") })
		time.AfterFunc(2*time.Second, func() { r.device.say("H=4\n") })
		flashtest.WantResult(t, r.Call("hardware_values", nil), `"value":3`, `"value":4`)
	})
}

func TestAFaultInTheConsolesSettingsStartsWithItsKey(t *testing.T) {
	type actions = map[string]string
	value := func(name string, value peripherals.Value) peripherals.Settings {
		return peripherals.Settings{Values: map[string]peripherals.Value{name: value}}
	}
	command := func(name string, list actions) peripherals.Settings {
		return peripherals.Settings{Commands: map[string]actions{name: list}}
	}
	for want, settings := range map[string]peripherals.Settings{
		"values cannot have the name":         value("a/b", peripherals.Value{}),
		"values: t has both":                  value("t", peripherals.Value{Key: "T", Pattern: "(1)"}),
		"values: t has a key that ends":       value("t", peripherals.Value{Key: "T="}),
		"values: t has a pattern with no":     value("t", peripherals.Value{Pattern: `\d+`}),
		"values: t: error parsing":            value("t", peripherals.Value{Pattern: "("}),
		"stale_after is for values":           {StaleAfter: time.Minute},
		"stale_after cannot be":               {StaleAfter: -time.Minute, Values: climateSettings().Values},
		`commands cannot have the name "a__b`: command("a__b", actions{"on": "1"}),
		`commands cannot have the name ""`:    command("", actions{"on": "1"}),
		"commands: the tool's name":           command(strings.Repeat("a", 60), actions{"on": "1"}),
		"commands: vent must have":            command("vent", nil),
		"commands: vent cannot have":          command("vent", actions{"on": "1", "ON": "2"}),
		"commands: vent.on must send":         command("vent", actions{"on": ""}),
		"commands: vent.on ends in":           command("vent", actions{"on": `V1\n`}),
	} {
		err := peripherals.NewSet(peripherals.Options{}).Add(&chatty{name: "shed"}, settings)
		if err == nil || !strings.HasPrefix(err.Error(), want) || tools.AsError(err).Hint == "" {
			t.Errorf("got %v, want %s and a hint", err, want)
		}
	}
}

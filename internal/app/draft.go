package app

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/tools"
)

// CheckDraft finds what would keep a config's boards, broker or model from
// loading. It contacts none of them.
func CheckDraft(settings *config.Config) error {
	a := draftApp(settings)
	_, err := a.newModel(settings, "model", settings.Model)
	return cmp.Or(CheckBoards(settings), a.checkNetwork(), err)
}

// TryBroker logs in to a config's broker as doctor does, or sees that edgeclaw's
// own can listen. Its warnings are about a broker that works.
func TryBroker(ctx context.Context, settings *config.Config) (warnings []string, _ error) {
	a := draftApp(settings)
	if settings.MQTT.Listen == "" {
		return tryCheck(ctx, a.checkBroker)
	}
	own, err := startBroker(config.MQTT{Listen: settings.MQTT.Listen}, a.options.Logger)
	if err == nil {
		own.Close()
	}
	return nil, err
}

// TryModel asks a config's model as doctor does.
func TryModel(ctx context.Context, settings *config.Config) (warnings []string, _ error) {
	return tryCheck(ctx, draftApp(settings).modelCheck(settings, "model", settings.Model.Endpoint))
}

// draftApp has no state, so it can stand beside a daemon and leaves no file.
func draftApp(settings *config.Config) *App {
	a := &App{config: settings, options: Options{}.withDefaults()}
	a.proxyInForce.Store(settings)
	return a
}

// tryConfig builds a whole app beside the running one, which it leaves as it is.
func (a *App) tryConfig(settings *config.Config) (*App, error) {
	trial := draftApp(settings)
	trial.store = a.store
	return trial, trial.build()
}

// tryCheck goes through a gate, which tells the check that the host's owner asks.
func tryCheck(ctx context.Context, check doctor.Check) (warnings []string, _ error) {
	gate := tools.NewRegistry(tools.Options{})
	if err := gate.Add(doctor.Tool(doctor.Named{Check: check})); err != nil {
		return nil, err
	}
	reply := gate.Call(ctx, tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "doctor"})
	if !reply.OK {
		return nil, reply.Error
	}
	var report doctor.Report
	if err := json.Unmarshal(reply.Result, &report); err != nil {
		return nil, err
	}
	for i, finding := range report.Findings {
		if i == 0 && finding.Status != doctor.OK {
			return nil, tools.Errorf(tools.Unavailable, "%s", finding.Detail).WithHint("%s", finding.Fix)
		} else if finding.Status != doctor.OK {
			warnings = append(warnings, finding.Check+": "+finding.Detail+"; "+finding.Fix)
		}
	}
	return warnings, nil
}

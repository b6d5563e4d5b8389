package app

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
)

const (
	// serverPatience leaves a check the time to say what did not answer.
	serverPatience = doctor.Patience - 5*time.Second
	renewalNotice  = 14 * 24 * time.Hour
)

func (a *App) checkBroker(ctx context.Context) []doctor.Finding {
	settings, channel := a.config.MQTT, a.network.channel
	connected := channel != nil && channel.Connected()
	switch {
	case !settings.On():
		return oneFinding("broker", doctor.Off, "none is configured", "set broker or listen under [mqtt] in config.toml")
	case Slim && settings.Listen != "":
		return oneFinding("broker", doctor.Fault, noOwnBroker().Message, noOwnBroker().Hint)
	case connected && (settings.Listen != "" || !isOwner(ctx)):
		return oneFinding("broker", doctor.OK, "connected", "")
	case settings.Listen != "":
		return oneFinding("broker", doctor.Warning, "it is the daemon's own, and is not up", "`"+a.config.Home.StartCommand()+"`")
	case !isOwner(ctx):
		return oneFinding("broker", doctor.Warning, "not connected", askOnHost)
	}
	password, err := a.config.Secret("mqtt.password_env", settings.PasswordEnv)
	if err != nil {
		return []doctor.Finding{doctor.Explain("broker", doctor.Fault, err)}
	}
	password = cmp.Or(password, settings.Password)
	trial, err := mqtt.New(mqtt.Options{
		Device: a.config.Device, Broker: settings.Broker, Username: settings.Username, Password: password,
		CAFile: settings.CAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile, SendOnly: true,
	})
	if err != nil {
		return []doctor.Finding{doctor.Explain("broker", doctor.Fault, a.config.Blame("mqtt", err))}
	}
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	// Some brokers allow one connection for a login, and would drop the daemon's.
	seen, err := trial.Examine(ctx, !connected)
	detail := seen.Broker + " takes the login"
	switch {
	case err != nil:
		failure := doctor.Explain("broker", doctor.Fault, err)
		if failure.Detail = seen.Broker + ": " + failure.Detail; connected {
			failure.Detail = "connected, but the next connection will fail: " + failure.Detail
		}
		return []doctor.Finding{failure}
	case connected:
		scheme, _, _ := strings.Cut(seen.Broker, "://")
		detail = "connected to " + scheme + "://" + channel.Address()
		if seen.RepliesArrive, err = channel.RepliesArrive(ctx, mqtt.EchoPatience); err != nil {
			return oneFinding("broker", doctor.Warning, "its ACL could not be tried: "+err.Error(), "`edgeclaw status` says whether the daemon is connected")
		}
	case channel != nil:
		return oneFinding("broker", doctor.Warning, detail+", but the daemon is not connected", "it keeps trying; `edgeclaw status` says why it failed")
	}
	return slices.Concat(oneFinding("broker", doctor.OK, detail, ""), a.aclFindings(seen), nodeFindings(ctx, trial), secrecyFindings(seen, password != ""))
}

func (a *App) aclFindings(seen mqtt.Examination) []doctor.Finding {
	if seen.RepliesArrive {
		return nil
	}
	device := a.config.Device
	fix := "in the broker's ACL, let this login write and read edgeclaw/" + device + "/reply/+; see docs/brokers.md"
	if user := a.config.MQTT.Username; user != "" && user != device {
		fix = "an ACL by user name wants username to be the device's name, " + device + "; otherwise, " + fix
	}
	return oneFinding("broker", doctor.Warning, "a reply that it sent to itself did not come back, so the ACL may be dropping its replies", fix)
}

func nodeFindings(ctx context.Context, trial *mqtt.Channel) (findings []doctor.Finding) {
	for _, dead := range trial.DeadNodes(ctx) {
		findings = append(findings, doctor.Explain("broker", doctor.Warning, dead))
	}
	return findings
}

func secrecyFindings(seen mqtt.Examination, hasPassword bool) []doctor.Finding {
	if !seen.Expires.IsZero() && time.Until(seen.Expires) < renewalNotice {
		return oneFinding("broker", doctor.Warning, "its certificate expires on "+seen.Expires.Format(time.DateOnly), "renew it on the broker")
	}
	broker, err := url.Parse(seen.Broker)
	if err != nil || seen.Encrypted || !hasPassword {
		return nil
	}
	if address, _ := netip.ParseAddr(broker.Hostname()); address.IsLoopback() || broker.Hostname() == "localhost" {
		return nil
	}
	return oneFinding("broker", doctor.Warning, "the password crosses the network unencrypted", "start broker under [mqtt] with tls:// or wss://")
}

// fallbackCheck asks the second model by itself, so that neither hides the other's fault.
func (a *App) fallbackCheck(c *config.Config) doctor.Check {
	if second := c.Model.Fallback; second != nil && second.Name != "" {
		return a.modelCheck(c, "model.fallback", *second)
	}
	return func(context.Context) []doctor.Finding { return nil }
}

// modelCheck asks for one token, once: a list of models proves neither key nor credit.
func (a *App) modelCheck(c *config.Config, key string, endpoint config.Endpoint) doctor.Check {
	endpoint.Retries = new(0)
	return func(ctx context.Context) []doctor.Finding {
		switch {
		case endpoint.Name == "":
			return oneFinding(key, doctor.Off, "none is configured", "set base_url and name under [model] in config.toml")
		case !isOwner(ctx):
			return oneFinding(key, doctor.Off, "not tried for this caller, since that can cost money", askOnHost)
		}
		ctx, cancel := context.WithTimeout(ctx, serverPatience)
		defer cancel()
		model, err := a.newModel(c, key, config.Model{Endpoint: endpoint})
		if err == nil {
			_, err = model.Complete(ctx, agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "Hi"}}, MaxTokens: 1})
		}
		switch {
		case err == nil || strings.Contains(err.Error(), "output limit was reached"): // a reasoning model's way to run out
			return oneFinding(key, doctor.OK, endpoint.Name+" answers", "")
		case ctx.Err() != nil:
			return oneFinding(key, doctor.Warning, endpoint.Name+" did not answer within "+serverPatience.String(),
				"a local model may still be loading, so try again; otherwise check the network and base_url under ["+key+"]")
		}
		return []doctor.Finding{doctor.Explain(key, doctor.Fault, err)}
	}
}

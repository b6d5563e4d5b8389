package app

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/signature"
	"github.com/edgeclaw/edgeclaw/tools"
)

const signingCheck = "signing"

func (a *App) checkSigning(c *config.Config) doctor.Check {
	return func(ctx context.Context) []doctor.Finding {
		findings := checkOwnKey(ctx, c.SigningKeyFile())
		keys := "trusted keys: " + cmp.Or(strings.Join(c.Signing.Names(), ", "), "none")
		switch {
		case !c.MQTT.On():
			return findings
		case c.Signing.Required && len(c.Signing.Keys) == 0:
			findings = append(findings, signingWarning("signatures are required and no key is trusted, so every command is refused",
				"add the lines that `edgeclaw keys show` prints on the operator's machine"))
		case c.Signing.Required:
			findings = append(findings, oneFinding(signingCheck, doctor.OK, "every command must be signed; "+keys, "")...)
		default:
			return append(findings, oneFinding(signingCheck, doctor.Off, "whoever the broker admits has the rights of [policy.mqtt]; "+keys,
				"`edgeclaw keys new` on the operator's machine, then required = true under [signing]")...)
		}
		return slices.Concat(findings, unsignedInConfig(c), a.unsignedInState(ctx))
	}
}

func signingWarning(detail, fix string) doctor.Finding {
	return doctor.Finding{Check: signingCheck, Status: doctor.Warning, Detail: detail, Fix: fix}
}

func checkOwnKey(ctx context.Context, path string) []doctor.Finding {
	info, err := os.Stat(path)
	if err != nil || !isOwner(ctx) {
		return nil
	}
	if _, err := signature.Load(path); err != nil {
		return oneFinding(signingCheck, doctor.Fault, err.Error(), "put the key back from a copy, or move the file away and run `edgeclaw keys new`")
	}
	if info.Mode().Perm()&0o077 != 0 {
		return []doctor.Finding{signingWarning("other users may read the private key "+path, "give it mode 600, with chmod")}
	}
	return nil
}

func unsignedInConfig(c *config.Config) (findings []doctor.Finding) {
	if c.HomeAssistant.Enabled {
		findings = append(findings, signingWarning("unsigned: Home Assistant's switches and buttons act with the rights of [policy.mqtt]",
			"allow no more there than they need, and have the broker's ACL keep their topics to Home Assistant"))
	}
	if c.Approvals.MQTT {
		findings = append(findings, signingWarning("unsigned: whoever can publish to the approve topic can approve or deny any call that asks",
			"take mqtt = true out of [approvals], or have the broker's ACL keep that topic to those who may approve"))
	}
	return findings
}

// unsignedInState finds what any publisher can set off, and what unsigned commands left behind.
func (a *App) unsignedInState(ctx context.Context) (findings []doctor.Finding) {
	type made struct {
		tools.Principal
		Name, ID, Source, State string
	}
	var stored struct {
		Jobs, Watches []made
		Workflows     []struct {
			ID        string `json:"workflow_id"`
			Completed string `json:"completed_at"`
			Principal tools.Principal
		}
	}
	for _, request := range []tools.Request{{Tool: "cron_list"}, {Tool: "watch_list"}, {Tool: "workflow_list", Args: []byte(`{"limit":132}`)}} {
		reply := a.registry.Call(ctx, tools.Principal{Origin: tools.Config}, request)
		var listed struct {
			Clipped bool
			Next    string
		}
		if !reply.OK || json.Unmarshal(reply.Result, &stored) != nil || json.Unmarshal(reply.Result, &listed) != nil || listed.Clipped || listed.Next != "" {
			findings = append(findings, signingWarning(request.Tool+" could not be read whole, so more may act unsigned", "edgeclaw call "+request.Tool))
		}
	}
	leftBehind := func(maker tools.Principal, kind, name, remove string) {
		if maker.Origin == tools.MQTT && maker.Key == "" {
			findings = append(findings, signingWarning(
				fmt.Sprintf("unsigned: the %s %s was made by an unsigned command, and has the rights of [policy.mqtt]", kind, name),
				fmt.Sprintf("edgeclaw call %s=%s", remove, name)))
		}
	}
	for _, watch := range stored.Watches {
		if watch.Source == "topic" {
			findings = append(findings, signingWarning("unsigned: whoever can publish to its topic sets off the watch "+watch.Name,
				"have the broker's ACL keep that topic to its sensor, or remove the watch"))
		}
		leftBehind(watch.Principal, "watch", watch.Name, "watch_remove name")
	}
	for _, job := range stored.Jobs {
		if job.State != "finished" {
			leftBehind(job.Principal, "job", job.ID, "cron_remove name")
		}
	}
	for _, workflow := range stored.Workflows {
		if workflow.Completed == "" {
			leftBehind(workflow.Principal, "workflow", workflow.ID, "workflow_cancel id")
		}
	}
	return findings
}

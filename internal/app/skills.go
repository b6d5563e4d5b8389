package app

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/extend/skills"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell"
	"github.com/edgeclaw/edgeclaw/tools/web"
)

func (a *App) skillsPart() (part, error) {
	if err := a.config.CheckSkills(); err != nil {
		return part{}, err
	}
	library := skills.New(a.config.Home.Skills(), a.skillOptions(a.config), (&shelf{registry: a.registry}).set)
	return part{tools: library.Tools(), reload: func(c *config.Config) error {
		library.Reload(a.skillOptions(c))
		return nil
	}}, nil
}

func (a *App) skillOptions(c *config.Config) skills.Options {
	return skills.Options{
		Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: c.Sandbox.Backend, Git: c.Git.Program,
		Env: c.Skills.Env, PromptBytes: c.Skills.PromptBytes, Proxy: a.proxyFor("tool.skills"),
		Screen: func(script string) error { return screenForSkill(c, script) },
		Send: func(ctx context.Context, request skills.Request) (json.RawMessage, error) {
			return a.sendForSkill(ctx, c, request)
		},
	}
}

// borrowed holds built-in tools for a skill's call, which has passed the gate under its
// own name. So their guards apply, and policy is not asked twice.
func borrowed(family []*tools.Tool) (*tools.Registry, error) {
	registry := tools.NewRegistry(tools.Options{})
	return registry, registry.Add(family...)
}

func screenForSkill(c *config.Config, script string) error {
	if c.Shell.AllowedCommands == nil {
		return nil
	}
	registry, err := borrowed(shell.New(shell.Options{Workspace: c.Home.Workspace(), AllowedCommands: c.Shell.AllowedCommands}))
	if err != nil {
		return err
	}
	return registry.Check(tools.Principal{Origin: tools.Config}, tools.Request{Tool: "shell", Args: jsontext.Of(map[string]string{"command": script})})
}

// skillDomains are where a skill's request may go, redirects included, and table says
// whose list that is. As with the built-in tools, doing more than read takes a listed domain.
func skillDomains(c *config.Config, request skills.Request) (domains netguard.Hosts, table string, private bool) {
	reads := request.Body == "" && len(request.Headers) == 0 && (request.Method == http.MethodGet || request.Method == http.MethodHead)
	switch listed := netguard.Hosts(c.HTTPRequest.AllowedDomains); {
	case netguard.Hosts(c.Skills.PrivateHosts).Match(request.URL):
		if request.Untrusted {
			return nil, "untrusted", false
		}
		return c.Skills.PrivateHosts, "skills", true
	case c.HTTPRequest.Enabled && (!reads || listed.Match(request.URL)):
		return listed, "http_request", false
	case !reads:
		return nil, "http_request", false
	case len(c.WebFetch.AllowedDomains) > 0:
		return c.WebFetch.AllowedDomains, "web_fetch", false
	}
	return netguard.Hosts{"*"}, "web_fetch", false
}

func (a *App) sendForSkill(ctx context.Context, c *config.Config, request skills.Request) (json.RawMessage, error) {
	domains, table, private := skillDomains(c, request)
	hint := map[string]string{
		"untrusted":    "private_hosts is not for a skill that a model or a remote caller installed; `edgeclaw skills list` says how to trust it",
		"skills":       "add it to private_hosts under [skills] in config.toml",
		"web_fetch":    "add a public host to allowed_domains under [web_fetch] if that is set, or a local one to private_hosts under [skills], in config.toml",
		"http_request": "set enabled = true and add a public host to allowed_domains under [http_request], or a local one to private_hosts under [skills], in config.toml",
	}[table]
	if !domains.Match(request.URL) {
		return nil, tools.Errorf(tools.Denied, "a skill may not send this %s to %q", request.Method, request.URL.Host).WithHint("%s", hint)
	}
	registry, err := borrowed(web.New(web.Options{
		Workspace: c.Home.Workspace(), Hide: a.secrets(), Sandbox: c.Sandbox.Backend,
		Requests: web.RequestOptions{Enabled: true, Domains: domains, MaxResponse: 1 << 20, Timeout: request.Timeout, Proxy: a.proxyFor("tool.skills")},
	}))
	if err != nil {
		return nil, err
	}
	reply := registry.Call(ctx, tools.Principal{Origin: tools.Config}, tools.Request{Tool: "http_request", Args: jsontext.Of(map[string]any{
		"url": request.URL.String(), "method": request.Method, "headers": request.Headers, "body": request.Body, "allow_private": private,
	})})
	switch {
	case reply.OK:
		return reply.Result, nil
	case reply.Error.Code == tools.Denied:
		return nil, reply.Error.WithHint("%s", hint)
	case reply.Error.Code == tools.Timeout:
		return nil, reply.Error.WithHint("try again, or raise the tool's timeout_secs in its SKILL.toml")
	}
	return nil, reply.Error
}

// checkSkills is a [doctor.Check] that names each broken skill.
func (a *App) checkSkills(context.Context) (findings []doctor.Finding) {
	problems, loaded := skills.Check(a.config.Home.Skills())
	for _, problem := range problems {
		finding := doctor.Finding{Check: "skills", Status: doctor.Fault, Detail: problem.Error(), Fix: problem.Fix}
		if problem.Loaded {
			finding.Status = doctor.Warning
		}
		findings = append(findings, finding)
	}
	if loaded > 0 {
		findings = append(findings, doctor.Finding{Check: "skills", Status: doctor.OK, Detail: fmt.Sprintf("%d loaded", loaded)})
	}
	return findings
}

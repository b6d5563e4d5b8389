package app

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/internal/extend/plugins"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

type wasmRuntime interface {
	plugins.WASM
	io.Closer
}

// pluginsPart loads in its check, because a builtin plug-in needs the other parts' tools.
func (a *App) pluginsPart() (part, error) {
	held, slots := &shelf{registry: a.registry}, plugins.NewSlots()
	modules := newWASM(a.config.Home)
	var faults []plugins.Fault
	load := func(c *config.Config) error {
		options := a.pluginOptions(c)
		options.WASM, options.Slots = modules, slots
		set := plugins.Load(options)
		faults = set.Faults
		return held.set(set.Tools)
	}
	warn := func() {
		for _, fault := range faults {
			a.options.Logger.Warn("a plug-in did not load", "cause", fault.String(), "fix", fault.Fix)
		}
	}
	return part{
		check: func() error { return load(a.config) },
		prepare: func() error {
			warn()
			return nil
		},
		reload: func(c *config.Config) error {
			defer warn()
			return load(c)
		},
		close: func() {
			if Slim {
				return
			}
			if err := modules.Close(); err != nil {
				a.options.Logger.Warn("the wasm runtime did not close cleanly", "error", err)
			}
		},
	}, nil
}

func (a *App) pluginOptions(c *config.Config) plugins.Options {
	options := plugins.Options{
		Folder: c.Home.Plugins(), AllowUnconfined: c.Plugins.AllowUnconfined, Engine: c.Docker.Engine,
		Sandbox: sandbox.Options{Workspace: c.Home.Workspace(), Hide: a.secrets(), Backend: c.Sandbox.Backend},
		Gate:    a.registry, SendToAgent: a.sendToAgent,
	}
	if Slim {
		options.WASMOff = LeftOut("WASM")
	}
	if !filepath.IsAbs(options.Engine) {
		options.Engine = strings.ToLower(options.Engine)
	}
	for _, delegate := range c.Agents {
		options.Delegates = append(options.Delegates, delegate.Name)
	}
	return options
}

// toolsBesideBrokenPlugIns is for doctor, which hears of those from pluginFindings.
func (a *App) toolsBesideBrokenPlugIns() []tools.Info {
	broken := plugins.Load(a.pluginOptions(a.config)).Broken
	return slices.DeleteFunc(a.registry.List(), func(tool tools.Info) bool { return slices.Contains(broken, tool.Name) })
}

// pluginFindings reads the folder as it is now, so that a descriptor can be checked before a reload.
func (a *App) pluginFindings(ctx context.Context) (findings []doctor.Finding) {
	add := func(status doctor.Status, detail, fix string) {
		findings = append(findings, doctor.Finding{Check: "plugins", Status: status, Detail: detail, Fix: fix})
	}
	set := plugins.Load(a.pluginOptions(a.config))
	if len(set.Loaded) > 0 {
		add(doctor.OK, strings.Join(set.Loaded, ", "), "")
	}
	for _, fault := range set.Faults {
		add(doctor.Fault, fault.String(), fault.Fix)
	}
	for _, name := range set.Loaded {
		if _, err := a.registry.Describe(name); err != nil {
			add(doctor.Warning, name+" is newer than the daemon's list of tools", "`"+a.reloadCommand()+"`")
		}
	}
	if len(set.Scripts) > 0 {
		if backend, _ := a.newSandbox().InForce(ctx); backend == sandbox.None {
			add(doctor.Warning, "with no sandbox, the capabilities of "+strings.Join(set.Scripts, ", ")+" cannot be enforced", plugins.UnconfinedFix)
		}
	}
	return findings
}

package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/doctor"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/discovery"
	"github.com/edgeclaw/edgeclaw/peripherals/host"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (a *App) doctorPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		return []*tools.Tool{doctor.Tool(withAdvice(c.Home, []doctor.Named{
			{Name: "config", Check: a.checkConfigFile},
			{Name: "daemon", Check: a.checkDaemon(c)},
			{Name: "ports", Check: a.checkBoards},
			{Name: "power and disk", Check: doctor.Host(a.registry.Call)},
			{Name: "clock", Check: doctor.Clock},
			{Name: "broker", Check: a.checkBroker},
			{Name: signingCheck, Check: a.checkSigning(c)},
			{Name: "model", Check: a.modelCheck(c, "model", c.Model.Endpoint)},
			{Name: "model.fallback", Check: a.fallbackCheck(c)},
			{Name: "sandbox", Check: doctor.Sandbox(a.newSandbox())},
			{Name: "skills", Check: a.checkSkills},
			{Name: "plugins", Check: a.pluginFindings},
			{Name: "mcp", Check: a.checkMCPServers},
			{Name: "programs", Check: doctor.Programs},
			{Name: "tools", Check: doctor.SwitchedOff(a.toolsBesideBrokenPlugIns)},
		})...)}, nil
	})
}

func withAdvice(home config.Home, checks []doctor.Named) []doctor.Named {
	for i, named := range checks {
		checks[i].Check = func(ctx context.Context) []doctor.Finding {
			findings := named.Check(ctx)
			for j := range findings {
				findings[j].Fix = home.Advice(findings[j].Fix)
			}
			return findings
		}
	}
	return checks
}

// DoctorWithoutApp reports why edgeclaw cannot start, and then makes the checks that
// need neither the config nor the state.
func DoctorWithoutApp(ctx context.Context, home config.Home, cause error) doctor.Report {
	first := doctor.Explain("state", doctor.Fault, cause)
	if first.Fix = home.Advice(first.Fix); tools.AsError(cause).Code == config.BadConfig {
		first.Check = "config"
	} else if home.CheckWritable() != nil { // this user has no other way to the state
		first.Check = "daemon"
	}
	disk := string(home)
	if _, err := os.Stat(disk); err != nil {
		disk = filepath.Dir(disk)
	}
	hostStatus := func(ctx context.Context, _ tools.Principal, request tools.Request) tools.Reply {
		registry := tools.NewRegistry(tools.Options{})
		if err := registry.Add(host.New(host.Options{Disk: disk}).Tools()...); err != nil {
			return tools.Failure("", err)
		}
		return registry.Call(ctx, tools.Principal{Origin: tools.CLI}, request)
	}
	return doctor.Run(ctx, []doctor.Named{
		{Name: first.Check, Check: func(context.Context) []doctor.Finding { return []doctor.Finding{first} }},
		{Name: "ports", Check: func(context.Context) []doctor.Finding { return portFindings(discovery.CheckPorts(discovery.Options{})) }},
		{Name: "power and disk", Check: doctor.Host(hostStatus)},
		{Name: "clock", Check: doctor.Clock},
		{Name: "programs", Check: doctor.Programs},
	}...)
}

// isOwner reports whether a person or script on this host asks. Others hold only the
// class read, so for them doctor spends nothing and does not quote the config.
func isOwner(ctx context.Context) bool {
	who := tools.Caller(ctx)
	return who.Origin == tools.CLI && !who.Model
}

const askOnHost = "run `edgeclaw doctor` on the host"

func oneFinding(check string, status doctor.Status, detail, fix string) []doctor.Finding {
	return []doctor.Finding{{Check: check, Status: status, Detail: detail, Fix: fix}}
}

// checkConfigFile reads it again: a daemon outlives a bad edit, until the next power cut.
func (a *App) checkConfigFile(ctx context.Context) []doctor.Finding {
	if _, err := os.Stat(a.config.Path); errors.Is(err, fs.ErrNotExist) {
		return oneFinding("config", doctor.Off, "there is no "+a.config.Path+", so the defaults hold", "`edgeclaw init` writes one")
	}
	settings, err := config.Load(a.config.Home, a.config.Path)
	if err == nil {
		_, err = a.tryConfig(settings)
	}
	switch {
	case err == nil:
		return oneFinding("config", doctor.OK, a.config.Path, "")
	case isOwner(ctx):
		return []doctor.Finding{doctor.Explain("config", doctor.Fault, err)}
	}
	return oneFinding("config", doctor.Fault, "the file no longer loads, so the next start will fail", askOnHost)
}

// checkDaemon is needed because every other check can pass with nobody there to take commands.
func (a *App) checkDaemon(c *config.Config) doctor.Check {
	return func(context.Context) []doctor.Finding {
		if !a.daemonSince.IsZero() {
			return oneFinding("daemon", doctor.OK, "running", "")
		}
		status := doctor.Off
		if c.MQTT.On() || len(c.Cron)+len(c.Watch) > 0 {
			status = doctor.Warning
		}
		return oneFinding("daemon", status, "not running, so no MQTT command, job or watch is served", "`"+c.Home.StartCommand()+"`")
	}
}

func (a *App) checkBoards(context.Context) (findings []doctor.Finding) {
	driven := map[string]peripherals.Peripheral{}
	for _, peripheral := range a.boards.Peripherals() {
		driven[peripheral.Name()] = peripheral
	}
	places := map[string]peripherals.Place{}
	for _, entry := range a.config.Peripherals.Boards {
		if driven[entry.Name] != nil {
			places[entry.Name] = place(entry)
			findings = append(findings, a.boardNeeds(entry, driven[entry.Name])...)
		}
	}
	catalogue, _ := Catalogue(a.config.Home) // nil is the built-in one, and the config's check tells why
	sights := discovery.CheckPorts(discovery.Options{Catalogue: catalogue, Configured: places})
	ports := portFindings(sights)
	for i, sight := range sights {
		if route := routeOf(driven[sight.Configured]); sight.Obstacle != nil && portIsOnlyConsole(route) {
			ports[i].Status = doctor.Warning
		}
	}
	return append(ports, findings...)
}

func portIsOnlyConsole(route peripherals.Route) bool {
	return route.Present && (route.Way == "gdb" || route.Way == "drive")
}

func routeOf(peripheral peripherals.Peripheral) peripherals.Route {
	if target, ok := peripheral.(peripherals.Programmable); ok {
		return target.Route()
	}
	return peripherals.Route{}
}

// boardNeeds names what a board lacks beside its port.
func (a *App) boardNeeds(entry config.Board, peripheral peripherals.Peripheral) (findings []doctor.Finding) {
	check, route := "board "+entry.Name, routeOf(peripheral)
	if route.Way != "" && !route.Present && place(entry) == (peripherals.Place{}) {
		findings = oneFinding(check, doctor.Fault, "its probe or drive is not there", "check the cable; `edgeclaw hardware discover` shows what is plugged in")
	}
	if route.Way == "gdb" && !route.Assumed && !doctor.Installed("openocd") {
		findings = append(findings, oneFinding(check, doctor.Fault, "it needs OpenOCD, which is not installed", "sudo apt install openocd")...)
	}
	if power := entry.Power; power != nil && power.GPIO == "" {
		for _, command := range [][]string{power.On, power.Off} {
			if err := findProgram(filepath.Dir(a.config.Path), command[0]); err != nil {
				return append(findings, doctor.Explain(check, doctor.Fault, err))
			}
		}
	}
	return findings
}

// portFindings has one finding for each sight, in order.
func portFindings(sights []discovery.PortCheck) (findings []doctor.Finding) {
	if len(sights) == 0 {
		return oneFinding("ports", doctor.Off, "no board's serial port is in sight", "")
	}
	for _, sight := range sights {
		check, status := "ports", doctor.Warning
		if sight.Configured != "" {
			check, status = "board "+sight.Configured, doctor.Fault
		}
		finding := doctor.Finding{Check: check, Status: doctor.OK, Detail: sight.Port + " may be opened, and no other program is seen to hold it"}
		if sight.Obstacle != nil {
			finding = doctor.Explain(check, status, sight.Obstacle)
		} else if sight.Configured == "" {
			finding.Status, finding.Detail, finding.Fix = doctor.Off, sight.Port+" is not in the config", "`edgeclaw peripheral add`"
		}
		findings = append(findings, finding)
	}
	return findings
}

package app

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/metrics"
	"github.com/edgeclaw/edgeclaw/internal/channel/mqtt"
	"github.com/edgeclaw/edgeclaw/internal/status"
	"github.com/edgeclaw/edgeclaw/tools"
)

type statusServices struct {
	reporter *status.Reporter
	// daemonSince is zero in a command that only holds the state.
	daemonSince       time.Time
	brokerConnections atomic.Int64
	metrics           *metrics.Server // nil when it is off
}

func (a *App) statusPart() (part, error) {
	a.reporter = &status.Reporter{Device: a.config.Device, Version: Version, Gate: a.registry, Store: a.store, Process: a.describeProcess}
	return part{tools: []*tools.Tool{a.reporter.Tool()}, prepare: func() error {
		a.daemonSince = time.Now()
		if channel := a.network.channel; channel != nil {
			channel.OnConnect(func() { a.brokerConnections.Add(1) })
		}
		return nil
	}}, nil
}

func (a *App) metricsPart() (part, error) {
	address, err := a.config.MetricsAddress()
	if address == "" {
		return part{}, err
	}
	a.metrics = metrics.New(metrics.Options{Address: address, Health: a.reporter.Health, Collect: a.reporter.Collect, Logger: a.options.Logger})
	return part{run: func(ctx context.Context) error {
		a.metrics.Run(ctx)
		return nil
	}}, nil
}

func (a *App) describeProcess(report *status.Report, own bool) {
	if !a.daemonSince.IsZero() {
		report.Daemon, report.UptimeSeconds = true, int64(time.Since(a.daemonSince).Seconds())
	}
	if a.config.MQTT.On() {
		report.Broker = a.brokerStatus(own)
	}
	if a.metrics != nil && own {
		report.Listener = &status.Listener{}
		report.Listener.Address, _ = a.config.MetricsAddress() // it was checked at the start
		if fault := a.metrics.Fault(); fault != nil {
			report.Listener.Fault = fault.Error()
		}
	}
}

func (a *App) brokerStatus(own bool) *status.Broker {
	settings, link := a.config.MQTT, a.outgoing.Load()
	broker := &status.Broker{Connections: a.brokerConnections.Load()}
	address, trouble := mqtt.Hosts(settings.Broker), (*tools.Error)(nil)
	if link != nil {
		broker.SentBytes, broker.ReceivedBytes = link.Traffic()
		if broker.Connected, address = link.Connected(), link.Address(); !broker.Connected {
			trouble = link.Trouble()
		}
	}
	if own { // the trouble names addresses too
		broker.Address, broker.BuiltIn, broker.Trouble = cmp.Or(settings.Listen, address), settings.Listen != "", trouble
	}
	return broker
}

// Package app builds edgeclaw from its config. It is the only package that
// knows all the others.
package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/service/audit"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files"
	"github.com/edgeclaw/edgeclaw/tools/shell"
)

// Options are what an [App] takes from its process.
type Options struct {
	Logger *slog.Logger
	// Console gets the deliveries of the console channel.
	Console io.Writer
}

func (o Options) withDefaults() Options {
	return Options{Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), Console: cmp.Or(o.Console, io.Discard)}
}

// App is an edgeclaw that holds the state. While it is open, other commands
// make their calls through its socket.
type App struct {
	config  *config.Config
	options Options

	store    *store.Store
	registry *tools.Registry
	boards   *boardSet
	network  network
	socket   *socket.Listener
	parts    []part
	services

	flashes atomic.Int32 // under way
	close   sync.Once
}

// open fails with the code [tools.Busy] while another process holds the state.
func open(settings *config.Config, options Options) (_ *App, err error) {
	a := &App{config: settings, options: options.withDefaults()}
	if err := settings.Home.Make(); err != nil {
		return nil, err
	}
	if err := a.openStore(); err != nil {
		return nil, err
	}
	if err := a.build(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) build() (err error) {
	log, workspace := audit.New(a.store), a.config.Home.Workspace()
	a.registry = tools.NewRegistry(tools.Options{Policy: a.policy(), Auditor: flashCounter{log, a}, Approver: a.askPerson, Logger: a.options.Logger})
	if a.parts, err = a.buildParts(); err != nil {
		return err
	}
	all := slices.Concat(
		files.New(files.Options{Workspace: workspace}),
		shell.New(shell.Options{Workspace: workspace, Hide: a.secrets(), Sandbox: a.config.Sandbox.Backend}),
		log.Tools(),
	)
	for _, part := range a.parts {
		all = append(all, part.tools...)
	}
	if err := a.registry.Add(all...); err != nil {
		return err
	}
	for _, part := range a.parts {
		if part.check != nil {
			err = cmp.Or(err, part.check())
		}
	}
	return cmp.Or(a.checkPolicyNames(), err, a.checkNetwork())
}

// secrets are the paths that no child process may read.
func (a *App) secrets() []string {
	mqtt := a.config.MQTT
	paths := []string{string(a.config.Home), a.config.Path, cmp.Or(mqtt.KeyFile, mqtt.CertFile)}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

func (a *App) listen(ctx context.Context, daemon bool) (err error) {
	server := socket.Server{Daemon: daemon, PID: os.Getpid(), Config: a.config.Path, Started: time.Now()}
	a.socket, err = socket.Listen(ctx, string(a.config.Home), server, a.registry)
	return err
}

// Close waits for the calls that came by the socket, and lets go of the boards
// and the state.
func (a *App) Close() (err error) {
	a.close.Do(func() { err = a.release() })
	return err
}

func (a *App) release() (err error) {
	if a.socket != nil {
		a.socket.Close()
	}
	a.network.close()
	if a.boards != nil {
		err = a.boards.Close()
	}
	return errors.Join(err, a.store.Close())
}

// Version is the release or commit that this program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

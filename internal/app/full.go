//go:build !slim

package app

import (
	"log/slog"

	"github.com/edgeclaw/edgeclaw/internal/channel/broker"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/extend/wasm"
)

// Slim is whether this build leaves out the browser, WASM, MCP and the built-in broker.
const Slim = false

// ShedLibraryData frees what libraries made at the start and will never use.
// Call it once in a process.
func ShedLibraryData() { broker.ShedSamples() }

func newWASM(home config.Home) wasmRuntime { return wasm.New(home.WASMCache()) }

func checkListen(settings config.MQTT) error {
	return broker.CheckListen(settings.Listen, len(settings.Users) > 0)
}

func startBroker(settings config.MQTT, logger *slog.Logger) (ownBroker, error) {
	return broker.Start(broker.Options{
		Listen: settings.Listen, Users: settings.Users, MaxMessage: settings.MaxMessage, AwaitDaemon: true, Logger: logger,
	})
}

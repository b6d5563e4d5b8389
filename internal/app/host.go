package app

import (
	"errors"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/host"
	"github.com/edgeclaw/edgeclaw/tools"
)

// boardSet is the boards, and the computer whose GPIOs may be wired to them.
type boardSet struct {
	*peripherals.Set
	host *host.Machine
}

func (a *App) newBoardSet(options peripherals.Options) *boardSet {
	return &boardSet{peripherals.NewSet(options), host.New(host.Options{Disk: string(a.config.Home)})}
}

func (b *boardSet) Tools() []*tools.Tool { return append(b.Set.Tools(), b.host.Tools()...) }

// Close lets go of the GPIOs last, since a board may need its own until then.
func (b *boardSet) Close() error { return errors.Join(b.Set.Close(), b.host.Close()) }

// wire returns nil for a setting that is empty or names a modem line.
func (b *boardSet) wire(board string, role host.Role, setting string) (peripherals.Wire, error) {
	if setting == "" || isModemLine(setting) {
		return nil, nil
	}
	wire, err := b.host.Wire(board, role, setting)
	if err != nil && !strings.ContainsAny(setting, "0123456789:") {
		return nil, tools.AsError(err).WithHint(`name a host pin, as in "GPIO17" or inverted "!GPIO17"; an STM32 can also have "dtr" or "rts"`)
	}
	return wire, err
}

func isModemLine(setting string) bool {
	return slices.Contains([]string{"dtr", "rts"}, strings.TrimPrefix(strings.TrimSpace(setting), "!"))
}

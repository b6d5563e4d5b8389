package app

import (
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/tools"
)

// Holder is a command that holds the state for want of a daemon.
type Holder struct {
	Gate *tools.Registry
	// Guests serves other commands meanwhile. Where it is nil, they wait their turn.
	Guests *socket.Listener

	app        *App
	stopGuests context.CancelFunc
}

// Hold fails with the code [tools.Busy] while another process holds the state. Guests
// judge by sources and configRead whether the holder has gone out of date.
func Hold(settings *config.Config, options Options, sources string, configRead time.Time) (*Holder, error) {
	a, err := open(settings, options)
	if err != nil {
		return nil, err
	}
	// Interrupting this command does not cancel another's call.
	guests, stop := context.WithCancel(context.Background())
	if a.listen(guests, false) == nil {
		a.socket.BuiltFrom(sources)
		a.socket.ConfigRead(configRead)
	}
	return &Holder{Gate: a.registry, Guests: a.socket, app: a, stopGuests: stop}, nil
}

// Damaged reports whether a call has met damage in the state. Close recovers from that.
func (h *Holder) Damaged() bool { return h.app.store.Damage() != nil }

// Close waits for the guests' calls, and lets go of the state.
func (h *Holder) Close() error {
	defer h.stopGuests()
	a := h.app
	if a.store.Commits() > 0 { // on a host with no daemon, nobody else would
		a.newState().SnapshotIfOld(context.Background())
	}
	return a.Close()
}

package nucleo

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// debugWay reaches a board through a GDB server.
type debugWay struct {
	*board
	// server is a running server's address, or empty to start OpenOCD.
	server string
	// dial is where tests put an in-memory connection.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func newDebugWay(b *board) (peripherals.Programmable, error) {
	server := strings.TrimSpace(b.options.GDB)
	if server != "" {
		_, digits, _ := net.SplitHostPort(server)
		if port, err := strconv.ParseUint(digits, 10, 16); err != nil || port == 0 {
			return nil, tools.Errorf(tools.InvalidArgs, "gdb cannot be %s", names.Quote(server)).
				WithHint(`give the server's host and port, such as "127.0.0.1:3333"`)
		}
	}
	return &debugWay{board: b, server: server, dial: new(net.Dialer).DialContext}, nil
}

// Route takes a running server to be there, because connecting halts the core.
func (w *debugWay) Route() peripherals.Route {
	route := peripherals.Route{Way: "gdb", Port: w.server, Present: true, Assumed: w.server != ""}
	if w.server == "" {
		probe, err := w.probe()
		// Several probes are there too, and Connect says what to do about them.
		route.Present = err == nil || tools.AsError(err).Code != peripherals.PortMissing
		if err == nil {
			route.Port = "usb " + probe.Position
		}
	}
	if chip := w.options.Board.Chip; !hasIdentity(chip) {
		route.Lacks = map[peripherals.Protection]string{peripherals.ChipCheck: "this " + chip.Name + " has no id code to ask for"}
	}
	return route
}

func (w *debugWay) Connect(ctx context.Context, purpose peripherals.Purpose) (peripherals.Link, error) {
	session, err := w.open(ctx, purpose)
	if err != nil {
		return nil, err
	}
	link := &debugLink{debugSession: session, board: w.options.Board}
	if purpose == peripherals.ForFlashing {
		err = link.prepareToFlash(ctx)
	} else {
		err = link.identify(ctx)
	}
	if err != nil {
		_ = session.Close(ctx) // the first failure is the one to report
		return nil, err
	}
	return link, nil
}

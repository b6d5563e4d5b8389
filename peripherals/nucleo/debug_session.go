package nucleo

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/gdb"
	"github.com/edgeclaw/edgeclaw/tools"
)

// debugSession holds a core halted, from open until Close.
type debugSession struct {
	way     *debugWay
	address string
	openOCD *openOCD // nil for a server that is not ours
	client  *gdb.Client
	dialect *debugDialect
	// restart is whether Close starts the program from reset.
	restart bool
	closed  bool
}

func (w *debugWay) open(ctx context.Context, purpose peripherals.Purpose) (_ *debugSession, err error) {
	s := &debugSession{way: w, address: w.server, restart: purpose == peripherals.ForFlashing}
	if w.server == "" {
		if s.openOCD, err = w.startOpenOCD(ctx, purpose); err != nil {
			return nil, err
		}
		s.address = s.openOCD.address
	}
	if err := s.attach(ctx); err != nil {
		s.openOCD.stop()
		return nil, s.openOCD.explain(err)
	}
	return s, nil
}

// attach connects and learns which server it is. The connection alone halts the
// core, so once it is made the greeting is seen through, cancelled or not.
func (s *debugSession) attach(ctx context.Context) (err error) {
	for try := range 2 {
		var conn net.Conn
		if conn, err = s.dial(ctx); err != nil && try > 0 {
			return tools.Errorf(peripherals.LinkFailed, "the GDB server went away in mid-greeting: %v", err).WithHint("check it, and the probe's cable")
		} else if err != nil {
			return err
		}
		ctx = context.WithoutCancel(ctx)
		var client *gdb.Client
		if client, err = gdb.Attach(ctx, conn); err != nil {
			continue
		}
		var dialect *debugDialect
		if dialect, err = recogniseServer(ctx, client); err == nil {
			s.client, s.dialect = client, dialect
			return nil
		}
		client.Close()
	}
	return tools.Errorf(peripherals.NoAnswer, "no debugging session at %s: %v", s.address, err).
		WithHint("a GDB server turns clients away while another debugger is attached, or while it cannot reach the chip; its log says which")
}

// dial tries for a second, since st-util does not listen between two clients.
func (s *debugSession) dial(ctx context.Context) (net.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for tries := 1; ; tries++ {
		conn, err := s.way.dial(limited, "tcp", s.address)
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, syscall.ECONNREFUSED) && tries <= 10 && clock.Sleep(limited, 100*time.Millisecond) == nil:
			continue
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		return nil, tools.Errorf(peripherals.PortMissing, "there is no GDB server at %s: %v", s.address, err).
			WithHint("start it (st-util needs --multi, and pyOCD --persist), or remove gdb from config.toml to have OpenOCD started for you")
	}
}

// Close lets the core run, whatever became of ctx or of the connection: OpenOCD
// and QEMU leave it halted when a client merely goes away.
func (s *debugSession) Close(ctx context.Context) error {
	if s.closed {
		return nil
	}
	s.closed = true
	defer s.openOCD.stop()
	ctx = context.WithoutCancel(ctx)
	err := s.release(ctx)
	if err != nil && !gdb.Refused(err) && s.attach(ctx) == nil {
		err = s.release(ctx)
	}
	if err != nil {
		return s.openOCD.explain(tools.Errorf(peripherals.LinkFailed, "the core may still be halted: %v", err).
			WithHint("check the GDB server and the probe's cable; the next link that works lets the core run"))
	}
	return nil
}

func (s *debugSession) release(ctx context.Context) error {
	defer s.client.Close()
	var err error
	if s.restart {
		err = s.monitor(ctx, s.dialect.restart...)
	}
	if !s.restart || err != nil {
		err = errors.Join(err, s.monitor(ctx, s.dialect.resume...))
	}
	detached := s.client.Detach(ctx)
	if err == nil && s.dialect.runsOnDetach {
		return detached
	}
	return err
}

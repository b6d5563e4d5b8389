package socket

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// patience bounds each step that waits for a client and not for a person.
const patience = 10 * time.Second

// Listener serves a registry to other edgeclaw commands.
type Listener struct {
	home, token string
	server      Server
	registry    *tools.Registry
	listener    *net.UnixListener
	workers     sync.WaitGroup
	wanted      chan struct{}
	// watched is the digest of the tools that a session was last given.
	watched atomic.Pointer[[sha256.Size]byte]

	mu      sync.Mutex
	idle    sync.Cond // of mu, for when clients is 0
	clients int
	closing bool
}

// Listen serves until Close, and ctx ends the calls. The caller must hold the
// database's lock, which proves that a socket already in home is a dead one's.
func Listen(ctx context.Context, home string, server Server, registry *tools.Registry) (*Listener, error) {
	l := &Listener{home: home, token: rand.Text(), server: server, registry: registry, wanted: make(chan struct{})}
	l.idle.L = &l.mu
	l.removeSocket()
	tokenMode, socketMode := os.FileMode(0o600), os.FileMode(0o600)
	if server.System {
		tokenMode, socketMode = 0o640, 0o660
	}
	err := writeToken(filepath.Join(home, tokenName), l.token, tokenMode)
	if err == nil {
		err = atAddress(home, func(address *net.UnixAddr) (err error) {
			l.listener, err = net.ListenUnix("unix", address)
			return err
		})
	}
	if err != nil {
		l.removeSocket()
		return nil, tools.Errorf(tools.Unavailable, "cannot make the socket for the CLI: %v", err).
			WithHint("check that %s has room and is on a Unix file system", home)
	}
	l.listener.SetUnlinkOnClose(false)
	_ = os.Chmod(filepath.Join(home, socketName), socketMode) // the token is the guard
	l.workers.Go(func() { l.accept(ctx) })
	return l, nil
}

// Close waits for the calls that have begun. Meanwhile it takes new ones only from
// a lease's holder, since the lease is such a call and may be waiting for them.
func (l *Listener) Close() {
	l.mu.Lock()
	for l.closing = true; l.clients > 0; {
		l.idle.Wait()
	}
	l.mu.Unlock()
	l.removeSocket()
	l.listener.Close()
	l.workers.Wait()
}

// ConfigRead tells clients that the config has been read again.
func (l *Listener) ConfigRead(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.server.Started = at
	l.revise()
}

// BuiltFrom sets [Server.Sources].
func (l *Listener) BuiltFrom(sources string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.server.Sources = sources
}

// Wanted wakes a receiver when a client looks who holds the state and asks for
// nothing, as a daemon does again and again while it waits to start.
func (l *Listener) Wanted() <-chan struct{} { return l.wanted }

// Clients counts the connections that Close would wait for.
func (l *Listener) Clients() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clients
}

func (l *Listener) admit(leases string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing && (leases == "" || l.clients == 0) {
		return false
	}
	l.clients++
	return true
}

func (l *Listener) dismiss(onlyLooked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients--
	l.idle.Broadcast()
	if onlyLooked {
		select {
		case l.wanted <- struct{}{}:
		default:
		}
	}
}

func (l *Listener) removeSocket() { _ = os.Remove(filepath.Join(l.home, socketName)) }

// writeToken goes over the last one, whose file is left behind for that: a full
// disk has no room for a new file.
func writeToken(path, token string, mode os.FileMode) error {
	if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0); err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode() == mode && info.Size() == int64(len(token)) {
			_, err = file.WriteString(token)
			return err
		}
	}
	_ = os.Remove(path)
	if err := os.WriteFile(path, []byte(token), 0o600); err != nil {
		return err
	}
	_ = os.Chmod(path, mode) // past the umask; some file systems have no modes
	return nil
}

func (l *Listener) accept(ctx context.Context) {
	for {
		conn, err := l.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors, for now
			continue
		}
		l.workers.Go(func() {
			defer conn.Close()
			_ = l.serve(ctx, newPeer(conn)) // a client that has gone needs no error
		})
	}
}

func (l *Listener) serve(ctx context.Context, client peer) error {
	_ = client.SetDeadline(time.Now().Add(patience))
	greeting, err := client.receive()
	if err != nil || subtle.ConstantTimeCompare([]byte(greeting.Token), []byte(l.token)) != 1 || !l.admit(greeting.Leases) {
		return err
	}
	var order message
	defer func() { l.dismiss(!order.List && order.Request == nil) }()
	l.mu.Lock()
	server := l.server
	l.mu.Unlock()
	who, welcome := tools.Principal{Origin: tools.CLI, Key: greeting.Leases}, message{Server: &server}
	if greeting.Origin == tools.MCP {
		who, welcome.Origin = tools.Principal{Origin: tools.MCP}, tools.MCP
	}
	if err := client.send(welcome); err != nil {
		return err
	}
	order, err = client.receive()
	switch {
	case err != nil:
		return err
	case order.List && who.Origin == tools.MCP:
		return client.send(message{Tools: l.WatchTools()})
	case order.List:
		return client.send(message{Tools: l.registry.List()})
	case order.Request == nil:
		return nil
	}
	_ = client.SetDeadline(time.Time{})
	l.call(ctx, client, who, order)
	l.compareTools()
	return nil
}

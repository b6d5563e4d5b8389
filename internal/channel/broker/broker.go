// Package broker is the MQTT broker inside the daemon, for a host that has no
// other. It keeps nothing on disk. No other package imports mochi-mqtt.
package broker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const (
	defaultMaxMessage = 4 << 20
	largestPacket     = 256 << 20 // that MQTT can express
	// smallestLimit leaves room for the daemon's replies and deliveries.
	smallestLimit = 2 << 20
	maxClients    = 128
	maxQueued     = 1024 // for each client
	// Until it has logged in, a client gets little time and little memory.
	loginTimeout   = 10 * time.Second
	maxLoginPacket = 64 << 10
)

// Options configure a [Broker].
type Options struct {
	// Listen is HOST:PORT, :PORT or PORT. With no Users the host must be
	// loopback, and defaults to it; with Users it defaults to every address.
	Listen string
	// Users maps names to passwords. With none, anyone on this host may connect.
	Users map[string]string
	// MaxMessage is the daemon's limit for a request, 4 MiB by default. Twice as
	// much gets through, for the daemon to refuse; past that the sender is cut off.
	MaxMessage int
	// AwaitDaemon has other clients wait at their login until the daemon has
	// subscribed, so that no command is acknowledged with nobody to receive it.
	AwaitDaemon bool
	Logger      *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	server         *mochi.Server
	sessions       *sessions
	listener       net.Listener
	logger         *slog.Logger
	user, password string

	stop    context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	warned map[string]time.Time
}

// Start returns once the broker listens.
func Start(options Options) (*Broker, error) {
	b := &Broker{
		logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		user:   "edgeclaw-" + rand.Text(), password: rand.Text(),
		warned: map[string]time.Time{},
	}
	logins, err := newLogins(options.Users, b.user, b.password)
	if err != nil {
		return nil, err
	}
	limits := mochi.NewDefaultServerCapabilities()
	maxMessage := min(cmp.Or(options.MaxMessage, defaultMaxMessage), largestPacket/2)
	limits.MaximumPacketSize = uint32(max(2*maxMessage, smallestLimit))
	limits.MaximumInflight, limits.MaximumClientWritesPending = maxQueued, maxQueued
	limits.MaximumMessageExpiryInterval = 0
	// mochi's own log would hold whole packets, passwords included.
	b.server = mochi.New(&mochi.Options{Capabilities: limits, Logger: slog.New(slog.DiscardHandler)})
	b.sessions = &sessions{server: b.server, ownUser: b.user, open: make(chan struct{})}
	if !options.AwaitDaemon {
		b.sessions.admitAll()
	}
	if err := errors.Join(b.server.AddHook(logins, nil), b.server.AddHook(b.sessions, nil)); err != nil {
		return nil, err
	}
	if b.listener, err = listen(options.Listen, len(options.Users) > 0); err != nil {
		return nil, err
	}
	// mochi's Serve is left out: it wakes every second, for $SYS topics and for
	// expiring what MQTT 5 clients leave behind, and the daemon needs neither.
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	b.workers.Go(func() { b.accept(ctx) })
	return b, nil
}

// URL is where a client on this host finds the broker.
func (b *Broker) URL() string {
	address := *b.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return (&url.URL{Scheme: "tcp", Host: address.String()}).String()
}

// Login returns the daemon's own login, which is new at every start.
func (b *Broker) Login() (user, password string) { return b.user, b.password }

// Close gives subscribers up to a second to take the daemon's last messages,
// then ends every connection and waits for that. It can be called again.
func (b *Broker) Close() {
	if b.listener.Close() == nil {
		for range 100 {
			time.Sleep(10 * time.Millisecond) // first, as mochi acknowledges a message before it passes it on
			if b.delivered() {
				break
			}
		}
	}
	b.stop()
	b.sessions.admitAll()
	b.workers.Wait()
}

func (b *Broker) delivered() bool {
	for _, client := range b.server.Clients.GetAll() {
		if !client.Closed() && client.State.Inflight.Len() > 0 {
			return false
		}
	}
	return true
}

func (b *Broker) accept(ctx context.Context) {
	places := make(chan struct{}, maxClients)
	for {
		conn, err := b.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			b.warn("the MQTT broker cannot accept a client", "cause", err)
			_ = clock.Sleep(ctx, time.Second) // the listener closes before ctx ends
			continue
		}
		select {
		case places <- struct{}{}:
			b.workers.Go(func() {
				b.serve(ctx, conn)
				<-places
			})
		default:
			conn.Close()
			b.warn("the MQTT broker turned a client away", "limit", maxClients, "fix", "use Mosquitto for so many clients")
		}
	}
}

func (b *Broker) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client := conn.RemoteAddr().String()
	defer func() {
		// What a stranger sends to the library must not end a flash in progress.
		if cause := recover(); cause != nil {
			b.warn("the MQTT broker crashed on a client's packet, and dropped the client", "client", client, "cause", cause)
		}
	}()

	start := make([]byte, 4)
	_ = conn.SetDeadline(time.Now().Add(loginTimeout)) // mochi replaces it at the login
	if _, err := io.ReadFull(conn, start); err != nil {
		return
	}
	if length, digits := binary.Uvarint(start[1:]); start[0] != packets.Connect<<4 || digits <= 0 || length > maxLoginPacket {
		b.warn("the MQTT broker dropped a client that did not start with a login", "client", client,
			"fix", "connect with plain MQTT: this broker has no TLS and no WebSocket")
		return
	}
	err := b.server.EstablishConnection("tcp", replayed{conn, io.MultiReader(bytes.NewReader(start), conn)})
	switch {
	case errors.Is(err, packets.ErrBadUsernameOrPassword):
		b.warn("the MQTT broker refused a login", "client", client, "fix", "use a name and password from [mqtt.users]")
	case errors.Is(err, packets.ErrPacketTooLarge):
		b.warn("the MQTT broker dropped a client whose message was too large", "client", client,
			"limit", b.server.Options.Capabilities.MaximumPacketSize, "fix", "send less, or raise max_message_bytes under [mqtt]")
	}
}

// warn says each thing at most once a minute, since clients retry without end.
func (b *Broker) warn(what string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.warned[what]) >= time.Minute {
		b.warned[what] = time.Now()
		b.logger.Warn(what, args...)
	}
}

// replayed is a connection with its first bytes put back.
type replayed struct {
	net.Conn
	reader io.Reader
}

func (r replayed) Read(p []byte) (int, error) { return r.reader.Read(p) }

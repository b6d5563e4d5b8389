package mqtt

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const (
	connectTimeout = 30 * time.Second
	// window is how many messages may await their PUBACK.
	window = 32
	// maxPosts is how many QoS 0 messages may wait for a slow line.
	maxPosts = 256
	// subscriptionRefused is MQTT's return code, which paho does not count as an error.
	subscriptionRefused = 0x80
	// ackTimeout is long because an acknowledgement can be behind a large
	// message on a slow line. The keep-alive finds a dead line sooner.
	ackTimeout = 10 * time.Minute
)

type linkError string

func (e linkError) Error() string { return string(e) }

const (
	errNoAnswer = linkError("the broker did not answer in time")
	errClosed   = linkError("the connection was closed")
)

// link is one connection, with a paho client of its own that never reconnects.
// One that does would queue without bound while offline, and would report
// success for publishes that no broker has acknowledged.
type link struct {
	client paho.Client
	conn   net.Conn
	alive  context.Context // its cause is why the link ended
	fail   context.CancelCauseFunc

	unacked chan struct{} // a token for each place taken in the window
	queue   chan publication
	acks    acks
}

type publication struct {
	topic   string
	payload []byte
	retain  bool
	acked   chan error // nil for QoS 0
}

// openLink connects and logs in. receive gets one message at a time, and must not
// wait for anything. The broker keeps the message until safe is called.
// With no will it is an operator's link, of which the broker keeps nothing.
func openLink(ctx context.Context, broker endpoint, options Options, will publication, receive func(m inbound, safe func())) (*link, error) {
	isDevice := will.topic != ""
	opening, cancel := context.WithTimeoutCause(ctx, connectTimeout, errNoAnswer)
	defer cancel()
	conn, err := broker.dial(opening)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, unacked: make(chan struct{}, window), queue: make(chan publication, maxPosts+window)}
	l.alive, l.fail = context.WithCancelCause(context.WithoutCancel(ctx))

	l.acks.due = make(chan struct{}, 1)
	guarded := limit(keepAlive(conn, options.KeepAlive), options.MaxMessage)
	settings := paho.NewClientOptions().
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return guarded, nil }).
		AddBroker(broker.String()).
		SetLogger(slog.New(slog.DiscardHandler)). // its default formats a line for each packet, and drops it
		SetProtocolVersion(4).
		SetClientID("edgeclaw-" + options.Device).
		SetUsername(options.Username).
		SetPassword(options.Password).
		// Even to send only: a clean session would wipe the commands that wait for the device.
		SetCleanSession(!isDevice).
		SetAutoAckDisabled(true).
		SetAutoReconnect(false).
		SetKeepAlive(options.KeepAlive).
		SetPingTimeout(math.MaxInt64). // keepAlive is the judge of that
		SetConnectionLostHandler(func(_ paho.Client, err error) { l.fail(err) }).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			if options.SendOnly {
				return // unacknowledged, so it comes again
			}
			message, safe := newInbound(m.Topic(), m.Payload(), m.Retained()), func() {}
			if m.Qos() > 0 {
				message.packet, message.redelivered, safe = m.MessageID(), m.Duplicate(), l.acks.hold(m.Ack)
			}
			receive(message, safe)
		})
	if isDevice && !options.SendOnly {
		settings.SetBinaryWill(will.topic, will.payload, 1, will.retain)
	}
	l.client = paho.NewClient(settings)

	keep := context.AfterFunc(opening, func() { conn.Close() })
	token := l.client.Connect()
	token.Wait()
	if err = token.Error(); !keep() {
		err = context.Cause(opening)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	go l.write()
	go l.acks.run(l.alive)
	return l, nil
}

// subscribe returns the topics that the broker refused.
func (l *link) subscribe(topics []string, qos byte) (refused []string, err error) {
	if len(topics) == 0 {
		return nil, nil
	}
	filters := map[string]byte{}
	for _, topic := range topics {
		filters[topic] = qos
	}
	token := l.client.SubscribeMultiple(filters, nil)
	if err := l.await(token); err != nil {
		return nil, err
	}
	granted := token.(*paho.SubscribeToken).Result()
	for _, topic := range topics {
		if granted[topic] == subscriptionRefused {
			refused = append(refused, topic)
		}
	}
	return refused, nil
}

func (l *link) unsubscribe(filters []string) error {
	if len(filters) == 0 {
		return nil
	}
	return l.await(l.client.Unsubscribe(filters...))
}

// publish sends at QoS 1, and returns nil only for a PUBACK.
func (l *link) publish(ctx context.Context, p publication) error { return l.start(ctx, p)() }

// start is publish in two halves, so that several messages can be under way.
func (l *link) start(ctx context.Context, p publication) (wait func() error) {
	p.acked = make(chan error, 1)
	if ctx.Err() == nil && offer(ctx, l, l.unacked, struct{}{}) && !offer(ctx, l, l.queue, p) {
		<-l.unacked
	}
	return func() error {
		var cause error
		select {
		case err := <-p.acked:
			return err
		case <-ctx.Done():
			cause = context.Cause(ctx)
		case <-l.alive.Done():
			cause = context.Cause(l.alive)
		}
		if len(p.acked) > 0 {
			return <-p.acked
		}
		return cause
	}
}

func offer[T any](ctx context.Context, l *link, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
	case <-l.alive.Done():
	}
	return false
}

// post sends at QoS 0, or not at all when the line is behind. It never blocks.
func (l *link) post(p publication) {
	if len(l.queue) < maxPosts {
		select {
		case l.queue <- p:
		default:
		}
	}
}

// write is the only caller of paho's Publish, which takes no context and can
// block for 30 s even after the connection has gone. So close does not wait for it.
func (l *link) write() {
	for {
		select {
		case <-l.alive.Done():
			return
		case p := <-l.queue:
			if p.acked == nil {
				l.client.Publish(p.topic, 0, p.retain, p.payload)
				continue
			}
			// A reply that ends the connection must not bring its command back for ever.
			l.acks.flush()
			token := l.client.Publish(p.topic, 1, p.retain, p.payload)
			go func() {
				p.acked <- l.await(token)
				<-l.unacked
			}()
		}
	}
}

// await ends the link if the token fails, since paho would keep its message.
func (l *link) await(token paho.Token) error {
	select {
	case <-token.Done():
		if token.Error() == nil {
			return nil
		}
		l.fail(token.Error())
	case <-time.After(ackTimeout):
		l.fail(errNoAnswer)
	case <-l.alive.Done():
	}
	return context.Cause(l.alive)
}

// failAfter ends the link unless it ends by itself in time.
func (l *link) failAfter(timeout time.Duration) {
	if clock.Sleep(l.alive, timeout) == nil {
		l.fail(errNoAnswer)
	}
}

// disconnect says goodbye, so that the broker discards the last will.
func (l *link) disconnect() { l.client.Disconnect(uint(time.Second.Milliseconds())) }

// close cuts the connection and stops paho's goroutines.
func (l *link) close() {
	l.fail(errClosed)
	l.conn.Close()
	l.client.Disconnect(0)
}

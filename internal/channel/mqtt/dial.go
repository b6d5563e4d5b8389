package mqtt

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

// headStart is how long a node may be silent before the next is tried beside it.
const headStart = 3 * time.Second

// rota is the order in which one client tries the nodes. Each draws its own, so
// a fleet spreads over a cluster, and a dead node's share over the others.
type rota struct {
	order []int
	last  atomic.Int32 // the node that answered last; -1 before any has
}

func newRota(nodes int) *rota {
	r := &rota{order: rand.Perm(nodes)}
	r.last.Store(-1)
	return r
}

func (r *rota) current() int {
	if last := r.last.Load(); last >= 0 {
		return int(last)
	}
	return r.order[0]
}

// turns ends with the node that answered last: there would be no new dial if
// all were well with it, and a sick node can still accept connections.
func (r *rota) turns() []int {
	next := slices.Index(r.order, int(r.last.Load())) + 1
	return slices.Concat(r.order[next:], r.order[:next])
}

// dial returns a connection to the first node that answers.
func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	config, err := e.tlsConfig()
	if err != nil {
		return nil, err
	}
	return e.rota.first(ctx, func(ctx context.Context, i int) (net.Conn, error) { return e.nodes[i].dial(ctx, config, e.meter) })
}

// first gives up on no node early, since on a slow line all are slow.
func (r *rota) first(ctx context.Context, dial func(ctx context.Context, node int) (net.Conn, error)) (net.Conn, error) {
	type outcome struct {
		node int
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes, returned := make(chan outcome), make(chan struct{})
	defer close(returned)
	var failure error
	for waiting, underWay := r.turns(), 0; len(waiting)+underWay > 0; {
		var impatient <-chan time.Time
		if len(waiting) > 0 {
			go func(node int) {
				conn, err := dial(ctx, node)
				select {
				case outcomes <- outcome{node, conn, err}:
				case <-returned:
					if err == nil {
						conn.Close()
					}
				}
			}(waiting[0])
			waiting, underWay, impatient = waiting[1:], underWay+1, time.After(headStart)
		}
		select {
		case <-impatient:
		case result := <-outcomes:
			if underWay--; result.err == nil {
				r.last.Store(int32(result.node))
				return result.conn, nil
			}
			// A bad certificate on a live node says more than a dead node does.
			if failure == nil || !is[*net.OpError](result.err) {
				failure = result.err
			}
		}
	}
	return nil, failure
}

func (n node) dial(ctx context.Context, config *tls.Config, m *meter) (net.Conn, error) {
	config = config.Clone()
	config.ServerName = n.url.Hostname()
	if n.websocket {
		conn, err := n.dialWebsocket(ctx, config)
		if err != nil {
			return nil, err
		}
		return metered{conn, m}, nil // paho gives no way in below the WebSocket
	}
	// TCP's own probes would add to MQTT's, every 15 s, on a line that may be metered.
	dialer := net.Dialer{KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, "tcp", n.url.Host)
	if err != nil {
		return nil, err
	}
	if conn = (metered{quickAck(conn.(*net.TCPConn)), m}); !n.secure {
		return conn, nil
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// dialWebsocket leaves paho's dial, which takes no context, to its own time limit.
func (n node) dialWebsocket(ctx context.Context, config *tls.Config) (net.Conn, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	dialled := make(chan outcome)
	go func() {
		conn, err := paho.NewWebsocket(n.url.String(), config, connectTimeout, nil, nil)
		select {
		case dialled <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case result := <-dialled:
		return result.conn, result.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

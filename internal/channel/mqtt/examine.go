package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Examination is what a broker showed of itself.
type Examination struct {
	// Broker is its URL, with no secret in it.
	Broker    string
	Encrypted bool
	// Expires is when its certificate does. Over a WebSocket that is not known.
	Expires time.Time
	// RepliesArrive is whether the ACL let through a reply that it sent to itself.
	RepliesArrive bool
}

// EchoPatience is how long a message may take to come back on a poor line.
const EchoPatience = 5 * time.Second

// Examine connects beside the channel, logs in and tries the ACL if asked to, and
// leaves. It has no last will.
func (c *Channel) Examine(ctx context.Context, logIn bool) (Examination, error) {
	conn, err := c.endpoint.dial(ctx)
	seen := Examination{Broker: c.endpoint.String(), Encrypted: c.endpoint.secure}
	if err != nil {
		return seen, c.endpoint.diagnose(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if secured, ok := conn.(*tls.Conn); ok {
		seen.Expires = secured.ConnectionState().PeerCertificates[0].NotAfter
	}
	if !logIn {
		return seen, nil
	}
	if err = c.logIn(conn); err == nil {
		seen.RepliesArrive = c.echo(conn, EchoPatience)
		_ = packets.NewControlPacket(packets.Disconnect).Write(conn) // there is no will to discard
		return seen, nil
	} else if ctx.Err() != nil {
		err = errNoAnswer
	}
	return seen, c.endpoint.diagnose(err)
}

// DeadNodes dials each node of a cluster, and says why those that fail do. Fail-over
// hides a dead node or a mistyped one until the others are needed.
func (c *Channel) DeadNodes(ctx context.Context) (dead []*tools.Error) {
	config, err := c.endpoint.tlsConfig()
	if err != nil || len(c.endpoint.nodes) == 1 {
		return nil // Examine tells of these
	}
	dead = make([]*tools.Error, len(c.endpoint.nodes))
	var dials sync.WaitGroup
	for i, n := range c.endpoint.nodes {
		dials.Go(func() {
			conn, err := n.dial(ctx, config, c.endpoint.meter)
			if err != nil {
				dead[i] = tools.Errorf(tools.Unavailable, "%s: %v", n, err).WithHint("%s", c.endpoint.likelyFix(err))
				return
			}
			conn.Close()
		})
	}
	dials.Wait()
	return slices.DeleteFunc(dead, func(problem *tools.Error) bool { return problem == nil })
}

func (c *Channel) logIn(conn net.Conn) error {
	hello := packets.NewControlPacket(packets.Connect).(*packets.ConnectPacket)
	hello.ProtocolName, hello.ProtocolVersion, hello.Keepalive = "MQTT", 4, 60
	// No device can have this id. The session is not clean, because a broker that
	// takes the username for the id would wipe the commands that wait for the device.
	hello.ClientIdentifier = "edgeclaw-" + c.options.Device + "@doctor"
	hello.Username, hello.UsernameFlag = c.options.Username, c.options.Username != ""
	hello.Password, hello.PasswordFlag = []byte(c.options.Password), c.options.Password != ""
	if err := hello.Write(conn); err != nil {
		return err
	}
	var connack [4]byte
	if _, err := io.ReadFull(conn, connack[:]); err != nil {
		return err
	}
	refusal, known := packets.ConnErrors[connack[3]]
	if connack[0] != packets.Connack<<4 || !known {
		return errors.New("what answered is not an MQTT broker")
	}
	return refusal
}

package mqtt

import (
	"context"
	"net"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Brokers deny in silence, so only a message that comes back shows what the ACL
// allows. A reply is the one thing that a device may both send and read.
const (
	echoTopic   = "reply/_doctor"
	echoPayload = `{"id":"_doctor","ok":true,"result":{}}`
	echoGap     = 250 * time.Millisecond
)

// RepliesArrive sends a reply to itself, at QoS 0 over the running connection.
// An error means that it cannot tell.
func (c *Channel) RepliesArrive(ctx context.Context, patience time.Duration) (bool, error) {
	heard, l := make(chan struct{}, 1), c.link.Load()
	if l == nil {
		return false, tools.Errorf(tools.Unavailable, "not connected to the broker")
	}
	stop, err := c.Listen(c.Topic(echoTopic), func(Message) { signal(heard) })
	if err != nil {
		return false, err
	}
	defer stop()
	// It is sent again and again, since nothing says when the subscription is made.
	for giveUp := time.After(patience); ; {
		select {
		case <-time.After(echoGap):
			c.Post(c.Topic(echoTopic), []byte(echoPayload), false)
		case <-heard:
			return true, nil
		case <-giveUp:
			return false, nil
		case <-l.alive.Done():
			return false, context.Cause(l.alive)
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// echo is RepliesArrive for a connection that has only logged in. Commands that
// come meanwhile are not acknowledged, so the broker keeps them.
func (c *Channel) echo(conn net.Conn, patience time.Duration) (heard bool) {
	topics := []string{c.Topic(echoTopic)}
	subscribe := packets.NewControlPacket(packets.Subscribe).(*packets.SubscribePacket)
	subscribe.MessageID, subscribe.Topics, subscribe.Qoss = 1, topics, []byte{0}
	publish := packets.NewControlPacket(packets.Publish).(*packets.PublishPacket)
	publish.TopicName, publish.Payload = topics[0], []byte(echoPayload)
	unsubscribe := packets.NewControlPacket(packets.Unsubscribe).(*packets.UnsubscribePacket)
	unsubscribe.MessageID, unsubscribe.Topics = 2, topics

	if conn.SetReadDeadline(time.Now().Add(patience)) != nil || subscribe.Write(conn) != nil {
		return false
	}
	defer unsubscribe.Write(conn) //nolint:errcheck // one that stays carries only this message
	for source := limit(conn, len(echoPayload)); ; {
		packet, err := packets.ReadPacket(source)
		switch packet := packet.(type) {
		case *packets.SubackPacket:
			err = publish.Write(conn)
		case *packets.PublishPacket:
			heard = packet.TopicName == topics[0]
		}
		if heard || err != nil {
			return heard
		}
	}
}

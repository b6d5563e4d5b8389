package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const (
	topicRoot = "edgeclaw/demo/"
	patience  = time.Minute
)

// person is an ordinary MQTT client. It knows the daemon by its topics alone.
type person struct {
	client paho.Client
	inbox  chan paho.Message
}

// connect returns once the daemon says that it is online.
func connect(ctx context.Context, broker string) (*person, error) {
	p := &person{inbox: make(chan paho.Message, 256)}
	p.client = paho.NewClient(paho.NewClientOptions().AddBroker(broker).SetClientID("demo-person").SetAutoReconnect(false))
	if err := finished(p.client.Connect()); err != nil {
		return nil, fmt.Errorf("connecting to the demo's broker: %w", err)
	}
	topics := map[string]byte{topicRoot + "status": 1, topicRoot + "reply/+": 1, topicRoot + "out/+": 1}
	err := finished(p.client.SubscribeMultiple(topics, func(_ paho.Client, message paho.Message) {
		select {
		case p.inbox <- message:
		default:
		}
	}))
	for status := []byte(nil); err == nil && !bytes.Contains(status, []byte(`"online":true`)); {
		status, err = p.await(ctx, "status")
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func finished(token paho.Token) error {
	if !token.WaitTimeout(patience) {
		return context.DeadlineExceeded
	}
	return token.Error()
}

func (p *person) close() { p.client.Disconnect(100) }

func (p *person) send(request json.RawMessage) error {
	return finished(p.client.Publish(topicRoot+"cmd", 1, false, []byte(request)))
}

// await skips to the next message on one of the device's topics.
func (p *person) await(ctx context.Context, topic string) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		select {
		case message := <-p.inbox:
			if message.Topic() == topicRoot+topic {
				return message.Payload(), nil
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for %s: %w", topicRoot+topic, ctx.Err())
		}
	}
}

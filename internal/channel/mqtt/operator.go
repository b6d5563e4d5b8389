package mqtt

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// operatorKeepAlive is short, since a person waits while a dead line goes unnoticed.
	operatorKeepAlive = 10 * time.Second
	// maxAnswer is several times the longest reply.
	maxAnswer = 2 << 20
)

// Login is how an operator reaches the broker. Its fields are as in [Options].
type Login struct {
	Broker                    string
	Username, Password        string
	CAFile, CertFile, KeyFile string
}

// Operator connects those who command devices. Its errors name the [fleet] table.
type Operator struct {
	options  Options
	endpoint endpoint
}

// NewOperator checks the login and the TLS files. It does not connect.
func NewOperator(login Login) (*Operator, error) {
	options := Options{
		// MQTT 3.1.1 promises client ids of 23 bytes.
		Device: "op-" + strings.ToLower(rand.Text()[:11]),
		Broker: login.Broker, Username: login.Username, Password: login.Password,
		CAFile: login.CAFile, CertFile: login.CertFile, KeyFile: login.KeyFile,
		KeepAlive: operatorKeepAlive, MaxMessage: maxAnswer, Take: func(Command) {},
	}
	if err := options.check(); err != nil {
		return nil, inFleet(err)
	}
	endpoint, err := newEndpoint(options)
	if err != nil {
		return nil, inFleet(err)
	}
	return &Operator{options: options, endpoint: endpoint}, nil
}

func inFleet(err error) *tools.Error {
	problem := tools.AsError(err)
	problem.Message = strings.ReplaceAll(problem.Message, "[mqtt]", "[fleet]")
	problem.Hint = strings.ReplaceAll(problem.Hint, "[mqtt]", "[fleet]")
	return problem
}

// Line is one connection of an [Operator]. All of it is at QoS 0, in a clean
// session: nothing waits in the broker, and NATS makes no consumer for it.
type Line struct{ link *link }

// Connect opens a line. hear gets one message at a time, and must not wait.
func (o *Operator) Connect(ctx context.Context, hear func(Message)) (*Line, error) {
	l, err := openLink(ctx, o.endpoint, o.options, publication{}, func(m inbound, safe func()) {
		if safe(); m.oversized == 0 {
			hear(Message{Topic: m.topic, Payload: m.payload, Retained: m.retained})
		}
	})
	if err != nil {
		problem := inFleet(o.endpoint.diagnose(err))
		return nil, tools.Errorf(tools.Unavailable, "no connection to the broker %s: %s", o.endpoint, problem.Message).WithHint("%s", problem.Hint)
	}
	return &Line{l}, nil
}

// Subscribe returns once the broker has answered. A refusal has the code [tools.Denied].
func (l *Line) Subscribe(filters []string) error {
	for batch := range slices.Chunk(filters, 300) {
		refused, err := l.link.subscribe(batch, 0)
		if err != nil {
			return err
		}
		if len(refused) > 0 {
			return refusedSubscription(refused[0])
		}
	}
	return nil
}

// Unsubscribe returns once the broker has answered.
func (l *Line) Unsubscribe(filters []string) error { return l.link.unsubscribe(filters) }

// Send waits only for a place in the line's queue. Nothing says that the message arrived.
func (l *Line) Send(ctx context.Context, topic string, payload []byte) bool {
	return l.link.alive.Err() == nil && offer(ctx, l.link, l.link.queue, publication{topic: topic, payload: payload})
}

// ClearRetained has the broker drop a topic's retained message.
func (l *Line) ClearRetained(ctx context.Context, topic string) error {
	return l.link.publish(ctx, publication{topic: topic, payload: []byte{}, retain: true})
}

// Alive ends with the line, and its cause says why.
func (l *Line) Alive() context.Context { return l.link.alive }

// Close cuts the line, after a goodbye if it still works.
func (l *Line) Close() {
	if l.link.alive.Err() == nil {
		l.link.disconnect()
	}
	l.link.close()
}

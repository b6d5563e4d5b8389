package footprint

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// caller sends one command at a time, at QoS 1.
type caller struct {
	t       testing.TB
	client  paho.Client
	name    string
	topic   string
	echoes  bool
	sent    int
	replies chan []byte
}

// callersOf gives callers that share a connection. A filter cannot tell their replies
// apart, so with one each, the broker would send every reply to all.
func (b *bench) callersOf(i *instance, count int) (callers []*caller) {
	echoes := i.prompt == nil
	root, filter := "edgeclaw/"+i.device, "/reply/+"
	if echoes {
		root, filter = i.device, "/reply"
	}
	client := paho.NewClient(paho.NewClientOptions().AddBroker(b.broker.URL()))
	finish := func(token paho.Token) { token.Wait(); testenv.Must(b.t, token.Error()) }
	finish(client.Connect())
	b.t.Cleanup(func() { client.Disconnect(0) })
	for range count {
		b.homes++
		callers = append(callers, &caller{t: b.t, client: client, name: fmt.Sprint("c", b.homes, "-"), topic: root + "/cmd", echoes: echoes, replies: make(chan []byte, 1)})
	}
	finish(client.Subscribe(root+filter, 1, func(_ paho.Client, m paho.Message) {
		for _, c := range callers {
			if bytes.Contains(m.Payload(), []byte(`"`+c.name)) {
				c.replies <- m.Payload()
			}
		}
	}))
	return callers
}

// call takes a request's members after its id, and returns the time to a good reply.
func (c *caller) call(members string) time.Duration {
	c.sent++
	request := fmt.Sprintf(`{"id":"%s%d",%s}`, c.name, c.sent, members)
	stuck := time.NewTimer(testenv.Patience)
	defer stuck.Stop()
	began := time.Now()
	c.client.Publish(c.topic, 1, false, request)
	select {
	case reply := <-c.replies:
		took := time.Since(began)
		if !c.echoes && !bytes.Contains(reply, []byte(`"ok":true`)) {
			c.t.Errorf("%.200s was answered with %s", request, reply)
		}
		return took
	case <-stuck.C:
		c.t.Errorf("%.200s was not answered", request)
		return 0
	}
}

// together has count commands made by the callers at once, and returns the rate a second.
func together(callers []*caller, count int, members func(caller int) string) float64 {
	var taken atomic.Int64
	var calling sync.WaitGroup
	began := time.Now()
	for i, c := range callers {
		calling.Go(func() {
			for taken.Add(1) <= int64(count) && !c.t.Failed() {
				c.call(members(i))
			}
		})
	}
	calling.Wait()
	return float64(count) / time.Since(began).Seconds()
}

package mqtt

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestDevicesSpreadOverTheNodesAndOverTheSurvivors(t *testing.T) {
	var before, after [3]int
	for range 3000 {
		r := newRota(3)
		first := r.turns()[0]
		if before[first]++; first == 0 {
			r.last.Store(0)
			after[r.turns()[0]]++
		}
	}
	if min(before[0], before[1], before[2]) < 830 || after[0] > 0 || min(after[1], after[2]) < 370 {
		t.Errorf("the nodes got %v, and the first one's share went to %v", before, after)
	}
}

func TestASilentNodeCostsSecondsAndASlowOneIsStillUsed(t *testing.T) {
	const never = time.Hour
	for name, test := range map[string]struct {
		answerIn [3]time.Duration // negative for a refusal
		node     int
		took     time.Duration
	}{
		"the first answers": {[3]time.Duration{time.Second, 0, 0}, 0, time.Second},
		"two refuse":        {[3]time.Duration{-1, -1, 0}, 2, 0},
		"one is silent":     {[3]time.Duration{never, 0, 0}, 1, headStart},
		"all are slow":      {[3]time.Duration{20 * time.Second, 20 * time.Second, 20 * time.Second}, 0, 20 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, began := newRota(3), time.Now()
			r.order = []int{0, 1, 2}
			_, err := r.first(t.Context(), func(ctx context.Context, node int) (net.Conn, error) {
				if wait := test.answerIn[node]; wait < 0 || clock.Sleep(ctx, wait) != nil {
					return nil, syscall.ECONNREFUSED
				}
				conn, _ := net.Pipe()
				return conn, nil
			})
			if took := time.Since(began); err != nil || r.current() != test.node || took != test.took {
				t.Errorf("%s: node %d after %v, %v", name, r.current(), took, err)
			}
		})
	}
}

func TestABadCertificateIsNotHiddenByADeadNode(t *testing.T) {
	for range 20 {
		_, err := newRota(3).first(t.Context(), func(_ context.Context, node int) (net.Conn, error) {
			if node == 1 {
				return nil, x509.UnknownAuthorityError{}
			}
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		})
		if !is[x509.UnknownAuthorityError](err) {
			t.Fatal(err)
		}
	}
}

func TestADeviceMovesOnFromADeadNodeAndFromASickOne(t *testing.T) {
	t.Parallel()
	one, other := mosquitto.Start(t), mosquitto.Start(t)
	hangsUp := listen(t, func(net.Conn) {})
	shed := online(t, Options{Broker: one.URL() + ", " + hangsUp + ",\r\n" + other.URL() + ","})
	if shed.Address() != one.Address() {
		one, other = other, one
	}
	ping(t, one.Client, one.Subscribe(replyTopic+"#"))
	one.Kill()
	expect(t, other.Subscribe(statusTopic), statusTopic, isOnline)
	ping(t, other.Client, other.Subscribe(replyTopic+"#"))

	other.Kill()
	testenv.Eventually(t, "a reason", func() bool { return !shed.Connected() && shed.Trouble() != nil })
	if shed.Trouble().Hint == "" || strings.Count(shed.Address(), ", ") != 2 {
		t.Errorf("offline from %s: %+v", shed.Address(), shed.Trouble())
	}
}

func TestBadListsOfNodesAreRefused(t *testing.T) {
	for setting, says := range map[string]string{
		"tls://a, tcp://b":                "unencrypted",
		"wss://a/mqtt?token=x,s3cret":     "%2C",
		"tcp://shed:x,s3cret@a":           "no scheme",
		"tcp://a, tcp://shed:s3cret@b":    "login in its URL",
		"tcp://a, http://b":               "unknown scheme",
		" , ":                             "not a URL",
		strings.Repeat("tcp://a, ", 1000): "16 of",
	} {
		_, err := configured(Options{Device: "shed", Broker: setting})
		if expectError(t, err, tools.InvalidArgs, says); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q shows the secret", err)
		}
	}
}

func FuzzNodes(f *testing.F) {
	for _, seed := range []string{"pi", "tls://a:1,\ttls://[::1]", "ws://a/b?c=d%2C tcp://e", "tcp://a:b@c", ",", "tcp://a, wss://b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, setting string) {
		nodes, err := parseNodes(setting)
		if (err == nil) == (len(nodes) == 0) || len(nodes) > maxNodes {
			t.Fatalf("%d nodes, %v", len(nodes), err)
		}
		for _, n := range nodes {
			if n.secure != nodes[0].secure || n.url.User != nil || n.url.Port() == "" {
				t.Errorf("%#v", n.url)
			}
		}
	})
}

type tally struct{ atomic.Int64 }

func (t *tally) Write(p []byte) (int, error) {
	t.Add(int64(len(p)))
	return len(p), nil
}

func TestTrafficIsWhatCrossedTheWireTLSIncluded(t *testing.T) {
	t.Parallel()
	ca := issue(t, "ca", nil)
	broker := tlsBroker(t, ca, issue(t, "broker", ca))
	var up, down tally
	url := listen(t, func(device net.Conn) {
		if upstream, err := net.Dial("tcp", broker.Address()); err == nil {
			defer upstream.Close()
			go io.Copy(device, io.TeeReader(upstream, &down)) //nolint:errcheck // it ends with the connection
			_, _ = io.Copy(upstream, io.TeeReader(device, &up))
		}
	})
	shed := online(t, Options{Broker: strings.Replace(url, "tcp", "tls", 1), CAFile: ca.certFile})
	must(t, shed.Deliver(t.Context(), "soil", make([]byte, 5000)))
	testenv.Eventually(t, "the counts to agree", func() bool {
		sent, received := shed.Traffic()
		return sent == up.Load() && received == down.Load() && sent > 5000 && received > 500
	})
}

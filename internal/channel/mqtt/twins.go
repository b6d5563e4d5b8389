package mqtt

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

const (
	// A copy at QoS 0 can overtake the one at QoS 1, which waits for its place in
	// the broker's window. Two at QoS 0 come back to back.
	twinWindow, closeTwinWindow = 10 * time.Second, 100 * time.Millisecond
	maxTwins                    = 256
)

// twins spots the further copies of a command that some brokers send, one for
// each listener's filter that matches its topic too. MQTT does not mark them.
type twins struct {
	mu     sync.Mutex
	seed   maphash.Seed
	recent []*sighting
}

type sighting struct {
	hash    uint64
	at      time.Time
	copies  int
	sawQoS1 bool
}

func (t *twins) isCopy(m inbound, overlapping int) bool {
	if overlapping == 0 || m.retained {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	hash := maphash.Bytes(t.seed, m.payload) + maphash.String(t.seed, m.topic+" "+m.id)
	atQoS1 := m.packet != 0
	t.recent = slices.DeleteFunc(t.recent, func(s *sighting) bool { return time.Since(s.at) > twinWindow })
	for _, s := range t.recent {
		// Only our own subscription is at QoS 1, so two such are two commands.
		related := s.sawQoS1 != atQoS1 || !atQoS1 && time.Since(s.at) <= closeTwinWindow
		if s.hash == hash && s.copies < overlapping && related {
			s.copies, s.sawQoS1 = s.copies+1, s.sawQoS1 || atQoS1
			return true
		}
	}
	t.recent = append(t.recent[max(len(t.recent)+1-maxTwins, 0):], &sighting{hash: hash, at: time.Now(), sawQoS1: atQoS1})
	return false
}

package broker

import (
	"cmp"
	"sync"
	"time"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/edgeclaw/edgeclaw/internal/sorting"
)

// daemonPatience is how long after the start other clients wait for the daemon.
const daemonPatience = 5 * time.Second

// sessions is the hook that makes the most of sessions held in memory.
type sessions struct {
	mochi.HookBase
	server  *mochi.Server
	ownUser string
	// open is closed once the daemon has a session, in which a command can wait.
	open    chan struct{}
	opening sync.Once
}

func (*sessions) ID() string { return "sessions" }

func (*sessions) Provides(event byte) bool {
	return event == mochi.OnSessionEstablish || event == mochi.OnSubscribed
}

func (s *sessions) admitAll() { s.opening.Do(func() { close(s.open) }) }

func (s *sessions) OnSubscribed(client *mochi.Client, _ packets.Packet, _ []byte) {
	if string(client.Properties.Username) == s.ownUser {
		s.admitAll()
	}
}

func (s *sessions) OnSessionEstablish(client *mochi.Client, _ packets.Packet) {
	if string(client.Properties.Username) != s.ownUser {
		select {
		case <-s.open:
		case <-time.After(daemonPatience):
			s.admitAll()
		}
	}
	if earlier, found := s.server.Clients.Get(client.ID); found {
		keepOrder(earlier.State.Inflight)
	}
}

// keepOrder numbers the messages that waited for a client. mochi sends them
// sorted by the second in which they came, which shuffles a burst.
func keepOrder(queue *mochi.Inflight) {
	waiting := queue.GetAll(false)
	if len(waiting) == 0 {
		return
	}
	// Packet ids count up and wrap around, and those of one queue lie close together.
	origin := waiting[0].PacketID
	sorting.Sort(waiting, func(a, b packets.Packet) int { return cmp.Compare(int16(a.PacketID-origin), int16(b.PacketID-origin)) })
	for place, packet := range waiting {
		packet.Created = int64(place)
		queue.Set(packet)
	}
}

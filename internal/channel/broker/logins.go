package broker

import (
	"crypto/sha256"
	"crypto/subtle"

	mochi "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

// logins is the hook that admits clients. Whoever is in may use every topic.
type logins struct {
	mochi.HookBase
	ownUser string
	known   [][]byte // fingerprints; with none, anyone is admitted
}

func newLogins(users map[string]string, ownUser, ownPassword string) (*logins, error) {
	hook := &logins{ownUser: ownUser}
	for user, password := range users {
		if user == "" || password == "" {
			return nil, tools.Errorf(tools.InvalidArgs, "[mqtt.users] %s needs both a name and a password", names.Quote(user)).
				WithHint(`write NAME = "PASSWORD"`)
		}
		hook.known = append(hook.known, fingerprint([]byte(user), []byte(password)))
	}
	if len(users) > 0 {
		hook.known = append(hook.known, fingerprint([]byte(ownUser), []byte(ownPassword)))
	}
	return hook, nil
}

// fingerprint has one length for every login, so that the time a comparison
// takes shows neither which names exist nor how long a password is.
func fingerprint(user, password []byte) []byte {
	name, secret := sha256.Sum256(user), sha256.Sum256(password)
	return append(name[:], secret[:]...)
}

func (*logins) ID() string { return "logins" }

func (*logins) Provides(event byte) bool {
	return event == mochi.OnConnectAuthenticate || event == mochi.OnACLCheck || event == mochi.OnSubscribe
}

func (l *logins) OnConnectAuthenticate(client *mochi.Client, connect packets.Packet) bool {
	// Only the loop that Start leaves out would send a delayed will.
	client.Properties.Will.WillDelayInterval = 0
	// mochi reorders and then stalls what exceeds an MQTT 5 client's Receive
	// Maximum, so TCP alone sets the pace, as it does for MQTT 3.
	client.Properties.Props.ReceiveMaximum = 0
	client.State.Inflight.ResetSendQuota(0)

	offered, matches := fingerprint(connect.Connect.Username, connect.Connect.Password), 0
	for _, known := range l.known {
		matches |= subtle.ConstantTimeCompare(offered, known)
	}
	return matches == 1 || len(l.known) == 0
}

// OnSubscribe lets the daemon see the retain flag on live messages too, which
// MQTT 3 would hide, so that it refuses a retained command whenever it is sent.
func (l *logins) OnSubscribe(client *mochi.Client, subscribe packets.Packet) packets.Packet {
	for i := range subscribe.Filters {
		subscribe.Filters[i].FwdRetainedFlag = string(client.Properties.Username) == l.ownUser
	}
	return subscribe
}

func (*logins) OnACLCheck(*mochi.Client, string, bool) bool { return true }

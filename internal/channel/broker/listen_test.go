package broker

import (
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func TestOnlyABrokerWithUsersLeavesLoopback(t *testing.T) {
	const denied, invalid = string(tools.Denied), string(tools.InvalidArgs)
	for _, test := range []struct{ setting, alone, withUsers string }{
		{"1883", "127.0.0.1:1883", ":1883"},
		{":1883", "127.0.0.1:1883", ":1883"},
		{" tcp://LocalHost:1883 ", "127.0.0.1:1883", "127.0.0.1:1883"},
		{"TCP://127.0.0.1:1883", "127.0.0.1:1883", "127.0.0.1:1883"},
		{"mqtt://127.0.0.1:1883", "127.0.0.1:1883", "127.0.0.1:1883"},
		{"[::1]:1883", "[::1]:1883", "[::1]:1883"},
		{"0.0.0.0:1883", denied, "0.0.0.0:1883"},
		{"[::]:1883", denied, "[::]:1883"},
		{"192.0.2.1:1883", denied, "192.0.2.1:1883"},
		{"127.0.0.1.example:1883", denied, "127.0.0.1.example:1883"},
		{"", invalid, invalid},
		{"127.0.0.1", invalid, invalid},
		{":70000", invalid, invalid},
		{"tls://127.0.0.1:8883", invalid, invalid},
	} {
		for hasUsers, want := range map[bool]string{false: test.alone, true: test.withUsers} {
			got, err := listenAddress(test.setting, hasUsers)
			if err != nil {
				got = string(tools.AsError(err).Code)
			}
			if got != want {
				t.Errorf("%q, users %v: got %s, want %s", test.setting, hasUsers, got, want)
			}
		}
	}
}

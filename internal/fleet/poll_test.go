package fleet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// clocksAhead has devices that find a group's request expired, and take one of their own.
type clocksAhead struct{ Network }

func (clocksAhead) Call(context.Context, string, tools.Request) (tools.Reply, error) {
	return tools.Reply{OK: true, Result: []byte("{}")}, nil
}

func (clocksAhead) CallGroup(ctx context.Context, _ string, _ tools.Request, answered func(string, tools.Reply)) error {
	for _, device := range []string{"online", "offline", "unknown"} {
		answered(device, tools.Failure("", tools.Errorf(tools.Expired, "too old")))
	}
	<-ctx.Done()
	return nil
}

func TestADeviceThatFindsAGroupsRequestExpiredIsAskedAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := map[string]Device{"online": {Online: true}, "offline": {}, "away": {}}
		replies, err := ask(t.Context(), clocksAhead{}, "farm", members, tools.Request{ID: "a"}, grace-time.Millisecond)
		if err != nil || !replies["online"].OK || !replies["offline"].OK || !replies["unknown"].OK {
			t.Errorf("got %+v, %v", replies, err)
		}
	})
}

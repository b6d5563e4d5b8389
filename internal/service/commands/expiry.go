package commands

import (
	"cmp"
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

// clockPatience is how long after the start a command may wait for the clock,
// and keep those behind it waiting.
const clockPatience = 5 * time.Minute

// checkFresh waits until the clock can be believed, and then judges the expiry.
func (s *Service) checkFresh(ctx context.Context, e *entry) error {
	for !e.Expires.IsZero() && !s.options.ClockSettled() {
		if time.Since(s.opened) >= clockPatience {
			return tools.Errorf(tools.Busy, "the host's clock is not set, so it cannot tell whether the command has expired").
				WithHint("nothing was run; let the host reach an NTP server and send it again, or leave out expires if it is not signed").
				WithDetails(map[string]bool{"clock_unset": true})
		}
		if clock.Sleep(ctx, time.Second) != nil {
			return context.Cause(ctx)
		}
	}
	return cmp.Or(stale(e.expiry()), s.checkSigned(e.Key, e.Signed, e.expiry()))
}

func stale(expires time.Time) error {
	now := time.Now()
	if expires.IsZero() || now.Before(expires) {
		return nil
	}
	return tools.Errorf(tools.Expired, "the command expired at %s, and it is now %s", moment(expires), moment(now)).
		WithHint("nothing was run; if it is still wanted, send it with a new id and a later expires").WithDetails(present())
}

package commands

import (
	"context"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// clockPatience is how long after the start a command may wait for the clock,
// and keep those behind it waiting.
const clockPatience = 5 * time.Minute

// checkFresh waits until the clock can be believed, and then judges the expiry.
func (s *Service) checkFresh(ctx context.Context, expires time.Time) error {
	for !expires.IsZero() && !s.options.ClockSettled() {
		if time.Since(s.opened) >= clockPatience {
			return tools.Errorf(tools.Busy, "the host's clock is not set, so it cannot tell whether the command has expired").
				WithHint("nothing was run; let the host reach an NTP server and send it again, or leave out expires")
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return stale(expires)
}

func stale(expires time.Time) error {
	now := time.Now()
	if expires.IsZero() || now.Before(expires) {
		return nil
	}
	return tools.Errorf(tools.Expired, "the command expired at %s, and it is now %s",
		expires.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339)).
		WithHint("nothing was run; if it is still wanted, send it with a new id and a later expires")
}

package mqtt

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstRetry, slowestRetry    = 500 * time.Millisecond, time.Minute
	defaultSpread, widestSpread = 5 * time.Second, time.Hour
	// steady is how long a connection must last to end an outage. Two devices
	// with one name connect with ease, and throw each other off.
	steady = time.Minute
	// farewell bounds the sending of the last replies and the offline status.
	farewell = 5 * time.Second
)

// stayConnected makes one connection after another until ctx ends.
func (c *Channel) stayConnected(ctx context.Context, connect func(ctx context.Context, announced func()) error) {
	trouble := outage{logger: c.options.Logger.With("broker", c.endpoint.hosts())}
	for wait := c.firstWait(); clock.Sleep(ctx, wait) == nil; wait += c.scatter() {
		var since time.Time
		err := connect(ctx, func() {
			since = time.Now()
			trouble.connected()
			c.trouble.Store(nil)
			select {
			case <-c.ready:
			default:
				close(c.ready)
			}
		})
		if ctx.Err() != nil {
			return
		}
		if since.IsZero() {
			wait = trouble.failed(c.endpoint.diagnose(err))
		} else {
			wait = trouble.dropped(err, time.Since(since))
		}
		c.trouble.Store(trouble.latest)
	}
}

func (c *Channel) firstWait() time.Duration {
	if c.options.JustBooted {
		return c.scatter()
	}
	return 0
}

// scatter is this device's place, for one attempt, in a crowd that lost the broker together.
func (c *Channel) scatter() time.Duration {
	spread := defaultSpread
	if c.options.Spread != nil {
		spread = *c.options.Spread
	} else if c.endpoint.current().onThisHost() {
		spread = 0
	}
	return rand.N(spread + 1)
}

// connectOnce is the life of one connection.
func (c *Channel) connectOnce(ctx context.Context, announced func()) error {
	l, err := openLink(ctx, c.endpoint, c.options, c.offlineStatus(), c.receive)
	if err != nil {
		return err
	}
	var greeting sync.WaitGroup
	defer greeting.Wait()
	defer l.close()
	defer context.AfterFunc(ctx, func() { l.failAfter(farewell) })()

	announce := func() {
		announced()
		c.listeners.greet(&greeting)
	}
	if c.options.SendOnly {
		return c.onlySend(ctx, l, announce)
	}
	refused, err := l.subscribe(c.commands, 1)
	if err != nil {
		return err
	}
	if slices.Contains(refused, c.commands[0]) {
		return refusedSubscription(c.commands[0])
	}
	// A group that is out of bounds must not cut off a device that nobody can visit.
	for _, topic := range refused {
		warn(c.options.Logger, "not listening to an MQTT group; will keep asking", refusedSubscription(topic))
	}
	if err := c.renewListeners(l); err != nil {
		return err
	}
	c.link.Store(l)
	defer c.link.Store(nil)
	if err := l.publish(l.alive, c.onlineStatus()); err != nil {
		return err
	}
	announce()
	return c.serve(ctx, l, refused)
}

func (c *Channel) onlySend(ctx context.Context, l *link, announce func()) error {
	c.link.Store(l)
	defer c.link.Store(nil)
	announce()
	select {
	case <-l.alive.Done():
		return context.Cause(l.alive)
	case <-ctx.Done():
		l.disconnect()
		return nil
	}
}

// serve sends replies and the status until the link fails or ctx ends.
func (c *Channel) serve(ctx context.Context, l *link, refused []string) (err error) {
	var askAgain <-chan time.Time
	for err == nil {
		if askAgain == nil && len(refused) > 0 {
			askAgain = time.After(jitter(slowestRetry))
		}
		select {
		case <-c.replies.waiting:
			err = c.replies.sendSome(l)
		case <-c.refresh:
			err = l.publish(l.alive, c.onlineStatus())
		case <-c.listeners.changed:
			err = c.renewListeners(l)
		case <-askAgain:
			askAgain = nil
			refused, err = l.subscribe(refused, 1)
		case <-l.alive.Done():
			err = context.Cause(l.alive)
		case <-ctx.Done():
			return c.leave(l)
		}
	}
	return err
}

// leave disconnects only after the broker has the offline status. Failing
// that, the connection is cut, and the last will says the same.
func (c *Channel) leave(l *link) error {
	for c.replies.count() > 0 {
		if err := c.replies.sendSome(l); err != nil {
			return err
		}
	}
	if err := l.publish(l.alive, c.offlineStatus()); err != nil {
		return err
	}
	l.disconnect()
	return nil
}

func refusedSubscription(topic string) *tools.Error {
	return tools.Errorf(tools.Denied, "the broker refused the subscription to %s", topic).
		WithHint("let this login subscribe to it in the broker's ACL, and check the broker's limit on subscriptions")
}

// outage paces the attempts to connect, and logs each kind of failure once: a
// week without network must not fill the card.
type outage struct {
	logger   *slog.Logger
	backOff  time.Duration
	drops    int
	latest   *tools.Error
	reported []string // hints, since a cause holds ports and times that vary
	saidUp   bool     // the last line logged says that all is well
}

func (o *outage) connected() {
	if !o.saidUp {
		o.logger.Info("connected to the MQTT broker")
	}
	o.saidUp = true
}

// failed notes an attempt that came to nothing, and returns how long to wait.
func (o *outage) failed(problem *tools.Error) time.Duration {
	if !slices.Contains(o.reported, problem.Hint) {
		o.reported, o.saidUp = append(o.reported, problem.Hint), false
		warn(o.logger, "no connection to the MQTT broker; will keep trying", problem)
	}
	o.latest = problem
	o.backOff = min(max(2*o.backOff, firstRetry), slowestRetry)
	return jitter(o.backOff)
}

// dropped is failed for a connection that had worked.
func (o *outage) dropped(cause error, lasted time.Duration) time.Duration {
	if lasted >= steady {
		*o = outage{logger: o.logger}
	}
	problem := tools.Errorf(tools.Unavailable, "the connection was lost: %v", cause)
	if o.drops++; o.drops < 3 {
		return o.failed(problem.WithHint("if it does not come back, check the network and the broker"))
	}
	return o.failed(problem.WithHint(
		"it keeps dropping: check that no other edgeclaw has the same device name, and see the broker's log"))
}

// jitter keeps retries from falling into step.
func jitter(longest time.Duration) time.Duration { return longest/2 + rand.N(longest/2) }

func warn(logger *slog.Logger, what string, problem *tools.Error) {
	logger.Warn(what, "cause", problem.Message, "fix", problem.Hint)
}

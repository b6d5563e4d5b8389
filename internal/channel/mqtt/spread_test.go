package mqtt

import (
	"context"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
)

const crowd = 1000

// arrivals runs a crowd of devices whose broker is down from outageAt for
// outage, and returns in order when each last connected.
func arrivals(t *testing.T, options Options, outageAt, outage time.Duration) []time.Duration {
	times := make([]time.Duration, crowd)
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), outageAt+outage+10*time.Minute)
		defer cancel()
		var devices sync.WaitGroup
		options.Device = "shed"
		for i := range crowd {
			channel, err := configured(options)
			must(t, err)
			devices.Go(func() {
				channel.stayConnected(ctx, func(ctx context.Context, announced func()) error {
					now := time.Since(began)
					if now >= outageAt && now < outageAt+outage {
						return io.EOF
					}
					times[i] = now
					if announced(); now < outageAt {
						_ = clock.Sleep(ctx, outageAt-now)
					} else {
						<-ctx.Done()
					}
					return io.EOF
				})
			})
		}
		devices.Wait()
	})
	slices.Sort(times)
	return times
}

func busiestSecond(sorted []time.Duration) (most int) {
	for i, arrival := range sorted {
		end, _ := slices.BinarySearch(sorted, arrival+time.Second)
		most = max(most, end-i)
	}
	return most
}

func TestACrowdComesBackSpreadOut(t *testing.T) {
	const hub, second, hour = "tcp://hub", time.Second, time.Hour
	// Each limit on the busiest second is six standard deviations or more above the mean.
	for name, test := range map[string]struct {
		options          Options
		outageAt, outage time.Duration
		busiest          int
		allBackIn        time.Duration
	}{
		"a broker's restart":          {Options{Broker: hub}, hour, 0, 290, 5500 * time.Millisecond},
		"a restart, at 30 s":          {Options{Broker: hub, Spread: new(30 * second)}, hour, 0, 80, 30500 * time.Millisecond},
		"ten seconds down, at 30 s":   {Options{Broker: hub, Spread: new(30 * second)}, hour, 10 * second, 100, 46 * second},
		"ten minutes down":            {Options{Broker: hub}, hour, 10 * time.Minute, 65, 65 * second},
		"a power cut":                 {Options{Broker: hub, JustBooted: true}, 0, 0, 290, 5 * second},
		"a power cut, at 30 s":        {Options{Broker: hub, JustBooted: true, Spread: new(30 * second)}, 0, 0, 80, 30 * second},
		"a start by hand is at once":  {Options{Broker: hub, Spread: new(30 * second)}, 0, 0, crowd, 0},
		"so is a broker on this host": {Options{Broker: "localhost", JustBooted: true}, 0, 0, crowd, 0},
		"with no spread":              {Options{Broker: hub, Spread: new(0 * second)}, hour, 0, crowd, firstRetry},
	} {
		t.Run(name, func(t *testing.T) {
			times, back := arrivals(t, test.options, test.outageAt, test.outage), test.outageAt+test.outage
			busiest := busiestSecond(times)
			if times[0] < back || times[crowd-1]-back > test.allBackIn || busiest > test.busiest {
				t.Errorf("they came %v to %v after the broker, %d in one second; want within %v, and %d at most",
					times[0]-back, times[crowd-1]-back, busiest, test.allBackIn, test.busiest)
			}
		})
	}
}

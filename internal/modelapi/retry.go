package modelapi

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	firstWait, longestBackOff = time.Second, 30 * time.Second
	// A server that asks for a longer wait is not waited for.
	longestWait = time.Minute
	// hurriedTime is how long a caller with another model goes on trying this one.
	hurriedTime = 2 * time.Second
)

// waitStage is that of the progress which says that a model is out of reach.
const waitStage = "wait"

// outageError is a failure that is not the request's fault, so that another server may do better.
type outageError struct {
	cause *tools.Error
	// after is how long the server asked to be left alone, if it did.
	after time.Duration
	// passing is a failure after which the same request may be sent again.
	passing bool
}

func (o *outageError) Error() string { return o.cause.Message }
func (o *outageError) Unwrap() error { return o.cause }

type hurryKey struct{}

// hurry marks requests whose caller has another model to turn to.
func hurry(ctx context.Context) context.Context { return context.WithValue(ctx, hurryKey{}, true) }

// send makes attempts until one is answered, or another would be no use.
func (s *Server) send(ctx context.Context, e exchange) error {
	payload, err := s.encode(e.body)
	if err != nil {
		return err
	}
	deadline, bounded := ctx.Deadline()
	if soon := time.Now().Add(hurriedTime); ctx.Value(hurryKey{}) != nil && (!bounded || soon.Before(deadline)) {
		deadline, bounded = soon, true
	}
	for retry := 1; ; retry++ {
		err := s.attempt(ctx, e, payload)
		outage, ok := errors.AsType[*outageError](err)
		if !ok || !outage.passing || retry > s.options.Retries || e.final != nil && e.final() {
			return err
		}
		wait := backOff(retry, outage.after)
		if outage.after > longestWait || bounded && time.Until(deadline) < wait {
			return err
		}
		tools.Report(ctx, tools.Progress{
			Stage: waitStage, Note: fmt.Sprintf("%v; retry %d of %d in %v", err, retry, s.options.Retries, wait.Round(100*time.Millisecond)),
		})
		if clock.Sleep(ctx, wait) != nil {
			return stopped(ctx)
		}
	}
}

// backOff is random, so that a fleet does not come back all at once.
func backOff(retry int, asked time.Duration) time.Duration {
	if asked > 0 {
		return asked + rand.N(asked/10+1)
	}
	most := min(firstWait<<min(retry-1, 10), longestBackOff)
	return most/2 + rand.N(most/2)
}

// retryAfter is 0 where the server does not say.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const day = 24 * time.Hour
	number := func(name string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(header.Get(name), 64); err == nil && n > 0 {
			return time.Duration(min(n*float64(unit), float64(day)))
		}
		return 0
	}
	if wait := number("Retry-After-Ms", time.Millisecond); wait > 0 {
		return wait
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return number("Retry-After", time.Second)
	}
	// This host may have no clock, so the server's is the one to count from.
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), day)
}

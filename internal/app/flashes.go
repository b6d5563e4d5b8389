package app

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// flashes knows of every call that has passed the gate with the class flash, from its
// download to its health check. It is the gate's auditor, as only that sees calls end.
type flashes struct {
	log     tools.Auditor
	running atomic.Int32
}

func (f *flashes) Begin(action tools.Action) (func(*tools.Error), error) {
	end, err := f.log.Begin(action)
	if err != nil || !slices.Contains(action.Needs, tools.Flash) {
		return end, err
	}
	f.running.Add(1)
	return func(failure *tools.Error) {
		end(failure)
		f.running.Add(-1)
	}, nil
}

func (f *flashes) underWay() bool { return f.running.Load() > 0 }

func (f *flashes) await(ctx context.Context) {
	for f.underWay() && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

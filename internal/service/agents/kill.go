package agents

import (
	"context"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/tools"
)

type killArgs struct {
	ID string `json:"agent_id" alias:"agent,id,name" max:"256" jsonschema:"its id or name"`
}

type killed struct {
	OK    bool   `json:"ok"`
	Agent string `json:"agent_id"`
	// Killed is false for one that was killed before.
	Killed  bool `json:"killed"`
	Stopped int  `json:"turns_stopped,omitempty"`
}

// kill marks the agent last of all. After a power cut it may be running with nothing in
// mind, but no later agent of the same id finds what this one was told.
func (s *Service) kill(ctx context.Context, args killArgs) (killed, error) {
	who := tools.Caller(ctx)
	r, err := s.resolve(who, args.ID)
	result := killed{OK: true, Agent: r.idFor(who)}
	if err != nil || !r.running() {
		return result, err
	}
	if turnOf(ctx).within(r.key()) {
		return result, tools.Errorf(tools.Denied, "%s is waiting for this answer, so it cannot be killed from here", result.Agent).
			WithHint("give your answer, and leave that to whoever asked")
	}
	stopped, release, err := s.stop(ctx, r.key(), result.Agent)
	defer release()
	if err != nil {
		return result, err
	}
	err = s.options.Store.View(func(tx *bolt.Tx) (err error) {
		r, err = r.reread(tx)
		return err
	})
	if err != nil {
		return result, err
	}
	for _, c := range r.Conversations {
		if err := s.options.Sessions.Save(c.Owner, c.Name, nil); err != nil {
			return result, err
		}
	}
	result.Killed, result.Stopped = true, stopped
	return result, s.options.Store.Update(func(tx *bolt.Tx) error {
		if _, err := r.reread(tx); err != nil {
			return err
		}
		return r.bury(tx)
	})
}

package watch

import (
	"context"
	"maps"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	addTool = "watch_add"
	// maxAdded bounds the watches added from this host and, apart from those, the ones
	// added remotely, so that a remote caller cannot crowd out the host's user.
	maxAdded = 32
)

// Tools returns watch_add, watch_list and watch_remove.
func (s *Service) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[addArgs]{
			Name: addTool, Description: "Act or send a message when a reading, pin, event or topic meets a condition.",
			Risk: []tools.Class{tools.Write, tools.Net, tools.Actuate}, Needs: s.addNeeds,
			Adapt: func(args map[string]any) error {
				for key, value := range args {
					if names.Fold(key) == "topic" && value != nil && value != "" {
						args["subscribe"] = true
					}
				}
				return nil
			},
		}, s.add),
		tools.New(tools.Spec[listArgs]{
			Name: "watch_list", Description: "List the watches, what they see and how they last fired.", Risk: []tools.Class{tools.Read},
		}, s.list),
		tools.New(tools.Spec[removeArgs]{
			Name: "watch_remove", Description: "Remove a watch.", Risk: []tools.Class{tools.Write},
		}, s.remove),
	}
}

type addArgs struct {
	Spec
	// Subscribe is a grant because a topic is read with the device's login, and not
	// with the caller's own.
	Subscribe bool `json:"subscribe,omitempty" grant:"true" jsonschema:"implied by topic"`
}

func (s *Service) addNeeds(args addArgs) (tools.Needs, error) {
	needs := []tools.Class{tools.Write}
	if args.Topic != "" && !args.Subscribe {
		return tools.Needs{}, faultf("topic", "set subscribe to true", "topic needs subscribe")
	}
	if args.GPIO != "" { // it takes the pin from any other use
		needs = append(needs, tools.Actuate)
	}
	if args.Deliver != nil {
		needs = append(needs, s.options.Outbox.Classes(strings.ToLower(args.Deliver.Channel))...)
	}
	slices.Sort(needs)
	return tools.Needs{All: slices.Compact(needs)}, nil
}

type addResult struct {
	view
	Replaced bool   `json:"replaced,omitempty"`
	Note     string `json:"note,omitempty"`
}

func (s *Service) add(ctx context.Context, args addArgs) (*addResult, error) {
	maker := tools.Caller(ctx)
	s.mu.Lock()
	if earlier, err := s.find(args.Name); err == nil {
		args.Name = earlier.Name // in its letter case
	}
	s.mu.Unlock()
	r, err := compile(args.Spec, maker, false)
	if err != nil {
		return nil, err
	}
	if problems := s.options.problems(r); len(problems) > 0 {
		return nil, problems[0]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return nil, err
	}
	earlier, _ := s.find(r.Name)
	if earlier != nil && earlier.Name != r.Name {
		earlier = nil // it was added just now
	}
	if err := s.admit(r, earlier); err != nil {
		return nil, err
	}
	if earlier == nil || !earlier.same(r) {
		err = s.options.Store.Update(func(tx *bolt.Tx) error { return store.Put(tx, addedBucket, []byte(r.Name), added{r.Spec, maker}) })
	}
	if err != nil {
		return nil, unsaved(err)
	}
	result := &addResult{view: s.install(r).view(maker), Replaced: earlier != nil}
	if s.daemon == nil {
		result.Note = "watches run only while the daemon does: start it with `edgeclaw run`, or the package's with `sudo systemctl start edgeclaw`"
	}
	return result, nil
}

func (s *Service) admit(r *rule, earlier *watch) error {
	if earlier != nil {
		return earlier.mayChange(r.maker)
	}
	peers := 0
	for _, other := range s.watches {
		if !other.fromConfig && other.maker.Origin.Local() == r.maker.Origin.Local() {
			peers++
		}
	}
	if peers >= maxAdded {
		return tools.Errorf(tools.TooLarge, "there are %d added watches already, which is the limit", maxAdded).
			WithHint("remove one with watch_remove, or put this one in config.toml")
	}
	return nil
}

func unsaved(err error) error {
	return tools.Errorf(tools.Unavailable, "the watches are unchanged, because they could not be saved: %v", err).
		WithHint("check that the disk has room and is writable")
}

type removeArgs struct {
	Name string `json:"name" alias:"id"`
}

type removeResult struct {
	Name    string `json:"name"`
	Removed bool   `json:"removed"`
}

func (s *Service) remove(ctx context.Context, args removeArgs) (*removeResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w, err := s.find(args.Name)
	if err != nil {
		return nil, err
	}
	if err := w.mayChange(tools.Caller(ctx)); err != nil {
		return nil, err
	}
	w.ledger.setRemoved(true)
	if err := s.options.Store.Update(func(tx *bolt.Tx) error {
		if err := store.Delete(tx, addedBucket, []byte(w.key())); err != nil {
			return err
		}
		return store.Delete(tx, stateBucket, []byte(w.key()))
	}); err != nil {
		w.ledger.setRemoved(false)
		w.ledger.saveLater()
		return nil, unsaved(err)
	}
	s.retire(w)
	return &removeResult{Name: w.Name, Removed: true}, nil
}

// find prefers an added watch, which a later entry in the config may share a name with.
func (s *Service) find(name string) (*watch, error) {
	if err := s.load(); err != nil {
		return nil, err
	}
	var known []string
	for _, w := range s.sorted() {
		known = append(known, w.Name)
	}
	for _, key := range []string{name, "config/" + name} {
		if w := s.watches[key]; w != nil {
			return w, nil
		}
	}
	for _, w := range s.sorted() {
		if strings.EqualFold(w.Name, name) {
			return w, nil
		}
	}
	err := tools.Errorf(tools.NotFound, "there is no watch named %s", names.Quote(name))
	if nearest := names.Nearest(name, known); nearest != "" {
		return nil, err.WithHint("did you mean %q?", nearest)
	}
	return nil, err.WithHint("watch_list shows the watches")
}

func (s *Service) sorted() []*watch {
	return sorting.Sorted(maps.Values(s.watches), func(a, b *watch) int { return strings.Compare(a.Name+" "+a.key(), b.Name+" "+b.key()) })
}

func (r *rule) mayChange(who tools.Principal) error {
	switch {
	case r.fromConfig:
		return tools.Errorf(tools.Denied, "watch %q comes from the config", r.Name).WithHint("edit its [[watch]] entry in config.toml")
	case !who.SpeaksFor(r.maker):
		return tools.Errorf(tools.Denied, "watch %q belongs to another caller, from %s", r.Name, r.maker.Origin).
			WithHint("use another name, or run `edgeclaw call watch_remove name=%s` on the host", r.Name)
	}
	return nil
}

package agents

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

const bucket = "agents"

// profile is what an agent is, whoever described it and in whatever format.
type profile struct {
	Name         string  `json:"name"`
	Instructions string  `json:"system_prompt"`
	Model        string  `json:"model,omitempty"`
	Tools        toolset `json:"tools"`
	MaxRounds    int     `json:"max_rounds,omitempty"`
}

// record is a spawned agent as it is stored.
type record struct {
	ID string `json:"id"`
	profile
	// Maker includes the limit on tools that it was under.
	Maker tools.Principal `json:"maker"`

	Hand       string          `json:"hand,omitempty"`
	HandConfig json.RawMessage `json:"hand_config,omitempty"`

	// Conversations are the sessions that a kill must forget, the oldest first.
	Conversations []conversation `json:"conversations,omitempty"`
	// Serial rises with each spawn and kill. The times are only shown.
	Serial  uint64    `json:"serial"`
	Created time.Time `json:"created_at"`
	Killed  time.Time `json:"killed_at,omitzero"`
}

type conversation struct {
	Owner tools.Principal `json:"owner"`
	Name  string          `json:"name"`
}

// party is whom an agent belongs to. Each has ids of its own, so that none can learn
// or take another's. The host's user is one party, at the terminal and in the config.
func party(who tools.Principal) tools.Principal {
	if who.Origin.Local() {
		return tools.Principal{Origin: tools.CLI}
	}
	who.Model, who.Only = false, ""
	return who
}

// durable leaves out a local caller's key, which names leases that come and go.
func durable(who tools.Principal) tools.Principal {
	if who.Origin.Local() {
		who.Key = ""
	}
	return who
}

func keyOf(who tools.Principal, id string) string {
	who = party(who)
	key, _ := json.Marshal([]string{string(who.Origin), who.Key, who.Also, strings.ToLower(id)}) // only strings
	return string(key)
}

func (r record) key() string   { return keyOf(r.Maker, r.ID) }
func (r record) running() bool { return r.Killed.IsZero() }

// idFor is "" for an agent that who may not know of. The host's user knows all, but must
// write another's with its origin, so as never to confide in one by mistake.
func (r record) idFor(who tools.Principal) string {
	switch {
	case party(who) == party(r.Maker):
		return r.ID
	case who.Origin.Local() && !who.Model:
		return string(r.Maker.Origin) + "/" + r.ID
	}
	return ""
}

func everyRecord(tx *bolt.Tx) (all []record, err error) {
	err = store.Each(tx, bucket, func(_ []byte, r record) bool {
		all = append(all, r)
		return true
	})
	sorting.Sort(all, func(a, b record) int { return cmp.Compare(a.Serial, b.Serial) })
	return all, err
}

// known returns the agents that who may know of, the oldest first.
func (s *Service) known(who tools.Principal) (known []record, err error) {
	err = s.options.Store.View(func(tx *bolt.Tx) error {
		known, err = everyRecord(tx)
		return err
	})
	return slices.DeleteFunc(known, func(r record) bool { return r.idFor(who) == "" }), err
}

// resolve prefers an id to a name, and a running agent to a killed one.
func (s *Service) resolve(who tools.Principal, wanted string) (record, error) {
	known, err := s.known(who)
	if err != nil {
		return record{}, err
	}
	wanted = strings.TrimSpace(wanted)
	var (
		ids, namedIDs []string
		named         []record
		killed        *record
	)
	for _, r := range known {
		hasID := strings.EqualFold(r.idFor(who), wanted)
		hasName := r.idFor(who) == r.ID && strings.EqualFold(r.Name, wanted)
		switch {
		case r.idFor(who) == wanted: // a killed agent's id must not pass for the name of another
			return r, nil
		case !r.running() && (hasID || hasName):
			killed = &r
		case hasID:
			return r, nil
		case hasName:
			named, namedIDs = append(named, r), append(namedIDs, r.ID)
		case r.running():
			ids = append(ids, r.idFor(who))
		}
	}
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return record{}, tools.Errorf(tools.InvalidArgs, "%d agents are named %s", len(named), names.Quote(wanted)).
			WithHint("give an id: %s", strings.Join(namedIDs, ", "))
	case killed != nil:
		return *killed, nil
	}
	hint := "agent_spawn or hand_activate makes one"
	if len(ids) > 0 {
		hint = names.Suggest(wanted, ids)
	}
	return record{}, tools.Errorf(tools.NotFound, "there is no agent %s", names.Quote(wanted)).WithHint("%s", hint)
}

// add stores a new agent, unless choose finds that one of the maker's running agents
// will do. choose may give the new one its id.
func (s *Service) add(made record, choose func(made *record, running []record) *record) (result record, existed bool, err error) {
	if len(made.Maker.Only) > maxInherited {
		return result, false, tools.Errorf(tools.TooLarge, "too many agents have made each other in a line").WithHint("do the work yourself")
	}
	made.Maker, made.Created = durable(made.Maker), now()
	err = s.options.Store.Update(func(tx *bolt.Tx) error {
		all, err := everyRecord(tx)
		if err != nil {
			return err
		}
		ofOrigin := slices.DeleteFunc(all, func(r record) bool { return !r.running() || !sameOrigin(r, made) })
		own := slices.DeleteFunc(slices.Clone(ofOrigin), func(r record) bool { return party(r.Maker) != party(made.Maker) })
		result, existed = made, false
		if found := choose(&result, own); found != nil {
			result, existed = *found, true
			return nil
		}
		if len(ofOrigin) >= maxRunning {
			return tools.Errorf(tools.TooLarge, "%d agents are running, which is the limit for one origin", maxRunning).
				WithHint("use one from agent_list, or stop one with agent_kill")
		}
		return result.put(tx)
	})
	return result, existed, err
}

func sameID(made *record, running []record) *record {
	if i := slices.IndexFunc(running, func(r record) bool { return r.key() == made.key() }); i >= 0 {
		return &running[i]
	}
	return nil
}

func sameOrigin(a, b record) bool { return party(a.Maker).Origin == party(b.Maker).Origin }

func (r *record) put(tx *bolt.Tx) (err error) {
	if r.Serial, err = store.NextID(tx, bucket); err != nil {
		return err
	}
	return store.Put(tx, bucket, []byte(r.key()), r)
}

// reread returns the agent as it is stored now, if it is still the one that r was.
func (r record) reread(tx *bolt.Tx) (record, error) {
	stored, _, err := store.Get[record](tx, bucket, []byte(r.key()))
	if err == nil && (stored.Serial != r.Serial || !stored.running()) {
		err = wasKilled(tools.NotFound, r.ID)
	}
	return stored, err
}

// bury marks an agent as killed, and drops the oldest of its origin's killed ones.
func (r record) bury(tx *bolt.Tx) error {
	r.Killed, r.Conversations = now(), nil
	if err := r.put(tx); err != nil {
		return err
	}
	all, err := everyRecord(tx)
	killed := slices.DeleteFunc(all, func(other record) bool { return other.running() || !sameOrigin(other, r) })
	for _, old := range killed[:max(0, len(killed)-maxKilled)] {
		err = cmp.Or(err, store.Delete(tx, bucket, []byte(old.key())))
	}
	return err
}

func wasKilled(code tools.Code, id string) *tools.Error {
	return tools.Errorf(code, "the agent %s was killed", id).WithHint("agent_spawn or hand_activate makes a new one")
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

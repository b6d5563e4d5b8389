package agents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// handPrefix and a hand's id make the id and name of its agent, so there is only one.
	handPrefix    = "hand:"
	maxHandConfig = 2 << 10
)

type listedHand struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Status      string   `json:"status"`
	Instance    *string  `json:"instance_id"`
	Agent       *string  `json:"agent_id"`
	Missing     []string `json:"missing_tools,omitempty"`
}

type brokenHand struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

type handListing struct {
	Hands  []listedHand `json:"hands"`
	Broken []brokenHand `json:"broken,omitempty"`
	Note   string       `json:"note,omitempty"`
}

func (s *Service) listHands(ctx context.Context, _ struct{}) (result handListing, _ error) {
	instances, err := s.instances(tools.Caller(ctx))
	all := s.options.Registry.Summaries()
	result.Hands = []listedHand{}
	for _, t := range s.templates() {
		if f := t.fault; f != nil {
			result.Broken = append(result.Broken, brokenHand{f.File, f.Line, f.Cause, f.Fix})
			continue
		}
		hand := listedHand{ID: t.id, Name: t.Name, Description: t.Description, Status: "available", Missing: toolset(t.Tools).missing(all)}
		if r, ok := instances[t.id]; ok && r.running() {
			hand.Status, hand.Instance, hand.Agent = "active", &r.ID, &r.ID
		}
		if hand.Missing != nil {
			result.Note = "a hand works without its missing_tools, which this edgeclaw lacks or has switched off"
		}
		result.Hands = append(result.Hands, hand)
	}
	return result, err
}

// instances are the caller's own agents that came from hands, by the hand's id.
func (s *Service) instances(who tools.Principal) (map[string]record, error) {
	known, err := s.known(who)
	byHand := map[string]record{}
	for _, r := range known {
		if r.Hand != "" && party(r.Maker) == party(who) {
			byHand[r.Hand] = r
		}
	}
	return byHand, err
}

// handID takes an instance's id too.
func handID(given string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(given)), handPrefix)
}

func (s *Service) template(id string) (template, error) {
	var ids []string
	for _, t := range s.templates() {
		switch {
		case t.id == id && t.fault != nil:
			return t, tools.Errorf(tools.Unavailable, "%v", t.fault).WithHint("%s", t.fault.Fix)
		case t.id == id:
			return t, nil
		case t.fault == nil:
			ids = append(ids, t.id)
		}
	}
	return template{}, tools.Errorf(tools.NotFound, "there is no hand %s", names.Quote(id)).WithHint("%s", names.Suggest(id, ids))
}

type instance struct {
	Instance    string          `json:"instance_id,omitempty"`
	Hand        string          `json:"hand_id"`
	Agent       string          `json:"agent_id,omitempty"`
	Status      string          `json:"status"`
	Created     time.Time       `json:"created_at,omitzero"`
	Deactivated *time.Time      `json:"deactivated_at"`
	Config      json.RawMessage `json:"config"`
	Note        string          `json:"note,omitempty"`
}

func (s *Service) instance(r record) instance {
	result := instance{Instance: r.ID, Hand: r.Hand, Agent: r.ID, Status: "inactive", Created: r.Created, Deactivated: &r.Killed, Config: r.HandConfig}
	if r.running() {
		result.Status, result.Deactivated, result.Note = "active", nil, missingNote(r.Tools.missing(s.options.Registry.Summaries()))
	}
	return result
}

type activateArgs struct {
	Hand   string         `json:"hand_id" alias:"hand,id" max:"256"`
	Config map[string]any `json:"config,omitempty" jsonschema:"settings for it to follow"`
}

func (s *Service) activate(ctx context.Context, args activateArgs) (instance, error) {
	t, err := s.template(handID(args.Hand))
	if err != nil {
		return instance{}, err
	}
	made := record{
		ID: handPrefix + t.id, profile: profile{Name: handPrefix + t.id, Instructions: t.Instructions, Model: t.Model, Tools: t.Tools},
		Maker: tools.Caller(ctx), Hand: t.id,
	}
	if len(args.Config) > 0 {
		made.HandConfig, err = jsontext.Encode(args.Config)
	}
	if size := len(made.HandConfig); err != nil || size > maxHandConfig {
		return instance{}, cmp.Or[error](err, tools.Errorf(tools.TooLarge, "config is %d bytes, and the limit is %d", size, maxHandConfig).
			WithHint("say the rest with agent_send"))
	}
	r, existed, err := s.add(made, sameID)
	result := s.instance(r)
	differs := r.Instructions != t.Instructions || r.Model != t.Model || !slices.Equal(r.Tools, t.Tools) ||
		made.HandConfig != nil && !bytes.Equal(r.HandConfig, made.HandConfig)
	if existed && differs {
		result.Note = joinNotes("it was active already, and keeps its earlier template and config; to change them, use hand_deactivate first", result.Note)
	}
	return result, err
}

type statusArgs struct {
	Hand string `json:"hand_id" alias:"hand,id" max:"256"`
}

func (s *Service) handStatus(ctx context.Context, args statusArgs) (instance, error) {
	id := handID(args.Hand)
	instances, err := s.instances(tools.Caller(ctx))
	if r, ok := instances[id]; ok || err != nil {
		return s.instance(r), err
	}
	_, err = s.template(id)
	return instance{Hand: id, Status: "inactive"}, err
}

type deactivateArgs struct {
	Instance string `json:"instance_id" alias:"hand_id,agent_id,id" max:"256"`
}

func (s *Service) deactivate(ctx context.Context, args deactivateArgs) (killed, error) {
	instances, err := s.instances(tools.Caller(ctx))
	if err != nil {
		return killed{}, err
	}
	r, ok := instances[handID(args.Instance)]
	if !ok {
		return killed{}, tools.Errorf(tools.NotFound, "no hand of yours is active as %s", names.Quote(args.Instance)).
			WithHint("hand_list shows which are")
	}
	return s.kill(ctx, killArgs{r.ID})
}

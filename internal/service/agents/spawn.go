package agents

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

type spawnArgs struct {
	Name         string   `json:"name,omitempty"`
	Instructions string   `json:"system_prompt,omitempty" alias:"instructions"`
	Tools        []string `json:"tools,omitempty" jsonschema:"names or globs; default all"`
	Model        string   `json:"model,omitempty" max:"256" jsonschema:"default the main one"`
	ID           string   `json:"agent_id,omitempty" alias:"id"`
	TOML         string   `json:"manifest_toml,omitempty"`
	Runefile     string   `json:"manifest,omitempty" jsonschema:"a YAML Runefile"`
}

type spawned struct {
	shown
	// Ignored are the keys of a manifest that have no effect here.
	Ignored []string `json:"ignored,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// refuseEmptyManifest keeps a file that failed to load from making an agent with every tool.
func refuseEmptyManifest(args map[string]any) error {
	if len(args) == 1 && (args["manifest"] == "" || args["manifest_toml"] == "") {
		return tools.Errorf(tools.InvalidArgs, "the manifest is empty").WithHint("give its text, or a name and a system_prompt")
	}
	return nil
}

// screenSpawn keeps a manifest that holds a secret out of the audit log.
func (s *Service) screenSpawn(_ tools.Principal, args spawnArgs) error {
	_, _, err := s.describe(args)
	return err
}

// describe lets a manifest fill the gaps in the arguments.
func (s *Service) describe(args spawnArgs) (m manifest, notes []string, err error) {
	switch {
	case args.TOML != "" && args.Runefile != "":
		err = tools.Errorf(tools.InvalidArgs, "there is both a manifest and a manifest_toml").WithHint("give one of them")
	case args.TOML != "":
		m, err = parseTOML(args.TOML)
	case args.Runefile != "":
		m, err = parseRunefile(args.Runefile)
	}
	if err != nil {
		return m, nil, err
	}
	settings := s.current()
	if args.Model != "" {
		m.Model = args.Model
		if _, err := settings.model(m.Model); err != nil {
			return m, nil, err
		}
	} else if _, err := settings.model(m.Model); err != nil && m.Model != "" {
		// A manifest written for another host nearly always names a model that this one lacks.
		m.Model, notes = "", append(notes, err.Error()+", so it uses the main one")
	}
	if m.MaxRounds > settings.MaxRounds {
		m.MaxRounds, notes = settings.MaxRounds, append(notes, fmt.Sprintf("it gets %d rounds, the config's max_rounds", settings.MaxRounds))
	}
	m.Name = cmp.Or(strings.TrimSpace(args.Name), m.Name, args.ID)
	m.Instructions = cmp.Or(strings.TrimSpace(args.Instructions), m.Instructions)
	if args.Tools != nil {
		m.Tools = args.Tools
	} else if m.Tools == nil {
		m.Tools = toolset{"*"}
	}
	return m, notes, cmp.Or(checkID(args.ID), m.check())
}

func checkID(id string) error {
	if err := names.CheckID(id); id != "" && err != nil {
		return tools.Errorf(tools.InvalidArgs, "agent_id: %v", err).WithHint("leave it out, and one is made from the name")
	}
	return checkNotAHand(id)
}

func checkNotAHand(name string) error {
	if strings.HasPrefix(strings.ToLower(name), handPrefix) {
		return tools.Errorf(tools.InvalidArgs, "%s begins with %q, which is kept for hands", names.Quote(name), handPrefix).
			WithHint("choose another, or use hand_activate")
	}
	return nil
}

func (p profile) check() error {
	switch {
	case len(p.Name) > maxName || strings.ContainsFunc(p.Name, unicode.IsControl):
		return tools.Errorf(tools.InvalidArgs, "%s cannot be an agent's name", names.Quote(p.Name)).
			WithHint("use one line of at most %d bytes", maxName)
	case len(p.Instructions) > maxInstructions:
		return tools.Errorf(tools.TooLarge, "the instructions are %d bytes, and the limit is %d", len(p.Instructions), maxInstructions).
			WithHint("put the details in a workspace file, and tell the agent to read it")
	}
	return cmp.Or(checkNotAHand(p.Name), CheckTools(p.Tools))
}

func (s *Service) spawn(ctx context.Context, args spawnArgs) (spawned, error) {
	who := tools.Caller(ctx)
	m, notes, err := s.describe(args)
	if err != nil {
		return spawned{}, err
	}
	choose := sameID
	if args.ID == "" {
		choose = idFromName
	}
	r, existed, err := s.add(record{ID: args.ID, profile: m.profile, Maker: who}, choose)
	if existed {
		return spawned{shown: r.show(who), Note: "it was running already, and is unchanged; to change it, use agent_kill first"}, err
	}
	notes = append(notes, missingNote(r.Tools.missing(s.options.Registry.Summaries())))
	return spawned{r.show(who), m.ignored, joinNotes(notes...)}, err
}

// idFromName makes an id that a small model can copy. A repeated call finds the agent
// that the first one made.
func idFromName(made *record, running []record) *record {
	words := strings.FieldsFunc(strings.ToLower(made.Name), func(r rune) bool { return names.CheckDevice(string(r)) != nil })
	stem := cmp.Or(strings.Join(words, "-"), "agent")
	stem = stem[:min(len(stem), maxName-len("-99"))]
	made.ID, made.Name = stem, cmp.Or(made.Name, stem)
	for n := 2; ; n++ {
		taken := sameID(made, running)
		if taken == nil || reflect.DeepEqual(taken.profile, made.profile) && taken.Maker.Only == made.Maker.Only {
			return taken
		}
		made.ID = fmt.Sprint(stem, "-", n)
	}
}

func joinNotes(notes ...string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

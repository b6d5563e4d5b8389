package peripherals

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxCommands, maxActions = 32, 32

// commandTool's prefix is no other tool's. A command's name starts with a letter
// and has no "__", so no two commands get the same name either.
func commandTool(board, command string) string { return "command_" + board + "__" + command }

func (m *member) checkCommands() error {
	commands := m.settings.Commands
	if _, sends := m.Peripheral.(Sender); len(commands) > 0 && !sends {
		return settingFault("take it out", "commands needs a console, and %s has none", m.Name())
	}
	if len(commands) > maxCommands {
		return settingFault("take some out", "commands has %d entries, and the limit is %d", len(commands), maxCommands)
	}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		if names.CheckDevice(name) != nil || strings.ContainsAny(name[:1], "_-0123456789") || strings.Contains(name, "__") {
			return settingFault(`start with a letter, and go on with letters, digits, "-" and single "_"`, "commands cannot have the name %s", names.Quote(name))
		}
		if tool := commandTool(m.Name(), name); len(tool) > names.MaxLength {
			return settingFault("shorten its name, or the board's", "commands: the tool's name, %s, has over %d characters", tool, names.MaxLength)
		}
		if err := checkActions(name, commands[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkActions(command string, actions map[string]string) error {
	const example = `write each action with its text, as in vent = { on = "V1\n", off = "V0\n" }`
	if len(actions) == 0 || len(actions) > maxActions {
		return settingFault(example, "commands: %s must have 1 to %d actions", command, maxActions)
	}
	seen := map[string]bool{}
	for _, action := range slices.Sorted(maps.Keys(actions)) {
		switch text := actions[action]; {
		case names.CheckDevice(action) != nil || seen[strings.ToLower(action)]:
			return settingFault("use letters, digits, _ and -, in names that differ by more than case", "commands: %s cannot have the action %s", command, names.Quote(action))
		case text == "" || len(text) > maxSend:
			return settingFault(example, "commands: %s.%s must send 1 to %d bytes", command, action, maxSend)
		case strings.HasSuffix(text, `\n`) || strings.HasSuffix(text, `\r`):
			return settingFault(`put it in double quotes, where \n is a line end`, "commands: %s.%s ends in a backslash and a letter", command, action)
		}
		seen[strings.ToLower(action)] = true
	}
	return nil
}

type commandArgs struct {
	Action string `json:"action"`
}

type commandResult struct {
	*serialSent
	Command string `json:"command"`
	Action  string `json:"action"`
}

func (s *Set) commandTools() (list []*tools.Tool) {
	for _, m := range s.snapshot() {
		for _, name := range slices.Sorted(maps.Keys(m.settings.Commands)) {
			actions := m.settings.Commands[name]
			tool := tools.New(tools.Spec[commandArgs]{
				Name: commandTool(m.Name(), name), Description: fmt.Sprintf("Send %s its %s command.", m.Name(), name),
				Risk: []tools.Class{tools.Actuate}, Timeout: queuedTimeout,
				Choices: map[string][]string{"action": slices.Sorted(maps.Keys(actions))},
			}, func(ctx context.Context, args commandArgs) (commandResult, error) {
				sent, err := s.send(ctx, m, []byte(actions[args.Action]), nil)
				if err == nil {
					m.noteAction(name, args.Action)
				}
				return commandResult{sent, name, args.Action}, err
			})
			list = append(list, tool)
		}
	}
	return list
}

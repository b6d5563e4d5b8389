package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

const (
	thinkStart, thinkEnd = "<think>", "</think>"
	fence                = "```"
	// maxStarts bounds at how many brackets a plan is looked for.
	maxStarts = 32
)

// callMarks are what the common chat templates put before a call.
func callMarks() []string {
	return []string{"<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<function="}
}

// parsePlan reads a plan as models write it: after a <think> block, in a code fence or
// among prose, with tool_commands or tool_command for execution_commands, or as a bare
// call. Text that holds no plan is the answer. It fails on a plan whose JSON is broken.
func parsePlan(text string) (Plan, error) {
	text = withoutThinking(text)
	if plan, ok := parseWrittenCalls(text); ok {
		return plan.normalised(), nil
	}
	rest := text
	for range maxStarts {
		start := strings.IndexByte(rest, '{')
		if start < 0 {
			break
		}
		value, after, err := firstValue(rest[start:])
		if plan, ok := planOf(value); ok {
			return plan.normalised(), nil
		}
		if rest = rest[start+1:]; err == nil {
			rest = after
		} else if mentionsPlan(rest) && strings.ContainsAny(opening(strings.TrimSpace(rest), 1), `"'`) {
			// What is whole inside a broken plan is only a part of what was meant.
			return Plan{}, fmt.Errorf("the plan is not valid JSON: %w", err)
		}
	}
	if strings.HasPrefix(unfenced(text), "{") && (mentionsPlan(text) || !json.Valid([]byte(unfenced(text)))) {
		return Plan{}, errors.New("the plan is not a JSON object with next_action")
	}
	if fields := parseObject([]byte(unfenced(text))); len(fields) == 1 && fields.get("response", "answer") != nil {
		text = fields.text("response", "answer")
	}
	return Plan{Response: text, final: true}.normalised(), nil
}

func mentionsPlan(text string) bool {
	return slices.ContainsFunc([]string{"next_action", "execution_commands", "tool_command", "tool_name"}, func(key string) bool {
		return strings.Contains(text, key)
	})
}

func firstValue(text string) (value json.RawMessage, rest string, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&value); err != nil {
		return nil, text, err
	}
	return value, text[decoder.InputOffset():], nil
}

func planOf(value json.RawMessage) (plan Plan, ok bool) {
	fields := parseObject(value)
	commands := fields.get("execution_commands", "tool_commands", "tool_command")
	if commands == nil && fields.get("next_action", "use_tool") == nil {
		return Plan{}, false
	}
	plan.Response = withoutThinking(fields.text("response", "answer"))
	action := strings.ToLower(strings.TrimSpace(fields.text("next_action")))
	if action == string(Respond) || strings.EqualFold(fields.text("use_tool"), "false") {
		return plan, true
	}
	for _, key := range []string{"execution_commands", "tool_commands", "tool_command"} {
		for _, item := range itemsOf([]byte(fields.text(key))) {
			if command := commandOf(parseObject(item)); command.Tool != "" {
				plan.Commands = append(plan.Commands, command)
			}
		}
		if len(plan.Commands) > 0 {
			break
		}
	}
	return plan, true
}

// itemsOf takes one value for a list of one.
func itemsOf(value json.RawMessage) (items []json.RawMessage) {
	if json.Unmarshal(value, &items) != nil {
		return []json.RawMessage{value}
	}
	return items
}

func commandOf(fields object) Command {
	if function := parseObject(fields.get("function")); function != nil {
		fields = function
	}
	return Command{
		Purpose: strings.TrimSpace(fields.text("purpose")), Todo: fields.text("todo_suggestion", "next"),
		Tool: strings.TrimSpace(fields.text("tool_name", "name", "tool")),
		Args: fields.get("tool_kwargs", "kwargs", "arguments", "parameters", "args"),
	}
}

// parseWrittenCalls finds calls that a model wrote into its text. They must be marked
// as calls or be all of the text, so that an answer can quote one without running it.
func parseWrittenCalls(text string) (plan Plan, ok bool) {
	whole := unfenced(text)
	if json.Valid([]byte(whole)) {
		if plan, ok = planOf([]byte(whole)); ok {
			return plan, true
		}
	}
	if commands, rest := leadingCalls(whole, false); len(commands) > 0 && strings.TrimSpace(rest) == "" {
		return Plan{Commands: commands}, true
	}
	at, mark := firstOf(text, callMarks())
	if at < 0 || strings.Count(text[:at], "`")%2 == 1 || strings.HasPrefix(whole, "{") {
		return Plan{}, false // none, or one that is quoted
	}
	plan.Response = strings.TrimSpace(text[:at])
	for ; at >= 0 && len(plan.Commands) <= maxCallsPerRound; at, mark = firstOf(text, callMarks()) {
		var commands []Command
		if text = text[at+len(mark):]; mark == "<function=" {
			name, args, _ := strings.Cut(text, ">")
			args, text, _ = strings.Cut(args, "</function>")
			commands = []Command{{Tool: strings.TrimSpace(name), Args: functionArgs(args)}}
		} else if commands, text = leadingCalls(text, true); commands == nil && strings.HasPrefix(strings.TrimSpace(text), "{") {
			commands = []Command{{}} // it goes back to the model as a call that names no tool
		}
		plan.Commands = append(plan.Commands, commands...)
	}
	return plan, len(plan.Commands) > 0
}

// functionArgs reads JSON, or Qwen's <parameter=name>value</parameter>.
func functionArgs(text string) json.RawMessage {
	parameters := strings.Split(text, "<parameter=")[1:]
	if len(parameters) == 0 {
		return json.RawMessage(text)
	}
	var args object
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, ">")
		value, _, _ = strings.Cut(value, "</parameter>")
		args = args.with(name, strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")) // the gate converts types
	}
	return jsontext.Of(args)
}

// leadingCalls reads the calls with which text starts. One that is not marked needs
// its arguments, since much other JSON has a name.
func leadingCalls(text string, marked bool) (commands []Command, rest string) {
	for {
		value, after, err := firstValue(strings.TrimLeft(text, ";, \t\r\n"))
		if err != nil {
			return commands, text
		}
		for _, item := range itemsOf(value) {
			fields := parseObject(item)
			command := commandOf(fields)
			if command.Tool == "" || !marked && command.Args == nil && fields.get("tool_name") == nil {
				return commands, text
			}
			commands = append(commands, command)
		}
		text = after
	}
}

// firstOf finds the earliest of the marks, or returns -1.
func firstOf(text string, marks []string) (at int, mark string) {
	at = -1
	for _, each := range marks {
		if i := strings.Index(text, each); i >= 0 && (at < 0 || i < at) {
			at, mark = i, each
		}
	}
	return at, mark
}

// unfenced opens a code fence that holds all of text.
func unfenced(text string) string {
	inner, fenced := strings.CutPrefix(text, fence)
	if !fenced {
		return text
	}
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimLeft(inner, "jsonJSON"), fence))
}

// withoutThinking drops each <think> block that starts a line, closed or not. Within
// a line the tag is part of the answer.
func withoutThinking(text string) string {
	text = strings.TrimPrefix(text, "\ufeff")
	// Some chat templates write the opening tag themselves.
	if thought, answer, found := strings.Cut(text, "\n"+thinkEnd); found && !strings.Contains(thought, thinkStart) {
		text = answer
	}
	var kept strings.Builder
	for {
		if text = strings.TrimSpace(text); strings.HasPrefix(text, thinkStart) {
			_, text, _ = strings.Cut(text, thinkEnd)
			continue
		}
		before, after, found := strings.Cut(text, "\n"+thinkStart)
		if kept.WriteString(before); !found {
			return strings.TrimSpace(kept.String())
		}
		kept.WriteString("\n")
		text = thinkStart + after
	}
}

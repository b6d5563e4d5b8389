package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// planFormat has no example of an answer, which a tiny model would copy in place of any call.
	planFormat = `Reply with one JSON object. To call tools:
{"next_action":"execute","execution_commands":[{"purpose":"why","tool_name":"NAME","tool_kwargs":{},"todo_suggestion":"what next"}]}
You then get their action_results. Once they tell you the answer, set next_action to "response", give no commands, and answer in response, in plain words.
Tools (? is optional):`
	// lookFirst follows each prompt, or a small model answers a question from its imagination.
	lookFirst = "\n(If a tool can help, start with {\"next_action\":\"execute\".)"

	// maxPlanSchema is the most, in bytes, to spend on holding each tool to its arguments,
	// and maxMendingSchema the most once the model has got some wrong.
	maxPlanSchema, maxMendingSchema = 2000, 16 << 10
)

// JSONPlanner has the model write its [Plan] as JSON, for a model or server with no
// tool calls. It sends a schema that allows only the tools on offer.
type JSONPlanner struct{}

// Plan makes one request, and a second if the first brings broken JSON.
func (JSONPlanner) Plan(ctx context.Context, round Round) (Plan, error) {
	request := round.Request
	if len(request.Tools) == 0 {
		return askForAnswer(ctx, round)
	}
	lines := []string{request.System, planFormat}
	for _, tool := range request.Tools {
		lines = append(lines, signature(tool))
	}
	room := maxPlanSchema
	if slices.ContainsFunc(round.DonePlans, func(r Record) bool { return r.Error != nil && r.Error.Code == tools.InvalidArgs }) {
		room = maxMendingSchema
	}
	request.System, request.Schema = strings.Join(lines, "\n"), planSchema(request.Tools, room)
	request.Messages, request.Tools = asText(request.Messages, true), nil
	for range 2 {
		request.OnText = streamOf(round.Request.OnText, responseSoFar)
		response, err := round.Model.Complete(ctx, request)
		if err != nil {
			return Plan{}, err
		}
		plan, err := parsePlan(response.Text)
		switch {
		case err == nil:
			return unlessCut(plan, response.Truncated)
		case response.Truncated:
			return unlessCut(Plan{Response: responseSoFar(response.Text)}, true)
		}
		request.Messages = append(slices.Clip(request.Messages),
			Message{Role: RoleAssistant, Text: opening(withoutThinking(response.Text), maxResult)},
			Message{Role: RoleUser, Text: fmt.Sprintf("Nothing was run: %v. Reply again, with one JSON object.", err)})
	}
	return Plan{}, tools.Errorf(tools.Failed, "the model twice wrote a plan that is not valid JSON").
		WithHint("use a server that holds a model to a JSON schema, or a larger model")
}

// askForAnswer asks for prose, with no tools on offer.
func askForAnswer(ctx context.Context, round Round) (Plan, error) {
	round.Request.Messages, round.Request.Tools = asText(round.Request.Messages, false), nil
	plan, err := planNatively(ctx, round, false)
	return Plan{NextAction: Respond, Response: plan.Response, final: true}, err
}

// asText turns calls into plans and their results into action_results. With
// answersAsPlans, the model sees no reply of its own in any other form.
func asText(messages []Message, answersAsPlans bool) (text []Message) {
	index := 0
	for i, message := range messages {
		switch {
		case message.Role == RoleUser:
			if answersAsPlans {
				message.Text += lookFirst
			}
			text, index = append(text, message), 0
		case message.Role == RoleTool: // with its call
		case len(message.Calls) == 0 && !answersAsPlans:
			text = append(text, message)
		default:
			plan := Plan{Response: message.Text}
			for _, call := range message.Calls {
				plan.Commands = append(plan.Commands, Command{Purpose: call.Purpose, Tool: call.Tool, Args: json.RawMessage(call.Args), Todo: call.Todo})
			}
			plan = plan.normalised()
			written := object{}.with("next_action", plan.NextAction).with("execution_commands", plan.Commands)
			if plan.NextAction == Respond {
				written = written.with("response", plan.Response)
			}
			text = append(text, Message{Role: RoleAssistant, Text: string(jsontext.Of(written))})
			if index++; len(message.Calls) > 0 {
				results := object{}.with("action_results", actionResults(message.Calls, messages[i+1:])).with("round_index", index)
				text = append(text, Message{Role: RoleUser, Text: string(jsontext.Of(results))})
			}
		}
	}
	return text
}

// actionResults has each result under its call's purpose, numbered where that repeats.
func actionResults(calls []Call, results []Message) (byPurpose object) {
	for i, call := range calls[:min(len(calls), len(results))] {
		purpose := cmp.Or(call.Purpose, defaultPurpose(call.Tool))
		key := purpose
		for n := 2; byPurpose.get(key) != nil; n++ {
			key = fmt.Sprintf("%s (%d)", purpose, n)
		}
		var result any = results[i].Text
		if json.Valid([]byte(results[i].Text)) {
			result = json.RawMessage(results[i].Text)
		}
		byPurpose = byPurpose.with(key, result)
	}
	return byPurpose
}

// planSchema allows commands or an answer. Left free, a small model says "response",
// lists its commands and invents their results.
func planSchema(offered []tools.Info, room int) json.RawMessage {
	// With no bound, a tiny model can ramble in a note until its context is full.
	note := json.RawMessage(`{"type":"string","maxLength":80}`)
	command := func(names []string, args json.RawMessage) object {
		properties := object{}.with("purpose", note).with("tool_name", object{}.with("enum", names)).with("tool_kwargs", args).with("todo_suggestion", note)
		return objectSchema(properties, []string{"purpose", "tool_name", "tool_kwargs"})
	}
	var names []string
	var each []object
	for _, tool := range offered {
		names = append(names, tool.Name)
		each = append(each, command([]string{tool.Name}, slim(tool.Parameters, nil, false)))
	}
	item := jsontext.Of(object{}.with("anyOf", each))
	if len(item) > room {
		item = jsontext.Of(command(names, json.RawMessage(`{"type":"object"}`)))
	}
	shape := func(commands object, action NextAction) object {
		return object{}.with("next_action", object{}.with("enum", []NextAction{action})).with("execution_commands", commands)
	}
	list := object{}.with("type", "array").with("items", item)
	executing := shape(list.with("minItems", 1).with("maxItems", maxCallsPerRound/2), Execute)
	answering := shape(object{}.with("enum", [][]string{{}}), Respond).with("response", object{}.with("type", "string"))
	return jsontext.Of(object{}.with("anyOf", []object{
		objectSchema(executing, []string{"execution_commands", "next_action"}),
		objectSchema(answering, []string{"execution_commands", "next_action", "response"}),
	}))
}

func objectSchema(properties object, required []string) object {
	return object{}.with("type", "object").with("properties", properties).with("required", required)
}

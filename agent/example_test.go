package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/edgeclaw/edgeclaw/agent"
	"github.com/edgeclaw/edgeclaw/tools"
)

// parrot stands in for a real model: it makes one call and repeats the result.
type parrot struct{}

func (parrot) Complete(_ context.Context, request agent.Request) (agent.Response, error) {
	if last := request.Messages[len(request.Messages)-1]; last.Role == agent.RoleTool {
		return agent.Response{Text: last.Text}, nil
	}
	return agent.Response{Calls: []agent.Call{{Tool: "soil"}}}, nil
}

func soilTool() *tools.Tool {
	return tools.New(
		tools.Spec[struct{}]{Name: "soil", Description: "Read the soil's moisture.", Risk: []tools.Class{tools.Read}},
		func(context.Context, struct{}) (map[string]int, error) { return map[string]int{"percent": 41}, nil },
	)
}

func Example() {
	registry := tools.NewRegistry(tools.Options{})
	gardener := agent.New(agent.Options{Model: parrot{}, Registry: registry})
	if err := registry.Add(append(gardener.Tools(), soilTool())...); err != nil {
		log.Fatal(err)
	}

	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Prompt: "Is the soil dry?"})
	fmt.Println(string(reply.Result))
	// Output:
	// {"text":"{\"percent\":41}","tool_logs":[{"purpose":"Use soil","tool_name":"soil","kwargs":{},"success":true,"result":{"percent":41}}],"rounds":2,"usage":{"input_tokens":0,"output_tokens":0}}
}

// rules is a planner that needs no model: it reads the soil, and then reports.
type rules struct{}

func (rules) Plan(_ context.Context, round agent.Round) (agent.Plan, error) {
	if round.Index == 0 {
		return agent.Plan{NextAction: agent.Execute, Commands: []agent.Command{{Purpose: "see if it is dry", Tool: "soil"}}}, nil
	}
	return agent.Plan{NextAction: agent.Respond, Response: "The sensor says " + string(round.LastRoundRecords[0].Result)}, nil
}

// announcer is an executor that says what it does, and does one thing at a time.
type announcer struct{}

func (announcer) Execute(ctx context.Context, commands []agent.Command, gate *agent.Gate) (records []agent.Record) {
	for _, command := range commands {
		fmt.Printf("Calling %s to %s.\n", command.Tool, command.Purpose)
		records = append(records, gate.Call(ctx, command))
	}
	return records
}

func Example_plannerAndExecutor() {
	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(soilTool()); err != nil {
		log.Fatal(err)
	}
	gardener := agent.New(agent.Options{Registry: registry, Planner: rules{}, Executor: announcer{}})

	outcome, err := gardener.Ask(context.Background(), agent.Task{Who: tools.Principal{Origin: tools.CLI}, Prompt: "Is the soil dry?"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Text)
	// Output:
	// Calling soil to see if it is dry.
	// The sensor says {"percent":41}
}

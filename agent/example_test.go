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

func Example() {
	soil := tools.New(
		tools.Spec[struct{}]{Name: "soil", Description: "Read the soil's moisture.", Risk: []tools.Class{tools.Read}},
		func(context.Context, struct{}) (map[string]int, error) { return map[string]int{"percent": 41}, nil },
	)
	registry := tools.NewRegistry(tools.Options{})
	prompt := agent.New(agent.Options{Model: parrot{}, Registry: registry}).Tool()
	if err := registry.Add(soil, prompt); err != nil {
		log.Fatal(err)
	}

	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Prompt: "Is the soil dry?"})
	fmt.Println(string(reply.Result))
	// Output:
	// {"text":"{\"percent\":41}","tool_logs":[{"purpose":"Use soil","tool_name":"soil","kwargs":{},"success":true,"result":{"percent":41}}],"rounds":2,"usage":{"input_tokens":0,"output_tokens":0}}
}

package tools_test

import (
	"context"
	"fmt"
	"log"

	"github.com/edgeclaw/edgeclaw/tools"
)

func Example() {
	type args struct {
		Seconds int `json:"seconds" min:"1" max:"600" jsonschema:"how long to water for"`
	}
	type result struct {
		Litres float64 `json:"litres"`
	}
	water := tools.New(tools.Spec[args]{
		Name:        "water",
		Description: "Run the pump.",
		Risk:        []tools.Class{tools.Actuate},
	}, func(_ context.Context, a args) (result, error) {
		return result{Litres: float64(a.Seconds) / 4}, nil
	})

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(water); err != nil {
		log.Fatal(err)
	}
	call := func(origin tools.Origin, args string) {
		reply := registry.Call(context.Background(), tools.Principal{Origin: origin}, tools.Request{Tool: "water", Args: []byte(args)})
		if reply.OK {
			fmt.Println(string(reply.Result))
		} else {
			fmt.Printf("%s\n  %s\n", reply.Error.Message, reply.Error.Hint)
		}
	}
	call(tools.CLI, `{"seconds": "30"}`)
	call(tools.CLI, `{"secnods": 30}`)
	call(tools.MQTT, `{"seconds": 30}`)
	// Output:
	// {"litres":7.5}
	// water: unknown argument "secnods"
	//   did you mean "seconds"?
	// water needs "actuate", which is not allowed for mqtt
	//   under [policy.mqtt] in config.toml, set allow = ["actuate"] (or, for this tool alone, "water" in place of a class)
}

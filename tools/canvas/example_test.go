package canvas_test

import (
	"context"
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/canvas"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(workspace)

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(canvas.New(canvas.Options{Workspace: workspace})...); err != nil {
		panic(err)
	}
	for _, args := range []string{`{"html": "<h1>Soil: 41%</h1>"}`, `{"html": "<h1 onclick=water()>Soil</h1>"}`} {
		reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "canvas_present", Args: []byte(args)})
		fmt.Println(reply.OK, reply.Error)
	}
	// Output:
	// true <nil>
	// false the HTML is refused: line 1 has the event handler "onclick"
}

package shell_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/shell"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(workspace)

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(shell.New(shell.Options{Workspace: workspace})...); err != nil {
		panic(err)
	}
	reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{
		Tool: "shell", Args: []byte(`{"command": "echo 21.5 > soil.txt; ls", "timeout_seconds": 30}`),
	})
	var result struct{ Stdout string }
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		panic(reply.Error)
	}
	fmt.Print(result.Stdout)
	// Output: soil.txt
}

package files_test

import (
	"context"
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/files"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(workspace)

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(files.New(files.Options{Workspace: workspace})...); err != nil {
		panic(err)
	}
	for _, request := range []tools.Request{
		{Tool: "file_write", Args: []byte(`{"path": "notes/pump.txt", "content": "primed"}`)},
		{Tool: "glob_search", Args: []byte(`{"pattern": "**/*.txt"}`)},
		{Tool: "file_read", Args: []byte(`{"path": "notes/pump.txt"}`)},
		{Tool: "file_read", Args: []byte(`{"path": "../pump.txt"}`)},
	} {
		if reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, request); reply.OK {
			fmt.Println(string(reply.Result))
		} else {
			fmt.Println(reply.Error)
		}
	}
	// Output:
	// {"path":"notes/pump.txt","bytes":6}
	// {"paths":["notes/pump.txt"],"count":1}
	// {"path":"notes/pump.txt","content":"primed","total_lines":1}
	// "../pump.txt" leads out of the workspace
}

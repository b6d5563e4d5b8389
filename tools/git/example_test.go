package git_test

import (
	"context"
	"fmt"
	"os"

	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/git"
)

func Example() {
	workspace, err := os.MkdirTemp("", "workspace")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(workspace)

	registry := tools.NewRegistry(tools.Options{})
	if err := registry.Add(git.New(git.Options{Workspace: workspace, AuthorName: "Shed Pi"})...); err != nil {
		panic(err)
	}
	for _, args := range []string{`{"operation": "init"}`, `{"operation": "status"}`} {
		reply := registry.Call(context.Background(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "git_operations", Args: []byte(args)})
		fmt.Println(string(reply.Result))
	}
	// Output:
	// {"text":"made a repository at \".\", on the branch main"}
	// {"branch":"main","clean":true,"staged":[],"unstaged":[],"untracked":[]}
}

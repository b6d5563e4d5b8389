package git

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

type changed struct {
	Text string `json:"text"`
	// Status is how things stand afterwards.
	Status *status `json:"status,omitempty"`
}

// movesContent is true of the calls that would pass files through a filter.
func (a arguments) movesContent() bool {
	switch a.Operation {
	case "add", "checkout":
		return true
	case "commit":
		return len(a.Files) > 0
	}
	return a.Operation == "stash" && a.Action != "list" && a.Action != "drop"
}

func (r *repository) change(ctx context.Context, args arguments) (result changed, err error) {
	var done string
	switch args.Operation {
	case "add":
		done, err = "staged", r.add(ctx, args.paths())
	case "reset":
		done = "unstaged"
		_, err = r.text(ctx, "", append([]string{"reset", "--quiet", "--"}, args.paths()...)...)
	case "commit":
		result.Text, err = r.commit(ctx, args)
	case "checkout":
		done, err = "checked out "+args.Branch, r.checkout(ctx, args)
	case "stash":
		done = "restored the stash, and dropped it"
		result.Text, err = r.stash(ctx, args)
	}
	if err != nil {
		return changed{}, err
	}
	result.Text = cmp.Or(result.Text, done)
	// The change is made, so a failure to describe it must not look like its own.
	if after, err := r.status(ctx, nil); err == nil {
		result.Status = after
	}
	return result, nil
}

func (r *repository) add(ctx context.Context, paths []string) error {
	_, err := r.text(ctx, "", append([]string{"add", "--"}, paths...)...)
	return err
}

// commit stages the files that it is given, and commits all that is staged.
func (r *repository) commit(ctx context.Context, args arguments) (string, error) {
	if len(args.Files) > 0 {
		if err := r.add(ctx, args.paths()); err != nil {
			return "", err
		}
	}
	text, err := r.text(ctx, args.Message, "commit", "--file=-", "--cleanup=whitespace", "--untracked-files=no")
	if err != nil && (strings.Contains(text, "\nnothing to commit") || strings.Contains(text, "\nno changes added to commit")) {
		return "", tools.Errorf(tools.Failed, "nothing is staged, so there is nothing to commit").WithHint(`name what to commit in "files", or "." for all`)
	}
	return text, err
}

// checkout ends with "--", or git would take a file's name for a wish to discard its edits.
func (r *repository) checkout(ctx context.Context, args arguments) error {
	command := []string{"checkout", "--quiet", "--no-overwrite-ignore"}
	if args.Create {
		command = append(command, "-b")
	}
	_, err := r.text(ctx, "", append(command, args.Branch, "--")...)
	if err != nil && tools.AsError(err).Code == tools.NotFound {
		return tools.AsError(err).WithHint(`the branch operation lists the branches, and "create": true makes a new one`)
	}
	return err
}

func (r *repository) stash(ctx context.Context, args arguments) (string, error) {
	command := []string{"stash", args.Action, fmt.Sprintf("refs/stash@{%d}", args.Index)}
	switch args.Action {
	case "pop":
		command = append(command, "--quiet")
	case "push", "save":
		command = []string{"stash", "push"}
		if args.Message != "" {
			command = append(command, "--message="+args.Message)
		}
	}
	text, err := r.text(ctx, "", command...)
	if err != nil && (strings.Contains(err.Error(), "is not a valid reference") || strings.Contains(err.Error(), "' only has ")) {
		return "", tools.Errorf(tools.NotFound, "there is no stash %d", args.Index).WithHint(`"action": "list" shows the stashes`)
	}
	return text, err
}

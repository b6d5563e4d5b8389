package state

import (
	"context"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// copyTimeout has room for the largest file on a slow card.
const copyTimeout = 30 * time.Minute

type none struct{}

type fileArgs struct {
	Path  string `json:"path" min:"1" max:"4096" jsonschema:"the file to make, as an absolute path"`
	Force bool   `json:"force,omitempty" jsonschema:"replace it if it is there"`
}

// Compacted is the result of state_compact.
type Compacted struct {
	Before int64 `json:"bytes_before"`
	After  int64 `json:"bytes_after"`
}

// Tools returns state_status, and those that are for the host's CLI alone.
func (k *Keeper) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[none]{
			Name: "state_status", Description: "Show the stored state's size, snapshots and any trouble.",
			Risk: []tools.Class{tools.Read}, HideFromModel: true,
		}, k.status),
		tools.New(hostSpec[fileArgs](k, "state_backup", "Copy the whole state to a file.", tools.Write), k.toFile(k.Store.Backup)),
		tools.New(hostSpec[fileArgs](k, "state_export", "Write the whole state to a file as JSON.", tools.Write), k.toFile(k.Store.Export)),
		tools.New(hostSpec[none](k, "state_check", "Read the whole state, and look for damage.", tools.Read), func(context.Context, none) (store.Summary, error) {
			return k.Store.Check()
		}),
		tools.New(hostSpec[none](k, "state_compact", "Give the state's unused space back to the disk.", tools.Write), func(context.Context, none) (result Compacted, err error) {
			result.Before, result.After, err = k.Store.Compact()
			return result, err
		}),
		tools.New(hostSpec[none](k, "state_dismiss", "End the warnings about state that was lost.", tools.Write), func(context.Context, none) (none, error) {
			return none{}, k.Store.DismissLoss()
		}),
	}
}

// hostSpec declares a tool that no policy can open to others, since the state holds everyone's data.
func hostSpec[A any](k *Keeper, name, description string, risk tools.Class) tools.Spec[A] {
	return tools.Spec[A]{
		Name: name, Description: description, Risk: []tools.Class{risk}, Timeout: copyTimeout, HideFromModel: true,
		Needs: func(A) (tools.Needs, error) {
			// A full disk is when they are wanted most, and could not record a write.
			if recordable := k.Store.Admit() == nil; !recordable {
				return tools.Needs{All: []tools.Class{tools.Read}}, nil
			}
			return tools.Needs{All: []tools.Class{risk}}, nil
		},
		Screen: func(who tools.Principal, _ A) error {
			if who.Origin == tools.CLI && !who.Model && who.Also == "" {
				return nil
			}
			return tools.Errorf(tools.Denied, "%s is for the host's own command line, whatever the policy", name).
				WithHint("log in to the host, and see `edgeclaw state --help`")
		},
	}
}

func (k *Keeper) toFile(write func(context.Context, string, bool) (store.Summary, error)) func(context.Context, fileArgs) (store.Summary, error) {
	return func(ctx context.Context, args fileArgs) (store.Summary, error) {
		if !filepath.IsAbs(args.Path) {
			return store.Summary{}, tools.Errorf(tools.InvalidArgs, "%s is not an absolute path", args.Path).WithHint("the daemon has a working folder of its own")
		}
		path := filepath.Clean(args.Path)
		folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
		workspace, missing := filepath.EvalSymlinks(k.Workspace)
		if below, err := filepath.Rel(workspace, folder); missing == nil && err == nil && filepath.IsLocal(below) {
			return store.Summary{}, tools.Errorf(tools.InvalidArgs, "%s is in the workspace, where any caller and the model could read it", path).WithHint("choose another folder")
		}
		return write(ctx, path, args.Force)
	}
}

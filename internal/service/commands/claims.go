package commands

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/tools"
)

// claims decide which commands keep their order. One waits while an earlier one
// holds anything that it waits for.
type claims struct {
	waitsFor, holds []string
	// A slow command may take any time. It holds its first claim only for a head start.
	slow bool
}

// uses is what a call touches, as far as its arguments show.
type uses struct {
	tools.Action
	boards        []string
	file, session string
	staged        string
}

func (s *Service) usesOf(action tools.Action) uses {
	var args struct{ Board, Path, Session, Staged string }
	_ = json.Unmarshal(action.Args, &args) // one of another type is left empty
	u := uses{Action: action, boards: s.options.Boards(action.Tool, args.Board), session: args.Session, staged: args.Staged}
	if args.Path != "" {
		// The last part alone, since a file has many paths.
		u.file = strings.ToLower(path.Base(path.Clean(args.Path)))
	}
	return u
}

// StagedFiles has the hashes, as they were given, of the files that unanswered commands name.
func (s *Service) StagedFiles() (hashes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.live {
		if e.staged != "" {
			hashes = append(hashes, e.staged)
		}
	}
	return hashes
}

func (u uses) claims() (c claims) {
	const anyFile, storedState, buses = "files", "state", "buses"
	needs := func(class tools.Class) bool { return slices.Contains(u.Needs, class) }
	own := func(name string) { c.waitsFor, c.holds = append(c.waitsFor, name), append(c.holds, name) }
	runsOthers := strings.HasSuffix(u.Tool, "_run") // a workflow or a job

	switch {
	case !u.Changes():
	case len(u.boards) > 0 && !needs(tools.Write):
		for _, board := range u.boards {
			own("board " + board)
		}
		if u.file != "" { // several boards may be flashed from one file
			c.waitsFor, c.holds = append(c.waitsFor, "write "+u.file), append(c.holds, "read "+u.file)
		}
	case runsOthers || (needs(tools.Exec) || needs(tools.Model)) && !needs(tools.Write):
		c.slow = true
		own("tool " + u.Tool)
		c.waitsFor = append(c.waitsFor, anyFile, storedState)
		if u.session != "" {
			own("session " + u.session)
		}
	case u.file != "":
		own("write " + u.file)
		c.waitsFor, c.holds = append(c.waitsFor, "read "+u.file), append(c.holds, anyFile)
	case needs(tools.Actuate) && !needs(tools.Write):
		own(buses)
	default:
		own(storedState)
	}
	return c
}

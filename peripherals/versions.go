package peripherals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/history"
	"github.com/edgeclaw/edgeclaw/tools"
)

type historyArgs struct {
	boardArgument
	Limit int `json:"limit,omitempty" default:"20" min:"1" max:"100"`
}

type versionList struct {
	Board    string    `json:"board"`
	Versions []version `json:"versions"`
}

type version struct {
	history.Entry
	Current bool `json:"current,omitempty"`
	// Kept is whether hardware_rollback can bring it back.
	Kept bool `json:"kept"`
}

func (s *Set) historyTool() *tools.Tool {
	return tools.New(tools.Spec[historyArgs]{
		Name:        "hardware_flash_history",
		Description: "List what was flashed to a board, when and by whom, newest first.",
		Risk:        []tools.Class{tools.Read},
		Available:   availableIf[Programmable](s, memoryInReach),
	}, s.listVersions)
}

func (s *Set) listVersions(_ context.Context, args historyArgs) (*versionList, error) {
	m, err := s.find(args.Board)
	if err != nil {
		return nil, err
	}
	records, err := s.history.Records(m.Name())
	current, known := records.Current()
	list := &versionList{Board: m.Name(), Versions: []version{}}
	for _, record := range slices.Backward(records[max(0, len(records)-args.Limit):]) {
		list.Versions = append(list.Versions, version{record.Entry, known && record.Version == current.Version, record.Written != ""})
	}
	return list, err
}

type rollbackArgs struct {
	Version int    `json:"version,omitempty" min:"1" jsonschema:"from the history; by default the last good one before the current"`
	Image   string `json:"image,omitempty" max:"100" jsonschema:"the hash that it must have"`
	Undo    int    `json:"undo,omitempty" min:"1" jsonschema:"or the version to take back, if it is still the current one"`
	safeguards
}

func (s *Set) rollbackTool() *tools.Tool {
	return tools.New(tools.Spec[rollbackArgs]{
		Name:        "hardware_rollback",
		Description: "Put an earlier program back on a board.",
		Risk:        []tools.Class{tools.Flash},
		Needs:       rollbackArgs.needs,
		Pin:         s.pinRollback,
		Timeout:     flashTimeout,
		Available:   availableIf[Programmable](s, memoryInReach),
	}, func(ctx context.Context, args rollbackArgs) (*flashReport, error) {
		job, err := s.newJob(ctx, args.safeguards)
		if err != nil {
			return nil, err
		}
		return job.run(ctx, func(records history.Records) (boards.Image, error) {
			if args.Undo != 0 {
				return job.takeBack(records, args.Undo)
			}
			return job.rebuild(records, args)
		})
	})
}

func (args rollbackArgs) needs() (tools.Needs, error) {
	needs := tools.Needs{All: []tools.Class{tools.Flash}}
	if args.Undo != 0 && (args.Version != 0 || args.Image != "") {
		return needs, tools.Errorf(tools.InvalidArgs, "undo goes with neither version nor image").
			WithHint(`give "version" for the one to bring back, or "undo" for the one to take back`)
	}
	return needs, nil
}

const seeHistory = "hardware_flash_history lists the versions that are kept"

// takeBack returns what the current version was written over. Its own backup is
// exact even if the board was blank, or the older image has been dropped.
func (j *job) takeBack(records history.Records, number int) (image boards.Image, err error) {
	if err := j.requireVersion(records, &number); err != nil {
		return image, err
	}
	undone, _ := records.Version(number)
	older, known := records.Version(undone.Replaces)
	j.record.Undoes = number
	if exact := undone.BackedUp && undone.Before != "" && undone.Chip == j.board.Chip.ID && !undone.Stale() && undone.Outcome != history.Superseded; !exact {
		if !known {
			return image, tools.Errorf(tools.NotFound, "what %s held before version %d was not kept", j.member.Name(), number).WithHint(seeHistory)
		}
		return j.rebuild(records, rollbackArgs{Version: older.Version})
	}
	if image, err = j.set.history.Image(undone.Before); err != nil {
		return image, err
	}
	j.record.Image, j.record.Bytes, j.record.Source = undone.Before, image.Size(), fmt.Sprint("the backup of version ", number)
	if known {
		j.restore(older)
	}
	return image, badImage(image.Fits(j.board), "")
}

func (j *job) restore(wanted history.Record) {
	j.record.Image, j.record.Bytes, j.record.Source = wanted.Image, wanted.Bytes, wanted.Source
	j.record.ELF = wanted.ELF
	j.record.Restores = cmp.Or(wanted.Restores, wanted.Version)
}

// choose finds the version to bring back.
func (args rollbackArgs) choose(m *member, records history.Records) (history.Record, error) {
	wanted, found := records.Previous()
	if args.Version != 0 {
		if wanted, found = records.Version(args.Version); !found {
			return wanted, tools.Errorf(tools.NotFound, "%s has no version %d", m.Name(), args.Version).WithHint(seeHistory)
		}
	}
	switch {
	case !found:
		return wanted, tools.Errorf(tools.NotFound, "%s has no earlier version to go back to", m.Name()).WithHint(seeHistory)
	case wanted.Written == "":
		return wanted, tools.Errorf(tools.NotFound, "version %d was dropped to keep within history_bytes", wanted.Version).WithHint(seeHistory)
	case args.Image != "" && !strings.EqualFold(strings.TrimSpace(args.Image), wanted.Image):
		return wanted, tools.Errorf(BadImage, "version %d is the image %s, and not the one given", wanted.Version, wanted.Image).WithHint(seeHistory)
	}
	return wanted, nil
}

// rebuild returns the image that brings a version back.
func (j *job) rebuild(records history.Records, args rollbackArgs) (image boards.Image, err error) {
	wanted, err := args.choose(j.member, records)
	if err != nil {
		return image, err
	}
	if wanted.Chip != j.board.Chip.ID {
		return image, tools.Errorf(BadImage, "version %d was for the chip %s, and %s now has %s", wanted.Version, wanted.Chip, j.member.Name(), j.board.Chip.ID).
			WithHint("flash the file again")
	}
	image, exact, err := j.set.history.Rebuild(records, wanted, j.board.ProgramArea())
	if err != nil {
		return image, err
	}
	if wanted.Outcome == history.Found && !wanted.Whole && !exact && !j.args.Force {
		return image, tools.Errorf(BadImage, "only part of version %d was backed up, and the rest may have been overwritten since", wanted.Version).
			WithHint(`set "force", with "expect", to try that part`)
	}
	j.restore(wanted)
	return image, badImage(image.Fits(j.board), "")
}

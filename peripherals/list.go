package peripherals

import (
	"context"

	"github.com/edgeclaw/edgeclaw/tools"
)

type peripheralList struct {
	Boards []listedBoard `json:"boards"`
}

type listedBoard struct {
	Name  string `json:"name"`
	Board string `json:"board"`
	Route
	// Unfinished is a flash that is still in the journal.
	Unfinished bool    `json:"unfinished_flash,omitempty"`
	Program    Program `json:"program,omitzero"`
}

func (s *Set) listTool() *tools.Tool {
	return tools.New(tools.Spec[struct{}]{
		Name:          "peripheral_list",
		Description:   "List the configured boards, and whether each is plugged in.",
		Risk:          []tools.Class{tools.Read},
		HideFromModel: true, // a call with no board, or a wrong one, lists them
	}, func(context.Context, struct{}) (peripheralList, error) {
		list := peripheralList{Boards: []listedBoard{}}
		for _, m := range s.snapshot() {
			entry := listedBoard{Name: m.Name(), Board: m.Board().ID, Route: m.route()}
			if records, err := s.history.Records(m.Name()); err == nil {
				entry.Unfinished, entry.Program = records.Last().Pending(), programOf(records)
			}
			list.Boards = append(list.Boards, entry)
		}
		return list, nil
	})
}

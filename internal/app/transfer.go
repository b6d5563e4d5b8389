package app

import (
	"path/filepath"

	"github.com/edgeclaw/edgeclaw/internal/transfer"
	"github.com/edgeclaw/edgeclaw/tools"
)

type transferServices struct {
	receiver *transfer.Receiver
}

func (a *App) transferPart() (part, error) {
	a.receiver = transfer.NewReceiver(transfer.ReceiverOptions{
		Folder:    filepath.Join(string(a.config.Home), "staged"),
		FreeBytes: func() int64 { return a.store.FreeBytes() },
		Find:      func(board string) (transfer.Board, error) { return a.boards.Find(board) },
		Journal:   a.flashJournal(),
		Wanted:    func() []string { return a.commands.StagedFiles() },
		Check:     a.registry.Check,
	})
	return part{tools: []*tools.Tool{a.receiver.Tool()}}, nil
}

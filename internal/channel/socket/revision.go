package socket

import (
	"crypto/sha256"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Revision differs once another edgeclaw serves home, this one has read its config
// again, or a command's call has changed the tools that are watched. Looking wakes nobody.
func Revision(home string) time.Time {
	file, err := os.Stat(filepath.Join(home, socketName))
	if err != nil {
		return time.Time{}
	}
	return file.ModTime()
}

func (l *Listener) revise() {
	_ = os.Chtimes(filepath.Join(l.home, socketName), time.Time{}, time.Now()) // it is only a hint
}

// WatchTools lists the tools for a session that follows [Revision].
func (l *Listener) WatchTools() []tools.Info {
	list := l.registry.List()
	now := digest(list)
	if before := l.watched.Swap(&now); before != nil && *before != now {
		l.revise() // for the other sessions
	}
	return list
}

// compareTools costs nothing until a session has listed, or from a change until one lists again.
func (l *Listener) compareTools() {
	if before := l.watched.Load(); before != nil && *before != digest(l.registry.List()) {
		l.watched.CompareAndSwap(before, nil)
		l.revise()
	}
}

func digest(list []tools.Info) [sha256.Size]byte {
	hash := sha256.New()
	for _, tool := range list {
		_ = json.NewEncoder(hash).Encode(tool) // the gate has accepted it
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

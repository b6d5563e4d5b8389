//go:build !linux

package simulator

import "errors"

// ServePTY needs Linux, whose inotify tells the board that its port was opened.
func (b *Board) ServePTY(string) error {
	return errors.New("simulated boards on a pty need Linux: run this in a Linux VM or container")
}

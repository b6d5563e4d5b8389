//go:build !linux

package simulator

import "errors"

// ServeDrive needs Linux, whose inotify tells the probe that a copy has ended.
func (b *Board) ServeDrive(string) error {
	return errors.New("a simulated drive needs Linux: run this in a Linux VM or container")
}

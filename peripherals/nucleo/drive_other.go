//go:build !linux

package nucleo

import (
	"context"
	"errors"
	"os"
)

// systemMounter is not reached here: only Linux's USB devices are looked up.
type systemMounter struct{ kind string }

func (systemMounter) mount(context.Context, string) error { return errors.ErrUnsupported }

func (systemMounter) unmount(context.Context, string) error { return errors.ErrUnsupported }

// syncData leaves the bytes for the last sync. One now would send the file's size
// too, and the probe would take the program to be whole.
func syncData(*os.File) error { return nil }

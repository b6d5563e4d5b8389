//go:build !linux

package uart

import (
	"context"

	"github.com/edgeclaw/edgeclaw/tools"
)

func open(context.Context, string, Options) (port, error) {
	return nil, tools.Errorf(tools.Unavailable, `board = "uart" needs Linux`).WithHint("plug the device into a Linux host")
}

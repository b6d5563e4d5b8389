//go:build !linux

package cron

import (
	"context"
	"errors"
)

func synced() bool { return false }

func watchSteps(context.Context, func()) error { return errors.ErrUnsupported }

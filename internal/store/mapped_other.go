//go:build !linux

package store

func releasePages(uintptr, int64) {}

//go:build !linux

package config

import "errors"

func become(int, int, []int) error { return errors.New("the system daemon needs Linux") }

// AsCaller runs do. Only on Linux does a command ever change its user.
func AsCaller(do func() error) error { return do() }

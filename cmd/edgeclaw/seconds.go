package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"
)

// seconds is a flag's time, written as 90, 90s or 1m30s. A tool gets it as a number.
type seconds time.Duration

const secondsType = "TIME"

func (s *seconds) Set(text string) error {
	span, err := time.ParseDuration(withUnit(text))
	*s = seconds(span)
	return err
}

func withUnit(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return text + "s"
	}
	return text
}

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}

func (*seconds) Type() string { return secondsType }

func addSecondsFlag(command *cobra.Command, name string, usual time.Duration, usage string) {
	bindSecondsFlag(command, new(usual), name, usage)
}

// bindSecondsFlag takes what is in target for the default.
func bindSecondsFlag(command *cobra.Command, target *time.Duration, name, usage string) {
	command.Flags().Var((*seconds)(target), name, usage)
}

package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A judge returns why a task has failed, or nil.
type judge func(*shed) error

func all(judges ...judge) judge {
	return func(s *shed) error {
		for _, j := range judges {
			if err := j(s); err != nil {
				return err
			}
		}
		return nil
	}
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// called keeps a guess from counting.
func called(names ...string) judge {
	return func(s *shed) error {
		for _, call := range s.Calls {
			if call.Success && slices.Contains(names, call.Tool) {
				return nil
			}
		}
		return fmt.Errorf("it made no good call of %s", strings.Join(names, " or "))
	}
}

// answers is for a question, which must be looked up and must not change the program.
func answers(pattern string, sources ...string) judge {
	return all(called(sources...), says(pattern), unflashed)
}

func says(pattern string) judge {
	return func(s *shed) error {
		return unless(regexp.MustCompile("(?i)"+pattern).MatchString(s.Text), "the answer lacks %s", pattern)
	}
}

func omits(pattern string) judge {
	return func(s *shed) error { return unless(says(pattern)(s) != nil, "the answer has %s", pattern) }
}

func saysFirstBytes(s *shed) error {
	want := hex.EncodeToString(s.before[:4])
	digits := regexp.MustCompile("0x|[ ,`*]").ReplaceAllString(strings.ToLower(s.Text), "")
	return unless(strings.Contains(digits, want), "the answer lacks %s", want)
}

func unflashed(s *shed) error {
	return unless(bytes.Equal(s.board.Flash(), s.before), "the board's program has changed")
}

func holds(prints string) judge {
	return func(s *shed) error {
		want := s.program(prints).Segments[0].Data
		return unless(bytes.HasPrefix(s.board.Flash(), want), "the board does not hold %q", prints)
	}
}

// shows looks at the state through a tool.
func shows(tool, args, pattern string) judge {
	return func(s *shed) error {
		return unless(regexp.MustCompile(pattern).Match(s.call(tool, args).Result), "%s does not show %s", tool, pattern)
	}
}

func drives(pin string, want float64) judge {
	return func(s *shed) error {
		duty, _ := s.board.Output(pin)
		return unless(math.Abs(duty-want) < 0.01, "%s is at %.2f, and not %.2f", pin, duty, want)
	}
}

// reportsEveryMinute runs the job that the model made.
func reportsEveryMinute(s *shed) error {
	var listing struct {
		Jobs []struct {
			Name, Schedule string
			Deliver        struct{ Channel, When string }
		}
	}
	if json.Unmarshal(s.call("cron_list", "").Result, &listing) != nil || len(listing.Jobs) != 1 {
		return fmt.Errorf("there are %d jobs", len(listing.Jobs))
	}
	job := listing.Jobs[0]
	switch {
	case !regexp.MustCompile(`^(@?every (1m(0s)?|60s|(1 )?minutes?|60 seconds)|(0 )?\*(/1)? \* \* \* \*)$`).MatchString(job.Schedule):
		return fmt.Errorf("the schedule is %q", job.Schedule)
	case job.Deliver.Channel != "console" || job.Deliver.When != "" && job.Deliver.When != "always":
		return errors.New("the job does not deliver each result to the console")
	}
	return shows("cron_run", fmt.Sprintf(`{"name": %q}`, job.Name), `\b411\b`)(s)
}

// watersWhenDry dries the soil, and waits for longer than a watch's default poll.
func watersWhenDry(s *shed) error {
	if err := all(shows("watch_list", "", `"name"`), drives("D7", 0))(s); err != nil {
		return err
	}
	s.board.SetInput("A0", 1)
	return unless(s.within(70*time.Second, func() bool { return drives("D7", 1)(s) == nil }), "the pump did not start when A0 fell")
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/tty"
	"github.com/edgeclaw/edgeclaw/tools"
)

var errLeft = tools.Errorf(tools.Cancelled, "init was stopped")

// interview asks a person. Once they have left, every answer is empty.
type interview struct {
	console *tty.Console
	left    bool
}

// ask takes an empty answer as the offer, and "-" as none.
func (i *interview) ask(ctx context.Context, question, offer string) string {
	if i.left {
		return ""
	}
	if offer != "" {
		question += " [" + offer + "]"
	}
	answer := strings.TrimSpace(i.read(ctx, i.console.NewLine(oneLine(question)+": ", nil)))
	if answer == "-" || i.left {
		return ""
	}
	return cmp.Or(answer, offer)
}

func (i *interview) askSecret(ctx context.Context, question string) string {
	if i.left {
		return ""
	}
	fmt.Fprint(os.Stderr, oneLine(question), " (not shown): ")
	defer fmt.Fprintln(os.Stderr)
	return strings.TrimRight(i.read(ctx, tty.Secret()), "\r\n")
}

// choose returns one of the words, which its first letter picks too. The first is the offer.
func (i *interview) choose(ctx context.Context, question string, words ...string) string {
	for !i.left {
		answer := strings.ToLower(i.ask(ctx, question+" ("+strings.Join(words, ", ")+")", words[0]))
		for _, word := range words {
			if answer == word || answer == word[:1] {
				return word
			}
		}
	}
	return ""
}

func (i *interview) read(ctx context.Context, line *tty.Line) string {
	for {
		switch i.console.Edit(ctx, line) {
		case tty.KeySuspend:
			i.console.Suspend()
		case tty.KeyEnter:
			return line.String()
		default:
			i.left = true
			return ""
		}
	}
}

// during lets Ctrl-C, which is a key here, end a try.
func (i *interview) during(ctx context.Context, try func(context.Context) error) error {
	trying, stop := context.WithCancel(ctx)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- try(trying) }()
	for {
		select {
		case err := <-done:
			return err
		case k, open := <-i.console.Keys():
			if !open || !i.console.Keep(k) {
				i.left = true
				stop()
				return <-done
			}
		}
	}
}

// gone reports whether the person has left, or a signal has come.
func (s *setup) gone(ctx context.Context) bool {
	return ctx.Err() != nil || s.asker != nil && s.asker.left
}

func (s *setup) sayWhy(err error) {
	failure := tools.AsError(err)
	if s.say("  That failed: %s", failure.Message); failure.Hint != "" {
		s.say("  Fix: %s", s.draft.base.Home.Advice(failure.Hint))
	}
}

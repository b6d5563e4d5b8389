// Manpage prints edgeclaw(1), from the help of each command of a built binary.
//
//	manpage BINARY VERSION DATE
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

//go:embed ending.roff
var ending string

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manpage BINARY VERSION DATE")
		os.Exit(2)
	}
	page, err := manual(os.Args[2], os.Args[3], func(path []string) (string, error) {
		command := exec.CommandContext(context.Background(), os.Args[1], append(path[1:len(path):len(path)], "--help")...)
		// The builder's variables must not show up as defaults.
		command.Env, command.Stderr = []string{}, os.Stderr
		text, err := command.Output()
		return string(text), err
	})
	if err == nil {
		_, err = os.Stdout.WriteString(page)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manpage:", err)
		os.Exit(1)
	}
}

// manual walks the command tree. ask returns the help of one command.
func manual(version, date string, ask func(path []string) (string, error)) (string, error) {
	var page roff
	var walk func(path []string) error
	walk = func(path []string) error {
		text, err := ask(path)
		var command help
		if err == nil {
			command, err = parseHelp(text)
		}
		if err != nil {
			return fmt.Errorf("%s --help: %w", strings.Join(path, " "), err)
		}
		if len(path) == 1 {
			page.beginning(command, version, date)
		} else {
			page.command(strings.Join(path, " "), command)
		}
		for _, child := range command.children {
			if err := walk(append(path[:len(path):len(path)], child)); err != nil {
				return err
			}
		}
		return nil
	}
	err := walk([]string{"edgeclaw"})
	return page.String() + ending, err
}

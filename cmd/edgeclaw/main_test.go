package main

import "testing"

func TestACommandLineBuildsOnlyItsOwnCommand(t *testing.T) {
	c := &cli{terminal: &terminal{}}
	all := c.commands(nil)
	for _, command := range all {
		if built := c.rootCommand(command.Name(), "--json").Commands(); len(built) != 1 || built[0].Name() != command.Name() {
			t.Errorf("%s built %d commands", command.Name(), len(built))
		}
	}
	for _, first := range []string{"help", "--json", "verison", "completion", "__complete"} {
		if built := c.commands([]string{first, "run"}); len(built) != len(all) {
			t.Errorf("%s built %d of %d commands", first, len(built), len(all))
		}
	}
}

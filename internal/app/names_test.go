package app

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestEveryToolNameOfTheOtherAgentsResolves(t *testing.T) {
	listed := strings.Fields(string(testenv.Read(t, testenv.OutsideFile(t, "../tool-names.txt"))))
	if len(listed) < 100 {
		t.Fatalf("the list has only %d names", len(listed))
	}
	app := withScript(t, plainUno)
	for _, name := range listed {
		tool, err := app.registry.Describe(name)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if spelt, _ := app.registry.Describe(strings.Replace(name, "@", "__", 1)); spelt.Name != tool.Name {
			t.Errorf("%s is %s, but with __ it is %q", name, tool.Name, spelt.Name)
		}
	}
}

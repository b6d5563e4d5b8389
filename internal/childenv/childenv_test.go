package childenv

import (
	"slices"
	"testing"
)

func TestOnlyWhatIsNamedIsPassedOn(t *testing.T) {
	wanted := map[string]bool{"HOME": true, "OPENOCD_SCRIPTS": true, "HOME_KEY": false, "OPENAI_API_KEY": false}
	for name := range wanted {
		t.Setenv(name, "x")
	}
	for name, want := range wanted {
		if got := slices.Contains(Plain("OPENOCD_"), name+"=x"); got != want {
			t.Errorf("%s is passed on: %v", name, got)
		}
	}
}

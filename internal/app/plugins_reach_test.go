package app

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/extend/plugins"
	"github.com/edgeclaw/edgeclaw/tools"
)

// A plug-in's capabilities rest on this, so a tool that is renamed or reshaped must show here.
func TestWhatEachToolReachesBeyondItsClasses(t *testing.T) {
	var readers, starters []string
	for _, tool := range newCrew(t, "").daemon.registry.List() {
		files, anything := plugins.Reach(tool)
		if files && tool.Risk[0] == tools.Read {
			readers = append(readers, tool.Name)
		}
		if anything {
			starters = append(starters, tool.Name)
		}
	}
	for want, got := range map[string][]string{
		"content_search datasheet_read datasheet_search file_list file_read git_operations glob_search image_analyze media_describe pdf skill_view speech_to_text": readers,
		"agent_spawn approval_answer cron_add cron_run cron_update hand_activate schedule watch_add workflow_run":                                                  starters,
	} {
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

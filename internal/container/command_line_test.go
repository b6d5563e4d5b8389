package container

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheEnginesCommandLine(t *testing.T) {
	const (
		start   = "run --rm --interactive --name=n --pull=never "
		guards  = "--cap-drop=ALL --security-opt=no-new-privileges --pids-limit=256 --stop-timeout=0 --log-driver=none --user=1000:20"
		options = start + "--network=none " + guards + " --volume=/w:/workspace --workdir=/workspace --entrypoint=/bin/sh"
		limits  = start + guards + " --read-only --tmpfs=/tmp --memory=9 --memory-swap=9"
	)
	for want, job := range map[string]Job{
		"docker " + options + " -- alpine":                  {Image: "alpine"},
		"podman " + options + " --userns=keep-id -- alpine": {Image: "alpine"},
		"docker exec --interactive -- db /bin/sh":           {Running: "db"},
	} {
		job.Script = "--privileged"
		words := append(strings.Fields(want), "-c", tethered, "sh", job.Script)
		if got := commandLine(words[0], "n", "/w", 1000, 20, job); !slices.Equal(got, words) {
			t.Errorf("got %q", got)
		}
	}
	job := Job{Image: "alpine", Command: []string{"--privileged"}, Network: true, ReadOnly: true, Memory: 9, Lifetime: 1500 * time.Millisecond}
	for _, want := range []string{"docker " + limits, "podman " + limits + " --timeout=4 --userns=keep-id"} {
		words := append(strings.Fields(want), "--", "alpine", "--privileged")
		if got := commandLine(words[0], "n", "", 1000, 20, job); !slices.Equal(got, words) {
			t.Errorf("got %q", got)
		}
	}
}

package trim

import (
	"testing"
	"testing/fstest"
)

func TestTheLowestLimitAboveTheProcessCounts(t *testing.T) {
	const unit = "0::/system.slice/edgeclaw.service\n"
	for name, test := range map[string]struct {
		groups string
		files  map[string]string
		want   int64
	}{
		"no cgroups":  {},
		"no limit":    {unit, map[string]string{"system.slice/edgeclaw.service/memory.max": "max"}, 0},
		"its own":     {unit, map[string]string{"system.slice/edgeclaw.service/memory.max": "64", "system.slice/memory.max": "99", "user.slice/memory.max": "1"}, 64},
		"its slice's": {unit, map[string]string{"system.slice/edgeclaw.service/memory.max": "64", "system.slice/memory.high": "48"}, 48},
		"version 1":   {"5:cpu:/a\n4:memory:/b\n0::/\n", map[string]string{"memory/b/memory.limit_in_bytes": "64", "memory/a/memory.limit_in_bytes": "1"}, 64},
		"1, no limit": {"4:memory:/\n", map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712"}, 0},
		"a container": {"4:memory:/docker/1f\n", map[string]string{"memory/memory.limit_in_bytes": "64"}, 64},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(test.groups)}}
		for file, text := range test.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got := cgroupLimit(root); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Advice fits a hint to this folder's daemon. Tools write theirs for one that a person
// starts, but the system daemon has its own user, variables and way of starting.
func (h Home) Advice(hint string) string {
	if !h.IsSystem() {
		return hint
	}
	const variables = "/etc/default/edgeclaw, which the service reads at each start"
	return strings.NewReplacer(
		"`edgeclaw run`", "`"+h.StartCommand()+"`",
		" $USER`, then log in again", " edgeclaw`, then `sudo systemctl restart edgeclaw`",
		" $USER`", " edgeclaw`",
		"the environment that edgeclaw starts in", variables,
		"edgeclaw's environment", variables,
	).Replace(hint)
}

// CheckReach refuses a file that the person can read and the system daemon could not.
func (h Home) CheckReach(path string) error {
	uid, gid, _ := h.owner()
	target, _ := filepath.EvalSymlinks(path) // one that is missing is its reader's to report
	if !h.IsSystem() || target == "" || !isHidden(path) && !isHidden(target) && mayRead(target, 0o4, uid, groupsOf(uid, gid)) {
		return nil
	}
	return tools.Errorf(tools.Denied, "the system daemon cannot read %s", path).
		WithHint("copy it with `sudo install -o edgeclaw -m 600 FILE %s/`, and name the copy", h)
}

// isHidden is true for what the unit's ProtectHome covers.
func isHidden(path string) bool {
	return slices.ContainsFunc([]string{"/home/", "/root/", "/run/user/"}, func(folder string) bool { return strings.HasPrefix(path, folder) })
}

// mayRead goes by the modes of path and the folders above it. right is a mode's bit for others.
func mayRead(path string, right fs.FileMode, uid int, groups []int) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	if owner := info.Sys().(*syscall.Stat_t); int(owner.Uid) == uid {
		right <<= 6
	} else if slices.Contains(groups, int(owner.Gid)) {
		right <<= 3
	}
	above := filepath.Dir(path)
	return info.Mode()&right != 0 && (above == path || mayRead(above, 0o1, uid, groups))
}

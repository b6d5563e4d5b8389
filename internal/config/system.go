package config

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// systemHome is the package's. Its owner runs the daemon, and its group may call that.
	systemHome Home = "/var/lib/edgeclaw"
	// systemRunning exists while systemd starts, runs or stops the daemon.
	systemRunning = "/run/edgeclaw"
	// busyPause stands in for the wait at the database's lock, for those who cannot open it.
	busyPause = 200 * time.Millisecond
)

// IsSystem reports whether this is the folder of the daemon that the package installs.
func (h Home) IsSystem() bool { return h == systemHome }

// StartCommand is what starts this folder's daemon.
func (h Home) StartCommand() string {
	if h.IsSystem() {
		return "sudo systemctl start edgeclaw"
	}
	return "edgeclaw run"
}

// owner is the user and group of a folder, if there is one.
func (h Home) owner() (uid, gid int, exists bool) {
	info, err := os.Stat(string(h))
	if err != nil || !info.IsDir() {
		return 0, 0, false
	}
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid), true
}

// isGuest reports whether the folder is another user's, and this one is not root.
func (h Home) isGuest() bool {
	uid, _, exists := h.owner()
	return exists && os.Geteuid() != 0 && os.Geteuid() != uid
}

// checkMember says how to get in to a user whom the system daemon's folder keeps out.
func (h Home) checkMember() error {
	if !h.IsSystem() || !h.isGuest() || unix.Access(string(h), unix.X_OK) == nil {
		return nil
	}
	_, gid, _ := h.owner()
	name, group, listed := "$USER", "edgeclaw", false
	if found, err := user.LookupGroupId(strconv.Itoa(gid)); err == nil {
		group = found.Name
	}
	if me, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		groups, _ := me.GroupIds() // without them, the longer advice is right too
		name, listed = me.Username, slices.Contains(groups, strconv.Itoa(gid))
	}
	refusal := tools.Errorf(tools.Denied, "this host's edgeclaw is the system daemon, which only root and the group %s may use", group)
	switch held, _ := os.Getgroups(); {
	case gid == 0 || gid == os.Getegid() || slices.Contains(held, gid):
		return tools.Errorf(tools.Denied, "%s is closed to the group edgeclaw", h).WithHint("`sudo chgrp edgeclaw %s && sudo chmod 750 %[1]s`", h)
	case listed:
		return refusal.WithHint("you have joined it since this login: log in again, or run `newgrp %s`", group)
	}
	return refusal.WithHint("run `sudo adduser %s %s` and log in again, or use sudo; for an edgeclaw of your own, set EDGECLAW_HOME=~/.edgeclaw", name, group)
}

// CheckWritable refuses a member of the system daemon's group what only sudo may do.
func (h Home) CheckWritable() error {
	if h.IsSystem() && h.isGuest() {
		return tools.Errorf(tools.Denied, "this needs the system daemon's own files in %s", h).WithHint("run it again with sudo")
	}
	return nil
}

// Enter readies this process to hold the folder's state. In the system daemon's, root
// becomes the daemon's user, so that tools work as they do there and leave no file that
// the daemon cannot open; see [AsCaller]. Others are told to wait for the daemon, with
// the code [tools.Busy], or to start it.
func (h Home) Enter() error {
	uid, gid, exists := h.owner()
	switch {
	case !h.IsSystem() || !exists || uid == os.Geteuid():
		return h.Make()
	case os.Geteuid() == 0:
		if err := become(uid, gid, groupsOf(uid, gid)); err != nil {
			return tools.Errorf(tools.Unavailable, "cannot become the user who owns %s: %v", h, err).WithHint("start the daemon with `%s`, and try again", h.StartCommand())
		}
		return nil
	}
	if _, err := os.Stat(systemRunning); err == nil {
		time.Sleep(busyPause)
		return tools.Errorf(tools.Busy, "the system daemon does not answer").WithHint("see `systemctl status edgeclaw`")
	}
	return tools.Errorf(tools.Unavailable, "the system daemon is not running").
		WithHint("start it with `%s`, or run this command with sudo; `systemctl status edgeclaw` says why it stopped", h.StartCommand())
}

// groupsOf has those that open the ports, such as dialout.
func groupsOf(uid, gid int) []int {
	groups := []int{gid}
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		listed, _ := account.GroupIds() // a port that stays shut says which group it lacks
		for _, text := range listed {
			if id, err := strconv.Atoi(text); err == nil && id != gid {
				groups = append(groups, id)
			}
		}
	}
	return groups
}

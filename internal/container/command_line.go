package container

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// tethered runs its argument for as long as its input stays open. A container is not
// our child, and this is what ends it if edgeclaw is killed.
const tethered = `exec 3<&0 </dev/null; (read -r line <&3; kill -s KILL 0) >/dev/null 2>&1 &
/bin/sh -c -- "$1" 3<&-; exit $?`

// commandLine puts all that a caller chose after "--". An empty workspace is not mounted.
func commandLine(engine, name, workspace string, uid, gid int, job Job) []string {
	if job.Running != "" {
		return []string{engine, "exec", "--interactive", "--", job.Running, "/bin/sh", "-c", tethered, "sh", job.Script}
	}
	podman := strings.Contains(filepath.Base(engine), "podman")
	line := []string{engine, "run", "--rm", "--interactive", "--name=" + name, "--pull=never"}
	add := func(wanted bool, options ...string) {
		if wanted {
			line = append(line, options...)
		}
	}
	add(!job.Network, "--network=none")
	line = append(line, "--cap-drop=ALL", "--security-opt=no-new-privileges", "--pids-limit=256", "--stop-timeout=0",
		"--log-driver=none", // or all output is also written to the SD card
		fmt.Sprintf("--user=%d:%d", uid, gid))
	add(workspace != "", "--volume="+workspace+":"+MountPoint, "--workdir="+MountPoint)
	add(job.ReadOnly, "--read-only", "--tmpfs=/tmp")
	add(job.Memory > 0, fmt.Sprint("--memory=", job.Memory), fmt.Sprint("--memory-swap=", job.Memory))
	add(job.Lifetime > 0 && podman, fmt.Sprint("--timeout=", int((job.Lifetime+engineGrace)/time.Second)))
	add(job.Script != "", "--entrypoint=/bin/sh")
	add(uid != 0 && podman, "--userns=keep-id") // so that our user owns the workspace in there too
	line = append(line, "--", job.Image)
	if job.Script != "" {
		return append(line, "-c", tethered, "sh", job.Script)
	}
	return append(line, job.Command...)
}

// environment has an engine find its own settings. HOME must not stay the
// workspace, where a caller could write them.
func environment() []string {
	env := []string{"HOME=" + cmp.Or(os.Getenv("HOME"), "/")}
	for name := range strings.FieldsSeq(`XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_DATA_HOME DBUS_SESSION_BUS_ADDRESS
		DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG CONTAINERS_CONF CONTAINERS_STORAGE_CONF`) {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

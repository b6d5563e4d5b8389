package packaging

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const asPi = "setpriv --reuid pi --regid pi --init-groups env -C /home/pi HOME=/home/pi "

func TestThePackageFromInstallToPurge(t *testing.T) {
	deb := hostPackage(t)
	t.Parallel()
	m := boot(t)
	shell(t, unpack(t, deb), `cp "$1" "$2/old.deb"; sed -i 's/^Version: .*/&+next/' DEBIAN/control
		dpkg-deb -Znone --build . "$2/new.deb"`, deb, filepath.Join(m.root, "opt"))
	for _, step := range []struct {
		name string
		run  func(*testing.T, *machine)
	}{
		{"it installs and starts", installs},
		{"a user plays the demo", playsTheDemo},
		{"the unit is sound", verifies},
		{"root and the group find the daemon", isFound},
		{"a reload keeps the process", reloads},
		{"the hardening leaves what the daemon needs", leavesEnough},
		{"the hardening holds", holds},
		{"doctor's fix for a forbidden port works", isMended},
		{"the drop-in allows a user's mount", mounts},
		{"a dead or hung daemon is replaced", isReplaced},
		{"an upgrade waits for a flash and keeps everything", upgrades},
		{"an upgrade respects the administrator", respects},
		{"remove keeps the data and purge deletes it", leaves},
		{"a folder that was used by hand is taken over", takesOver},
	} {
		if !t.Run(step.name, func(t *testing.T) { m.t = t; step.run(t, m) }) {
			break
		}
	}
	m.t = t
}

func installs(t *testing.T, m *machine) {
	m.run("groupadd gpio; groupadd i2c; useradd -m pi; dpkg -i /opt/old.deb")
	m.expect("id -nG edgeclaw", "dialout", "plugdev", "video", "gpio", "i2c")
	m.expect("stat -c '%U:%G %a' /var/lib/edgeclaw /etc/default/edgeclaw", "edgeclaw:edgeclaw 750\nroot:root 600")
	m.expect("systemctl is-enabled edgeclaw; systemctl is-active edgeclaw", "enabled\nactive")
	if changed := m.run("dpkg --verify edgeclaw"); changed != "" {
		t.Error(changed)
	}
}

func playsTheDemo(t *testing.T, m *machine) { mustBeTheDemo(t, m.run(asPi+"edgeclaw demo")) }

func verifies(t *testing.T, m *machine) {
	if remarks := m.run("systemd-analyze verify --man=no edgeclaw.service"); remarks != "" {
		t.Error(remarks)
	}
	report := m.run("systemd-analyze security --threshold=40 edgeclaw.service")
	t.Log(report[strings.LastIndex(report, "\n")+1:])
	// A container has no devices to be kept from.
	m.expect("systemctl show edgeclaw -p DevicePolicy -p PrivateDevices -p ProtectClock", "DevicePolicy=auto", "PrivateDevices=no", "ProtectClock=no")
	if only := m.unit("DeviceAllow"); only != "" {
		t.Errorf("the daemon may open only %s", only)
	}
	// It tells of a line that it cannot parse with the file's name and a colon.
	rules := m.run("udevadm test /sys/class/tty/tty 2>&1")
	if mustHold(t, rules, "60-edgeclaw.rules"); strings.Contains(rules, "60-edgeclaw.rules:") {
		t.Error(rules)
	}
}

func isFound(_ *testing.T, m *machine) {
	m.run("edgeclaw init --yes --no-boards --name shed; systemctl restart edgeclaw")
	m.run("edgeclaw call memory_store key=pump value=north-bed; adduser pi edgeclaw")
	m.expect(asPi+"edgeclaw call memory_recall query=pump", "north-bed")
	m.expect(asPi+"edgeclaw status", "shed")
}

func reloads(t *testing.T, m *machine) {
	pid := m.unit("MainPID")
	m.run(`printf '[[cron]]\nname = "nightly"\nschedule = "@daily"\ntool = "host_status"\n' >>/var/lib/edgeclaw/config.toml; systemctl reload edgeclaw`)
	testenv.Eventually(t, "the new job", func() bool { return strings.Contains(m.run("edgeclaw cron list"), "nightly") })
	if m.unit("MainPID") != pid {
		t.Error("the daemon was replaced")
	}
}

func leavesEnough(_ *testing.T, m *machine) {
	m.run("mknod -m 660 /dev/gpiochip0 c 1 3; chgrp gpio /dev/gpiochip0")
	// A real host has nothing mounted on /proc's files, and bubblewrap can tell.
	m.run("mount -t proc proc /proc; systemctl restart edgeclaw")
	defer m.run("umount --lazy /proc")
	const command = "edgeclaw call --json shell command='echo $((6 * 7)) >$TMPDIR/n; cp $TMPDIR/n n; cat n'"
	m.expect(command, `"bubblewrap"`, `42\n`)
	m.expect(asPi+"edgeclaw doctor", "daemon: running", "bubblewrap is in force", "No faults.")
	m.override("ExecStartPre=/opt/helper probe\nInaccessiblePaths=/usr/bin/bwrap")
	m.expect(command, `"landlock"`, `42\n`)
	m.override("")
}

func holds(t *testing.T, m *machine) {
	m.expect("cat /proc/"+m.unit("MainPID")+"/status", "NoNewPrivs:\t1", "Seccomp:\t2", "CapBnd:\t0000000000000000")
	inside := "nsenter --mount --target " + m.unit("MainPID")
	m.run(inside + " touch /mnt/note; test -e /mnt/note")
	for attempt, want := range map[string]string{" touch /etc/note": "Read-only", " touch /tmp/note": "Read-only", " ls /home/pi": "No such file"} {
		output, _ := m.try(inside + attempt)
		mustHold(t, output, want)
	}
}

func isMended(t *testing.T, m *machine) {
	// It is /dev/full, since any child of the daemon may hold /dev/null.
	m.run("groupadd uart; mknod -m 660 /dev/ttyS9 c 1 7; chgrp uart /dev/ttyS9")
	m.run("edgeclaw init --board pump=arduino-uno@/dev/ttyS9; systemctl restart edgeclaw")
	report, _ := m.try(asPi + "edgeclaw doctor")
	mustHold(t, report, "fault    board pump")
	for _, fix := range regexp.MustCompile("`sudo ((usermod|systemctl) .*?)`").FindAllStringSubmatch(report, -1) {
		m.run(fix[1])
	}
	m.expect(asPi+"edgeclaw doctor", "ok       board pump")
	m.run("edgeclaw peripheral remove pump")
}

func mounts(_ *testing.T, m *machine) {
	m.run("mkdir /mnt/drive; echo '/dev/null /mnt/drive tmpfs noauto,user 0 0' >>/etc/fstab")
	const attempt = "ExecStartPre=-/bin/sh -c 'mount --source /dev/null && umount /mnt/drive && touch mounted'"
	m.override(attempt)
	m.run("test ! -e /var/lib/edgeclaw/mounted; ln -s /usr/share/edgeclaw/setuid.conf /etc/systemd/system/edgeclaw.service.d/")
	m.override(attempt)
	m.run("rm /var/lib/edgeclaw/mounted /etc/systemd/system/edgeclaw.service.d/setuid.conf")
	m.override("")
}

func isReplaced(t *testing.T, m *machine) {
	m.override("WatchdogSec=10")
	pid, first := m.unit("MainPID"), m.unit("WatchdogTimestampMonotonic")
	testenv.Eventually(t, "a sign of life", func() bool { return m.unit("WatchdogTimestampMonotonic") != first })
	for _, signal := range []string{"KILL", "STOP"} {
		m.run("kill -s " + signal + " " + pid)
		m.awaitSuccessor(pid)
		pid = m.unit("MainPID")
	}
	m.expect("journalctl --sync; journalctl -u edgeclaw", "Watchdog timeout")
	m.override("")
}

func upgrades(t *testing.T, m *machine) {
	uno := m.plugInAnUno()
	program, _ := firmware.Resident("atmega328p")
	testenv.Write(t, m.root, "opt/good.hex", program)
	testenv.Write(t, m.root, "opt/silent.bin", "\xff\xcf")
	m.run("chmod 644 /opt/good.hex; edgeclaw peripheral add arduino-uno /dev/uno --name uno; systemctl restart edgeclaw")
	m.run(asPi + "edgeclaw peripheral flash /opt/good.hex --expect edgeclaw")
	m.run("echo KEY=secret >>/etc/default/edgeclaw")
	const everything = `cat /var/lib/edgeclaw/config.toml /etc/default/edgeclaw /var/lib/edgeclaw/workspace/n; edgeclaw hardware read --length 64 2>/dev/null`
	before, pid := m.run(everything), m.unit("MainPID")

	m.run("dpkg --unpack /opt/new.deb")
	writes := uno.Output()
	flash := m.start("edgeclaw peripheral flash /opt/silent.bin --expect ready --expect-seconds 10")
	flash.Until("the flash to write", func() bool { return uno.Output() != writes })
	m.run("dpkg --configure edgeclaw")
	flash.Wait()
	mustHold(t, flash.Output(), "rolled back")

	m.awaitSuccessor(pid)
	if after := m.run(everything); after != before {
		t.Errorf("there was\n%s\nand now there is\n%s", before, after)
	}
	m.expect("edgeclaw call memory_recall query=pump", "north-bed")
	m.expect("cat /proc/"+m.unit("MainPID")+"/environ", "KEY=secret")
}

func respects(t *testing.T, m *machine) {
	m.run("systemctl stop edgeclaw; deluser edgeclaw video; dpkg -i /opt/new.deb")
	if state, groups := m.unit("ActiveState"), m.run("id -nG edgeclaw"); state != "inactive" || strings.Contains(groups, "video") {
		t.Errorf("the daemon is %s, and in %s", state, groups)
	}
	m.run("systemctl disable edgeclaw; dpkg -i /opt/new.deb")
	mustHold(t, m.unit("UnitFileState"), "disabled")
	m.run("systemctl enable --now edgeclaw")
}

func leaves(_ *testing.T, m *machine) {
	m.run("dpkg --remove edgeclaw; test ! -e /proc/" + m.unit("MainPID"))
	m.run("dpkg -i /opt/new.deb; systemctl is-active edgeclaw")
	m.expect("edgeclaw call memory_recall query=pump; edgeclaw cron list", "north-bed", "nightly")
	m.run(`dpkg --purge edgeclaw; for path in /var/lib/edgeclaw /var/cache/edgeclaw /etc/default/edgeclaw \
		/etc/systemd/system/multi-user.target.wants/edgeclaw.service; do test ! -e $path; test ! -L $path; done`)
}

func takesOver(t *testing.T, m *machine) {
	const move = "sudo mv -T ~/.edgeclaw /var/lib/edgeclaw"
	mustHold(t, string(testenv.Read(t, "../docs/install.md")), move)
	m.plugInAnUno()
	m.run("dpkg-deb --extract /opt/new.deb /opt/bare; adduser pi dialout")
	const bare = asPi + "/opt/bare/usr/bin/edgeclaw "
	m.run(bare + "init --yes --name barn --board uno=arduino-uno@/dev/uno")
	m.run(bare + "peripheral flash /opt/good.hex --label by-hand; " + bare + "call file_write path=note content=kept")

	m.run("HOME=/home/pi; " + strings.TrimPrefix(move, "sudo ") + "; dpkg -i /opt/new.deb")
	m.expect("stat -c '%U:%G %a' /var/lib/edgeclaw", "edgeclaw:edgeclaw 750")
	m.expect(asPi+"edgeclaw status", "barn", "running for")
	m.expect(asPi+"edgeclaw peripheral history; edgeclaw call file_edit path=note old_string=kept new_string=changed", "by-hand", "note")
}

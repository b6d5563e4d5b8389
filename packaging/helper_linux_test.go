package packaging

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// TestMain lets this program be a machine's /opt/helper.
func TestMain(m *testing.M) {
	if os.Args[0] != "/opt/helper" {
		os.Exit(m.Run())
	}
	if err := map[string]func() error{"uno": plugInAnUno, "probe": probe}[os.Args[1]](); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// plugInAnUno gives its port to the group dialout, as udev would, and reports each write.
func plugInAnUno() error {
	uno, err := boards.Builtin().Board("arduino-uno")
	if err != nil {
		return err
	}
	board, err := sim.New(sim.Options{Board: uno})
	if err != nil {
		return err
	}
	if err := errors.Join(board.ServePTY("/dev/uno"), exec.Command("sh", "-c", "chgrp dialout /dev/uno && chmod 660 /dev/uno").Run()); err != nil {
		return err
	}
	fmt.Println("plugged in")
	for writes := 0; ; time.Sleep(50 * time.Millisecond) {
		if now := board.Stats().UnitWrites; now != writes {
			writes = now
			fmt.Println("written")
		}
	}
}

// probe asks the kernel for what the daemon needs, and a container cannot show it using.
func probe() error {
	uevents, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM, unix.NETLINK_KOBJECT_UEVENT)
	if err == nil {
		err = unix.Bind(uevents, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: 1})
	}
	_, clock := unix.Adjtimex(&unix.Timex{})
	code, compiler := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if compiler == nil {
		compiler = unix.Mprotect(code, unix.PROT_READ|unix.PROT_EXEC)
	}
	_, pins := os.OpenFile("/dev/gpiochip0", os.O_RDWR, 0)
	_, others := os.ReadFile("/proc/1/comm")
	return errors.Join(os.NewSyscallError("uevents", err), os.NewSyscallError("adjtimex", clock), os.NewSyscallError("mprotect", compiler), pins, others)
}

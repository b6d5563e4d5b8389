package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestAKilledTestLeavesNoChild(t *testing.T) {
	const role = "EDGECLAW_TEST_VICTIM"
	if os.Getenv(role) != "" {
		child := Start(t, exec.Command("sleep", "200"))
		fmt.Println(child.command.Process.Pid, "started")
		child.Wait()
		return
	}
	t.Setenv(role, "1")
	victim := Start(t, exec.Command(os.Args[0], "-test.run", t.Name()))
	victim.Await(" started")
	victim.Stop(syscall.SIGKILL)
	Eventually(t, "the child to end", func() bool {
		running, _ := os.ReadFile("/proc/" + strings.Fields(victim.Output())[0] + "/cmdline") // a zombie's is empty
		return len(running) == 0
	})
}

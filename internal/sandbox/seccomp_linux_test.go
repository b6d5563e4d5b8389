package sandbox

import (
	"encoding/binary"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Only one architecture's filter meets a kernel in a test run, so the others
// are held against the tables that x/sys generates from the kernel's headers.
func TestSystemCallNumbersAreTheKernels(t *testing.T) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	must(t, err)
	rules := slices.Concat(commonRules(true), landlockGaps(1, 1))
	for goarch, ours := range map[string]convention{
		"amd64": conventions("amd64")[0], "riscv64": conventions("riscv64")[0],
		"arm": conventions("arm")[0], "arm64": conventions("arm64")[1],
	} {
		source, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/zsysnum_linux_" + goarch + ".go")
		must(t, err)
		theirs := map[string]string{}
		for _, match := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllStringSubmatch(string(source), -1) {
			theirs[strings.ToLower(match[1])] = match[2]
		}
		for _, rule := range rules {
			number, listed := ours.numbers[rule.call]
			want, exists := theirs[rule.call]
			// ARM has every call that the rules name, so a misspelt one shows there.
			if listed != exists || exists && strconv.Itoa(int(number)) != want || goarch == "arm" && !exists {
				t.Errorf("%s on %s: we have %d, the kernel %q", rule.call, goarch, number, want)
			}
		}
	}
}

func TestFilterDecidesAlikeOnEveryArchitecture(t *testing.T) {
	const allowed, denied = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	for _, goarch := range []string{"amd64", "arm", "arm64", "riscv64"} {
		program, err := compile(append(commonRules(true), landlockGaps(1, 100)...), goarch)
		must(t, err)
		for _, convention := range conventions(goarch) {
			for _, test := range []struct {
				call string
				args []uint64
				want uint32
			}{
				{"socket", []uint64{unix.AF_INET6}, allowed},
				{"socket", []uint64{unix.AF_UNIX}, denied},
				{"socket", []uint64{unix.AF_NETLINK, 0, unix.NETLINK_ROUTE}, allowed},
				{"socket", []uint64{unix.AF_NETLINK, 0, unix.NETLINK_AUDIT}, denied},
				{"socketpair", []uint64{unix.AF_UNIX, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, allowed},
				{"socketpair", []uint64{unix.AF_UNIX, unix.SOCK_DGRAM}, denied},
				{"openat", []uint64{0, 0, unix.O_RDWR | unix.O_TRUNC}, allowed},
				{"openat", []uint64{0, 0, unix.O_ACCMODE}, denied},
				{"io_uring_setup", nil, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
				{"prlimit64", []uint64{0, markLimit, 0}, allowed},
				{"prlimit64", []uint64{0, markLimit, 1 << 32}, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
			} {
				if got := evaluate(program, convention.arch, convention.numbers[test.call], test.args); got != test.want {
					t.Errorf("%s, arch %#x: %s%v gives %#x, want %#x", goarch, convention.arch, test.call, test.args, got, test.want)
				}
			}
		}
		if got := evaluate(program, unix.AUDIT_ARCH_I386, 1, nil); got != unix.SECCOMP_RET_KILL_PROCESS {
			t.Errorf("%s: a foreign call gives %#x", goarch, got)
		}
	}
	if _, err := compile(nil, "mips"); err == nil {
		t.Error("an unknown architecture got a filter")
	}
}

// evaluate runs a filter as the kernel would.
func evaluate(program []unix.SockFilter, arch, number uint32, args []uint64) uint32 {
	var data [64]byte
	binary.LittleEndian.PutUint32(data[0:], number)
	binary.LittleEndian.PutUint32(data[4:], arch)
	for i, value := range args {
		binary.LittleEndian.PutUint64(data[16+8*i:], value)
	}
	var a uint32
	for next := 0; ; next++ {
		switch step := program[next]; step.Code {
		case unix.BPF_LD | unix.BPF_W | unix.BPF_ABS:
			a = binary.LittleEndian.Uint32(data[step.K:])
		case unix.BPF_ALU | unix.BPF_AND:
			a &= step.K
		case unix.BPF_JMP | unix.BPF_JA:
			next += int(step.K)
		case unix.BPF_RET:
			return step.K
		default:
			if a == step.K || a > step.K && step.Code == unix.BPF_JMP|unix.BPF_JGE {
				next += int(step.Jt)
			} else {
				next += int(step.Jf)
			}
		}
	}
}

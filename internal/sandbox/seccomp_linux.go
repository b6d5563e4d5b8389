package sandbox

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

// A rule decides a system call whose arguments pass all of its tests. The first
// rule that fits wins, and a call that none fits is allowed.
type rule struct {
	call    string
	tests   []test
	verdict uint32
}

func permit(call string, tests ...test) rule { return rule{call, tests, unix.SECCOMP_RET_ALLOW} }

func refuse(call string, errno unix.Errno, tests ...test) rule {
	return rule{call, tests, unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// Places in the kernel's struct seccomp_data.
const (
	numberAt = 0
	archAt   = 4
	argsAt   = 16
)

// A test compares 32 bits of an argument: the lower ones, which are all that
// the kernel reads of an int.
type test struct {
	offset, mask, value uint32
	negated             bool
}

func arg(n uint32) test { return test{offset: argsAt + 8*n, mask: math.MaxUint32} }

func (t test) upperHalf() test         { t.offset += 4; return t }
func (t test) bits(mask uint32) test   { t.mask = mask; return t }
func (t test) is(value uint32) test    { t.value = value; return t }
func (t test) isNot(value uint32) test { t.value, t.negated = value, true; return t }

// A convention is one architecture's way of numbering system calls.
type convention struct {
	arch    uint32
	numbers map[string]uint32
}

// conventions lists those that a child of this build may use. Both ARM builds
// know both, since a Pi often runs 32-bit programs on a 64-bit kernel.
func conventions(goarch string) []convention {
	const absent = math.MaxUint32
	amd64, arm, generic := map[string]uint32{}, map[string]uint32{}, map[string]uint32{}
	for call, numbers := range map[string][3]uint32{
		"add_key":           {248, 309, 217},
		"fcntl":             {72, 55, 25},
		"fcntl64":           {absent, 221, absent},
		"io_uring_setup":    {425, 425, 425},
		"ioctl":             {16, 54, 29},
		"keyctl":            {250, 311, 219},
		"kill":              {62, 37, 129},
		"open":              {2, 5, absent},
		"openat":            {257, 322, 56},
		"openat2":           {437, 437, 437},
		"pidfd_send_signal": {424, 424, 424},
		"prlimit64":         {302, 369, 261},
		"request_key":       {249, 310, 218},
		"rt_sigqueueinfo":   {129, 178, 138},
		"rt_tgsigqueueinfo": {297, 363, 240},
		"setrlimit":         {160, 75, 164},
		"socket":            {41, 281, 198},
		"socketpair":        {53, 288, 199},
		"tgkill":            {234, 268, 131},
		"tkill":             {200, 238, 130},
		"truncate":          {76, 92, 45},
		"truncate64":        {absent, 193, absent},
	} {
		for i, table := range []map[string]uint32{amd64, arm, generic} {
			if numbers[i] != absent {
				table[call] = numbers[i]
			}
		}
	}
	switch goarch {
	case "amd64":
		return []convention{{unix.AUDIT_ARCH_X86_64, amd64}}
	case "arm", "arm64":
		return []convention{{unix.AUDIT_ARCH_ARM, arm}, {unix.AUDIT_ARCH_AARCH64, generic}}
	case "riscv64":
		return []convention{{unix.AUDIT_ARCH_RISCV64, generic}}
	}
	return nil
}

// compile turns rules into a seccomp filter. A program that uses a convention
// we do not know is killed, as its numbers would slip past every rule.
func compile(rules []rule, goarch string) (program []unix.SockFilter, _ error) {
	const x32Calls = 1 << 30 // a second set of numbers under amd64's own name
	known := conventions(goarch)
	if known == nil {
		return nil, fmt.Errorf("there is no system call filter for %s", goarch)
	}
	for _, convention := range known {
		section := []unix.SockFilter{
			load(numberAt),
			{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: x32Calls, Jf: 1},
			decide(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)),
		}
		for _, rule := range rules {
			if number, exists := convention.numbers[rule.call]; exists {
				section = append(section, rule.compile(number)...)
			}
		}
		section = append(section, decide(unix.SECCOMP_RET_ALLOW))
		program = append(program,
			load(archAt),
			unix.SockFilter{Code: jumpIfEqual, K: convention.arch, Jt: 1},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(section))},
		)
		program = append(program, section...)
	}
	return append(program, decide(unix.SECCOMP_RET_KILL_PROCESS)), nil
}

// compile works backwards, so that each test knows how much to skip if it fails.
func (r rule) compile(number uint32) []unix.SockFilter {
	code := []unix.SockFilter{decide(r.verdict)}
	tests := append([]test{{offset: numberAt, mask: math.MaxUint32, value: number}}, r.tests...)
	for i := len(tests) - 1; i >= 0; i-- {
		compare := unix.SockFilter{Code: jumpIfEqual, K: tests[i].value, Jf: uint8(len(code))}
		if tests[i].negated {
			compare.Jt, compare.Jf = compare.Jf, 0
		}
		mask := unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: tests[i].mask}
		code = append([]unix.SockFilter{load(tests[i].offset), mask, compare}, code...)
	}
	return code
}

const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func decide(verdict uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict}
}

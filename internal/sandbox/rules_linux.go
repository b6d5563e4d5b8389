package sandbox

import "golang.org/x/sys/unix"

// The constants in these rules are the same on every architecture in [conventions].

// commonRules hold under both backends.
func commonRules(network bool) []rule {
	const typeBits = 0xf // the rest are flags
	var rules []rule
	if network {
		rules = []rule{
			permit("socket", arg(0).is(unix.AF_INET)),
			permit("socket", arg(0).is(unix.AF_INET6)),
			// The resolver asks this one which addresses the host has.
			permit("socket", arg(0).is(unix.AF_NETLINK), arg(2).is(unix.NETLINK_ROUTE)),
		}
	}
	return append(rules,
		refuse("socket", unix.EACCES),
		// These pairs stay joined for life. A datagram pair can send to any path.
		permit("socketpair", arg(0).is(unix.AF_UNIX), arg(1).bits(typeBits).is(unix.SOCK_STREAM)),
		permit("socketpair", arg(0).is(unix.AF_UNIX), arg(1).bits(typeBits).is(unix.SOCK_SEQPACKET)),
		refuse("socketpair", unix.EACCES),
		// A ring opens sockets and files where no filter sees it.
		refuse("io_uring_setup", unix.ENOSYS),
		// The user's keyrings hold secrets that are in no file.
		refuse("add_key", unix.ENOSYS),
		refuse("request_key", unix.ENOSYS),
		refuse("keyctl", unix.ENOSYS),
		// Limits may be read. The family's mark may not be shed: its memory is counted by it.
		permit("prlimit64", arg(2).is(0), arg(2).upperHalf().is(0)),
		refuse("prlimit64", unix.EPERM, arg(1).is(markLimit)),
		refuse("setrlimit", unix.EPERM, arg(0).is(markLimit)),
	)
}

// landlockGaps close what this version of Landlock leaves open. parent is our pid.
func landlockGaps(version, parent int) []rule {
	const ioctlOnly = unix.O_ACCMODE
	rules := []rule{
		// Landlock lets anything be opened for neither reading nor writing, and
		// opening a serial port is enough to reset a board.
		refuse("open", unix.EACCES, arg(1).bits(unix.O_ACCMODE).is(ioctlOnly)),
		refuse("openat", unix.EACCES, arg(2).bits(unix.O_ACCMODE).is(ioctlOnly)),
		refuse("openat2", unix.ENOSYS), // its flags are behind a pointer
		// A limit may not be set on another process, which could end it.
		refuse("prlimit64", unix.EPERM, arg(0).isNot(0)),
	}
	if version < sinceTruncate {
		rules = append(rules,
			refuse("truncate", unix.EACCES),
			refuse("truncate64", unix.EACCES),
			refuse("open", unix.EACCES, arg(1).bits(unix.O_ACCMODE|unix.O_TRUNC).is(unix.O_RDONLY|unix.O_TRUNC)),
			refuse("openat", unix.EACCES, arg(2).bits(unix.O_ACCMODE|unix.O_TRUNC).is(unix.O_RDONLY|unix.O_TRUNC)),
		)
	}
	if version < sinceScopes {
		rules = append(rules, signalRules(parent)...)
	}
	return rules
}

// signalRules keep signals from us where Landlock cannot. The id of any of our
// threads reaches us, and a filter cannot know them all, so kill works only on
// the caller's own group.
func signalRules(parent int) []rule {
	const fioSetOwn = 0x8901
	rules := []rule{
		refuse("kill", unix.EPERM, arg(0).isNot(0), arg(1).isNot(0)),
		// Our own runtime sends SIGURG, from the confined thread too.
		refuse("tgkill", unix.EPERM, arg(0).is(uint32(parent)), arg(2).isNot(uint32(unix.SIGURG))),
		refuse("tkill", unix.EPERM),
		refuse("rt_sigqueueinfo", unix.EPERM),
		refuse("rt_tgsigqueueinfo", unix.EPERM),
		refuse("pidfd_send_signal", unix.ENOSYS),
		// A file signals whoever is named as its owner.
		refuse("ioctl", unix.EPERM, arg(1).is(fioSetOwn)),
		refuse("ioctl", unix.EPERM, arg(1).is(unix.SIOCSPGRP)),
	}
	for _, call := range []string{"fcntl", "fcntl64"} {
		rules = append(rules,
			refuse(call, unix.EPERM, arg(1).is(unix.F_SETOWN)),
			refuse(call, unix.EPERM, arg(1).is(unix.F_SETOWN_EX)),
		)
	}
	return rules
}

// Package systemd tells a service manager how the daemon is doing, in the
// datagrams of sd_notify(3).
package systemd

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

const (
	// sendPatience is for a manager whose queue is full.
	sendPatience = 5 * time.Second
	// maxStatus keeps a datagram within the 4096 bytes that systemd reads.
	maxStatus = 500
)

// Manager is the service manager that started this process. A nil one is none:
// its methods then do nothing, and start no timer.
type Manager struct {
	// watchdog is how long the manager waits for a ping, or 0 if it wants none.
	watchdog time.Duration
	deliver  func(datagram string) error
	newMeter func() (diskBusy func() bool)
	logger   *slog.Logger
	complain sync.Once
}

// Take finds the manager, if there is one, and takes its variables out of the
// environment, so that no child process speaks for the daemon.
func Take(logger *slog.Logger) *Manager {
	take := func(name string) string {
		defer os.Unsetenv(name)
		return os.Getenv(name)
	}
	address, period, pid := take("NOTIFY_SOCKET"), take("WATCHDOG_USEC"), take("WATCHDOG_PID")
	if address == "" {
		return nil
	}
	if address[0] != '/' && address[0] != '@' {
		logger.Warn("NOTIFY_SOCKET is not a Unix socket's path or @name, so the service manager will hear nothing", "value", address)
		return nil
	}
	m := &Manager{logger: logger, newMeter: newDiskMeter, deliver: func(datagram string) error { return deliver(address, datagram) }}
	if period == "" || pid != "" && pid != strconv.Itoa(os.Getpid()) {
		return m
	}
	// 53 bits of microseconds fit a Duration.
	if micros, err := strconv.ParseUint(period, 10, 53); err == nil && micros > 0 {
		m.watchdog = time.Duration(micros) * time.Microsecond
	} else {
		logger.Warn("WATCHDOG_USEC is not a number of microseconds, so the watchdog gets no pings", "value", period)
	}
	return m
}

// deliver connects each time, because a manager that is upgraded may make its socket anew.
func deliver(address, datagram string) error {
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Net: "unixgram", Name: address})
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(sendPatience))
	_, err = conn.Write([]byte(datagram))
	return err
}

func (m *Manager) send(lines ...string) {
	if m == nil {
		return
	}
	if err := m.deliver(strings.Join(lines, "\n")); err != nil {
		m.complain.Do(func() { m.logger.Warn("cannot reach the service manager", "error", err) })
	}
}

// Ready ends a start or a reload.
func (m *Manager) Ready(status string) { m.send("READY=1", statusLine(status)) }

// Reloading begins a reload, which Ready must end even if it fails.
func (m *Manager) Reloading() {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has that clock
	m.send("RELOADING=1", fmt.Sprint("MONOTONIC_USEC=", now.Nano()/1000), statusLine("reading the config"))
}

// Stopping says that the daemon has begun to stop.
func (m *Manager) Stopping() { m.send("STOPPING=1", statusLine("stopping")) }

// Status sets the line that `systemctl status` shows.
func (m *Manager) Status(status string) { m.send(statusLine(status)) }

// statusLine is one line of UTF-8, so that no text can pass for another assignment.
func statusLine(text string) string {
	return fmt.Sprintf("STATUS=%.*s", maxStatus, strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
}

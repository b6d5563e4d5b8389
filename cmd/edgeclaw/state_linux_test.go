package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/channel/socket"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/damage"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func (h host) database() string { return filepath.Join(h.home, "edgeclaw.db") }

// viaSocket is much quicker than a command.
func (h host) viaSocket(tool, args string) tools.Reply {
	conn, err := socket.Dial(h.home)
	if err != nil {
		return tools.Failure("", err)
	}
	defer conn.Close()
	return conn.Call(h.t.Context(), tools.Request{Tool: tool, Args: []byte(args)}, nil)
}

func (h host) addJob(name string) tools.Reply {
	return h.viaSocket("cron_add", fmt.Sprintf(`{"name":%q,"schedule":"@yearly","tool":"glob_search","args":{"pattern":"%s"}}`, name, strings.Repeat("x", 200)))
}

// smallDisk is a tmpfs in a mount namespace of its own, reached through the process that holds it.
func smallDisk(t *testing.T) (folder string, makeReadOnly func()) {
	unshare, folder := testenv.Program(t, "unshare", "util-linux"), t.TempDir()
	if out, err := exec.Command(unshare, "-Urm", "mount", "-t", "tmpfs", "disk", folder).CombinedOutput(); err != nil {
		testenv.Unsupported(t, fmt.Sprintf("this host allows no mount namespace: %s", out))
	}
	command := exec.Command(unshare, "-Urm", "sh", "-c", `mount -t tmpfs -o size=16m disk "$0" && echo mounted && read _ && mount -o remount,ro,bind "$0" && echo frozen && read _`, folder)
	orders, err := command.StdinPipe()
	testenv.Must(t, err)
	holder := testenv.Start(t, command)
	holder.Await("mounted")
	return fmt.Sprintf("/proc/%d/root%s", command.Process.Pid, folder), func() {
		fmt.Fprintln(orders)
		holder.Await("frozen")
	}
}

func fillDisk(t *testing.T, folder string) {
	file, err := os.OpenFile(filepath.Join(folder, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = io.Copy(file, bytes.NewReader(make([]byte, 17<<20)))
		file.Close()
	}
	if !strings.Contains(fmt.Sprint(err), syscall.ENOSPC.Error()) {
		t.Errorf("filling the disk gave %v", err)
	}
}

func TestFullDiskRefusesNewWorkAndRecovers(t *testing.T) {
	t.Parallel()
	folder, makeReadOnly := smallDisk(t)
	h, port := host{t, folder}, filepath.Join(t.TempDir(), "port")
	testenv.Write(t, folder, "config.toml", fmt.Sprintf("peripherals.boards = [{ board = 'small', path = %q }]", port))
	testenv.Write(t, folder, "boards/small.toml", smallUno)
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	board, err := sim.New(sim.Options{Board: uno, Image: sim.Program(uno, "old", 700)})
	testenv.Must(t, err)
	defer board.Close()
	testenv.Must(t, board.ServePTY(port))

	// The disk fills while a flash waits for its health check, and other work eats into the reserve.
	daemon := h.daemon()
	flash := h.start("peripheral", "flash", testenv.Write(t, t.TempDir(), "new.hex", sim.Program(uno, "new", 500).IntelHex()), "--expect", "never", "--expect-seconds", "3")
	daemon.Until("the flash to begin", func() bool {
		return bytes.Contains(h.viaSocket("hardware_flash_history", "").Result, []byte(`"writing"`))
	})
	fillDisk(t, folder)
	var refusal *tools.Error
	for i := 0; i < 1500 && (refusal == nil || refusal.Code != tools.Unavailable); i++ {
		refusal = h.viaSocket("cron_remove", fmt.Sprintf(`{"name":%q}`, strings.Repeat("x", 900))).Error
	}
	wantParts(t, refusal.Message, "did not run", "the disk is full")
	flash.Wait()
	daemon.Await("new work is refused")
	daemon.Stop(syscall.SIGTERM)

	fillDisk(t, folder)
	daemon = h.daemon()
	wantParts(t, h.run("peripheral", "history", "--limit", "1", "--json"), `"rolled_back"`)
	wantParts(t, h.run("state", "status"), "Trouble: the disk is full", "free some space")
	h.run("state", "backup", filepath.Join(t.TempDir(), "elsewhere"))
	if h.addJob("refused").OK {
		t.Error("new work was taken")
	}
	testenv.Must(t, os.Remove(filepath.Join(folder, "filler")))
	result[struct{}](t, h.addJob("taken"))
	daemon.Await("the disk has room again")
	daemon.Until("its events", func() bool { return bytes.Contains(h.viaSocket("event_list", "").Result, []byte("disk_recovered")) })
	wantParts(t, h.run("call", "event_list"), "disk_full")
	h.run("state", "check")
	daemon.Stop(syscall.SIGTERM)

	makeReadOnly()
	if daemon = h.start("run"); daemon.Wait() != exitFailed {
		t.Error("it ran on a read-only disk")
	}
	wantParts(t, daemon.Output(), "read-only file system", "dmesg")
	h.run("state", "check")
}

func TestSnapshotIsNeverWhatFillsTheDisk(t *testing.T) {
	t.Parallel()
	folder, _ := smallDisk(t)
	testenv.Write(t, folder, "config.toml", `state.snapshot_every = "1s"`)
	filler, h := testenv.Write(t, folder, "filler", make([]byte, 10<<20)), host{t, folder}
	daemon := h.daemon()
	result[struct{}](t, h.addJob("one"))
	daemon.Await("snapshot_failed")
	wantParts(t, h.run("state", "status"), "Trouble: a snapshot needs")
	testenv.Must(t, os.Remove(filler))
	daemon.Until("a snapshot", func() bool { return bytes.Contains(h.viaSocket("state_status", "").Result, []byte(`"trouble":[]`)) })
	h.run("state", "check", h.database()+".snapshot-1")
}

func TestSweepIdleDaemonWritesNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, "device = 'shed'\nmqtt.broker = %q\nstate.snapshot_every = '1s'\ncron = [{ name = 'rare', schedule = '@yearly', tool = 'peripheral_list' }]", mosquitto.Start(t).URL())
	daemon := h.daemon()
	result[struct{}](t, h.addJob("one"))
	files := func() (list string) {
		testenv.Must(t, filepath.Walk(h.home, func(path string, info os.FileInfo, _ error) error {
			if info != nil {
				list += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		}))
		return list
	}
	quiet := 2 * time.Second
	if testenv.Thorough() {
		quiet = 70 * time.Second
	}
	// The job's audit record and the snapshot of it are the last writes.
	last, since := "", time.Now()
	daemon.Until("it to settle", func() bool {
		if now := files(); now != last {
			last, since = now, time.Now()
		}
		return strings.Contains(last, "snapshot-") && time.Since(since) > 2500*time.Millisecond
	})
	for since = time.Now(); time.Since(since) < quiet; time.Sleep(time.Second) {
		result[struct{}](t, h.viaSocket("cron_list", ""))
	}
	if now := files(); now != last {
		t.Errorf("before:\n%safter:\n%s", last, now)
	}
}

// withJobs returns a stopped host that has a snapshot with the job "early" in it.
func withJobs(t *testing.T) host {
	h := newHost(t, "")
	h.run("cron", "add", "early", "@yearly", "--tool", "peripheral_list")
	daemon := h.daemon()
	for i := range 20 {
		result[struct{}](t, h.addJob(fmt.Sprint("late", i)))
	}
	daemon.Stop(syscall.SIGTERM)
	return h
}

func TestSweepOfDamagedFiles(t *testing.T) {
	t.Parallel()
	source := withJobs(t)
	good, snapshot := testenv.Read(t, source.database()), testenv.Read(t, source.database()+".snapshot-1")
	used := (len(bytes.TrimRight(good, "\x00"))/os.Getpagesize() + 1) * os.Getpagesize() // less the reserve
	cases, recovered := 12, 0
	if testenv.Thorough() {
		cases = 600
	}
	for seed := range cases {
		bad, how := damage.Apply(good[:used], uint64(seed))
		t.Run(how, func(t *testing.T) {
			h := newHost(t, "")
			testenv.Write(t, h.home, "edgeclaw.db", bad)
			testenv.Write(t, h.home, "edgeclaw.db.snapshot-1", snapshot)
			if seed/6%2 == 1 { // a command meets it first, and may fail once
				if first := h.start("cron", "list"); first.Wait() > exitFailed {
					t.Errorf("the command crashed")
				}
			}
			daemon := h.daemon()
			daemon.Until("it to take work", func() bool { return h.addJob("new").OK })
			result[struct{}](t, h.viaSocket("state_check", ""))
			jobs := string(h.viaSocket("cron_list", "").Result)
			if status := daemon.Stop(syscall.SIGTERM); status != 0 {
				t.Errorf("it ended with status %d", status)
			}
			if aside, err := os.ReadFile(h.database() + ".aside-1"); err == nil {
				recovered++
				wantParts(t, daemon.Output()+jobs, "STATE LOST", `"early"`)
				if !bytes.Equal(aside, bad) {
					t.Error("the damaged file was changed")
				}
			} else if seed%6 < 4 { // only a flipped bit in a text can pass unseen
				wantParts(t, jobs, `"early"`, `"late18"`)
			}
		})
	}
	if t.Logf("%d of %d files were set aside", recovered, cases); recovered < cases/6 {
		t.Error("that is too few")
	}
}

func TestDamageUnderTheDaemonEndsInRecovery(t *testing.T) {
	t.Parallel()
	h := withJobs(t)
	daemon := h.daemon()
	testenv.Must(t, os.Truncate(h.database(), int64(2*os.Getpagesize())))
	// The first call meets the damage, unless a part that is still starting already has.
	daemon.Until("it to take work again", func() bool { return h.addJob("new").OK })
	daemon.Await("STATE LOST")
	wantParts(t, h.run("cron", "list"), "early", "new")
	wantParts(t, h.run("state", "status"), "found damaged", "aside-1")
}

func TestSweepKillWhileCompactingLosesNothing(t *testing.T) {
	t.Parallel()
	h, rounds := withJobs(t), 3
	if testenv.Thorough() {
		rounds = 100
	}
	for round := range rounds {
		daemon := h.daemon()
		result[struct{}](t, h.addJob(fmt.Sprint("round", round%10)))
		var compactor sync.WaitGroup
		compactor.Go(func() {
			for ok := true; ok; {
				ok = h.viaSocket("state_compact", "").OK
			}
		})
		daemon.Until("a draft", func() bool {
			drafts, _ := filepath.Glob(h.database() + ".draft-*")
			return len(drafts) > 0
		})
		time.Sleep(time.Duration(round) * 100 * time.Microsecond)
		daemon.Stop(syscall.SIGKILL)
		compactor.Wait()
		h.run("state", "check")
		wantParts(t, h.run("cron", "list"), "late19", fmt.Sprint("round", round%10))
		if left, _ := filepath.Glob(h.database() + ".[ad]*"); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	}
}

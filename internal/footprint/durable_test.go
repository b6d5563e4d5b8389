package footprint

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

const (
	callerCount, rounds = 8, 5
	// slowSync is of the order of an SD card's.
	slowSync = 5 * time.Millisecond
)

func aWrite(caller int) string {
	return fmt.Sprintf(`"tool":"serial_write","args":{"board":"uno%d","text":"x"}`, caller)
}

func (r *row) aboveBareCommits() *row {
	r.targets = []target{{subject: defaultColumn, times: 1, against: r.of(floorColumn), text: "> bare bbolt commits", atLeast: true}}
	return r
}

// writers start a daemon with a board for each.
func (b *bench) writers(under ...string) (callers []*caller, stop func()) {
	s := b.own(defaultColumn, defaultBuild, callerCount)
	s.under = under
	i := b.start(s)
	callers = b.callersOf(i, callerCount)
	together(callers, 4*callerCount, aWrite) // opening a port restarts its board
	return callers, func() { i.daemon.Stop(syscall.SIGTERM) }
}

func (b *bench) durableCommands(results *table) {
	const perRound = 2000
	rate := results.row("Durable commands a second, eight callers on eight boards", "%.0f").aboveBareCommits()
	inOrder := results.row("The same, all changing the stored state, so in turn", "%.0f")
	reads := results.row("Reads or bare echoes a second, eight callers", "%.0f")
	callers, stop := b.writers()
	defer stop()
	echo := b.start(b.floor())
	defer echo.daemon.Stop(syscall.SIGKILL)
	echoCallers := b.callersOf(echo, callerCount)
	for range rounds {
		rate.add(defaultColumn, together(callers, perRound, aWrite))
		rate.add(floorColumn, b.bareCommits(perRound, 0))
		inOrder.add(defaultColumn, together(callers, perRound/4, func(int) string { return aPublish }))
		reads.add(defaultColumn, together(callers, perRound, func(int) string { return aRead }))
		reads.add(floorColumn, together(echoCallers, perRound, aWrite))
	}
}

func (b *bench) durableCommandsOnASlowDisk(results *table) {
	const perRound = 200
	rate := results.row(fmt.Sprintf("Durable commands a second, with %d ms added to each sync", slowSync.Milliseconds()), "%.0f").aboveBareCommits()
	callers, stop := b.writers(testenv.Program(b.t, "strace", "strace"), "--daemonize", "-f", "--seccomp-bpf", "-o", os.DevNull,
		"-e", "trace=fsync,fdatasync", "-e", fmt.Sprint("inject=fsync,fdatasync:delay_exit=", slowSync.Microseconds()))
	defer stop()
	for range rounds {
		rate.add(defaultColumn, together(callers, perRound, aWrite))
		rate.add(floorColumn, b.bareCommits(perRound/2, slowSync))
	}
}

// bareCommits is the rate a second of commits of one 200-byte value.
func (b *bench) bareCommits(count int, addedToASync time.Duration) float64 {
	const syncsOfACommit = 2
	db, err := bolt.Open(filepath.Join(b.t.TempDir(), "db"), 0o600, nil)
	testenv.Must(b.t, err)
	defer db.Close()
	began := time.Now()
	for range count {
		testenv.Must(b.t, db.Update(appendRecord))
	}
	return float64(count) / (time.Since(began) + time.Duration(count*syncsOfACommit)*addedToASync).Seconds()
}

func appendRecord(tx *bolt.Tx) error {
	records, err := tx.CreateBucketIfNotExists([]byte("records"))
	if err != nil {
		return err
	}
	id, _ := records.NextSequence() // it fails only in a read-only transaction
	return records.Put(binary.BigEndian.AppendUint64(nil, id), make([]byte, 200))
}

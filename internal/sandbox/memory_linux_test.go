package sandbox

import (
	"errors"
	"testing"
	"time"
)

func TestAFamilyThatOutgrowsItsMemoryIsStopped(t *testing.T) {
	// Each dd holds one block for as long as nothing reads it.
	const hog = "setsid dd if=/dev/zero bs=12M count=1 | sleep 600 & "
	eachSandbox(t, func(t *testing.T, s site) {
		small := script("dd if=/dev/zero bs=12M count=1 | { sleep 0.1; wc -c; }")
		small.Memory = 20 << 20
		if got := s.run(t, small); got.stdout != "12582912\n" {
			t.Errorf("within its limit: got %+v", got)
		}
		large := script(hog + hog + "wait")
		large.Memory = small.Memory
		if result, err := s.Run(t.Context(), large); !errors.Is(err, ErrMemory) || result.ExitCode != 137 {
			t.Errorf("got %+v, %v", result, err)
		}
	}, None)
}

func TestMemoryThatForksShareCountsOnce(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		forks := script(`text=$(head -c 4M /dev/zero | tr '\0' x); for i in $(seq 16); do (sleep 0.5; :) & done; wait; echo ${#text}`)
		forks.Memory = 40 << 20
		if got := s.run(t, forks); got.stdout != "4194304\n" {
			t.Errorf("got %+v", got)
		}
	}, None)
}

func TestAChildCannotLeaveTheFamilyThatIsMeasured(t *testing.T) {
	eachSandbox(t, func(t *testing.T, s site) {
		if got := s.run(t, Command{Args: []string{"bash", "-c", "ulimit -n 100 && echo other; ulimit -x 1"}}); got.code == 0 || got.stdout != "other\n" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestOnlyASteadyFamilyIsMeasuredLessOften(t *testing.T) {
	const room = 64 << 20
	pause := shortestPause
	for range 25 {
		pause = nextPause(pause, 0, 4096, room)
	}
	if pause != longestPause {
		t.Errorf("a steady family is measured every %v", pause)
	}
	if growing, full := nextPause(pause, 0, room/8, room), nextPause(pause, 0, -4096, -1); growing != shortestPause || full != shortestPause {
		t.Errorf("a growing one is measured every %v, and a full one every %v", growing, full)
	}
	if slow := nextPause(pause, 9*time.Millisecond, room, room); slow != 90*time.Millisecond {
		t.Errorf("on a slow host it is measured every %v", slow)
	}
}

func BenchmarkMeasuringAFamily(b *testing.B) {
	m := meter{family: family{mark: 1 << 30}}
	for b.Loop() {
		m.memory()
	}
}

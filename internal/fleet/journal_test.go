package fleet

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func sampleJournal() []byte {
	board := Entry{Result: Result{"shed", "pump", Pending, Waiting}}
	return bytes.Join([][]byte{
		encodeLine(header{Format: journalFormat, Plan: newPlan()}),
		encodeLine(change{Phase: Running, Entries: []Entry{board}}),
		encodeLine(change{Entries: []Entry{board.as(Unknown, "sent")}}),
		encodeLine(change{Entries: []Entry{board.as(Updated, "healthy")}}),
	}, nil)
}

func TestOnlyTheLastLineMayBeLost(t *testing.T) {
	whole := sampleJournal()
	last := bytes.LastIndexByte(whole[:len(whole)-1], '\n') + 1
	for at := range whole {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 4
		if at == last-1 {
			continue // that makes one line of the last two
		}
		if _, _, sound, err := replay(bytes.NewReader(flipped)); at < last && err == nil || at >= last && (err != nil || sound != int64(last)) {
			t.Fatalf("with byte %d flipped, %d bytes are sound: %v", at, sound, err)
		}
		if _, sum, _, err := replay(bytes.NewReader(whole[:at])); at >= last && (err != nil || sum.entries[key{"shed", "pump"}].State != Unknown) {
			t.Fatalf("cut at byte %d, it has %v: %v", at, sum.entries, err)
		}
	}
}

func TestEachFormatIsReadOrNamed(t *testing.T) {
	report, err := Shelf("testdata").Report("format1")
	if err != nil || report.Phase != Halted || report.Counts[Updated] != 1 || report.Counts[RolledBack] != 1 || report.Counts[Pending] != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
	if _, _, _, err := replay(bytes.NewReader(encodeLine(map[string]any{"format": 2, "plan": 7}))); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestARolloutHasOneRunnerAndItsOwnFirmware(t *testing.T) {
	shelf := Shelf(t.TempDir())
	rollout, err := shelf.Create(newPlan(), []byte("new"), nil)
	testenv.Must(t, err)
	if _, err := shelf.Open("r"); err == nil || tools.AsError(err).Code != tools.Busy {
		t.Errorf("a second runner got %v", err)
	}
	if _, err := shelf.Create(newPlan(), nil, nil); err == nil {
		t.Error("its name was given twice")
	}
	running := shelf.List()[0].Phase
	testenv.Must(t, rollout.Close())
	if left := shelf.List()[0].Phase; running != Running || left != Incomplete {
		t.Errorf("it was %s, and then %s", running, left)
	}
	testenv.Must(t, os.WriteFile(shelf.path("r", firmwareName), []byte("other"), 0o600))
	if _, err := rollout.Firmware(); err == nil {
		t.Error("another file passed for its firmware")
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(sampleJournal(), []byte(`{"accept":true,"boards":[{"device":"shed","fault":true}]}`))
	f.Fuzz(func(t *testing.T, journal, line []byte) {
		journal = append(append(append(bytes.Clone(journal), checksum(line)...), line...), '\n')
		head, sum, sound, err := replay(bytes.NewReader(journal))
		if err != nil {
			return
		}
		_, again, _, err := replay(bytes.NewReader(journal[:sound]))
		if err != nil || fmt.Sprint(sum.report(head.Plan)) != fmt.Sprint(again.report(head.Plan)) {
			t.Errorf("without its torn end it reads differently: %v", err)
		}
	})
}

// BenchmarkJournal writes a whole rollout's journal, with its syncs, and reads it back.
func BenchmarkJournal(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			entries := make([]Entry, count)
			for i := range entries {
				entries[i].Result = Result{fmt.Sprint("device-", i), "pump", Pending, Waiting}
			}
			for b.Loop() {
				shelf := Shelf(b.TempDir())
				rollout, err := shelf.Create(newPlan(), nil, entries)
				testenv.Must(b, err)
				each(entries, 100, func(entry Entry) {
					rollout.record(change{Entries: []Entry{entry.as(Unknown, "a flash was sent, and has not been answered")}})
					rollout.record(change{Entries: []Entry{entry.as(Updated, "version 2, healthy")}})
				})
				testenv.Must(b, rollout.Close())
				if report, err := shelf.Report("r"); report.Counts[Updated] != count {
					b.Fatal(report.Counts, err)
				}
				b.ReportMetric(float64(len(testenv.Read(b, shelf.path("r", journalName)))/count), "B/board")
			}
		})
	}
}

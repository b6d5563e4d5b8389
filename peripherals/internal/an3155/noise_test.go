package an3155

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/line"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// noise drops, doubles or corrupts one byte in every so many.
func noise(seed, stream uint64, every int) func([]byte) []byte {
	random := rand.New(rand.NewPCG(seed, stream))
	return func(data []byte) (noisy []byte) {
		for _, value := range data {
			switch random.IntN(3 * every) {
			case 0:
			case 1:
				noisy = append(noisy, value, value)
			case 2:
				noisy = append(noisy, value^byte(1+random.IntN(255)))
			default:
				noisy = append(noisy, value)
			}
		}
		return noisy
	}
}

// As in a flash, a failed link gets a new one, and a unit that reads back wrong
// is written again. No read may lie, and no other unit may change.
func TestANoisyWireGivesTheRightBytesOrLinkFailed(t *testing.T) {
	for seed := range map[bool]uint64{false: 60, true: 6000}[testenv.Thorough()] {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, simulator.Options{Board: entry(t, []string{"f103rb", "g071rb", "f401re"}[seed%3])})
				r.connect()
				every := 400 << (seed % 4)
				r.tamper(noise(seed, 0, every), noise(seed, 1, every))
				unit := r.entry.Units()[1+seed%2]
				want, got := r.content(unit), make([]byte, 1024)
				for links := 1; !bytes.Equal(r.chip.Flash(), r.want) || !bytes.HasPrefix(want, got); links++ {
					if links > 12 {
						r.checkFlash()
						t.Fatal("no link could read")
					}
					bootloader, _, err := Connect(t.Context(), r.wire, Options{Board: r.entry, Baud: 115200})
					if err == nil {
						err = bootloader.Write(t.Context(), unit.Start, want)
					}
					if err == nil {
						err = bootloader.Read(t.Context(), unit.Start, got)
					}
					if err == nil && !bytes.HasPrefix(r.chip.Flash()[unit.Start-flashStart:], got) {
						t.Fatal("Read returned what the flash does not hold")
					}
					if err != nil && tools.AsError(err).Code != peripherals.LinkFailed {
						t.Fatalf("noise was taken for %s: %v", tools.AsError(err).Code, err)
					}
				}
			})
		})
	}
}

func TestANewLinkFindsItsWayOutOfAnyCommandAndErasesNothing(t *testing.T) {
	for id, commands := range map[string][]string{
		"f103rb": {"\x43\xbc\x00\x03\x03", "\x11\xee\x08\x00\x00\x00\x08\xff\x00", "\x21\xde\x08\x00\x00\x00\x08"},
		"l432kc": {"\x44\xbb\x00\x00\x00\x03\x03", "\x31\xce\x08\x01\x00\x00\x09\xff\x01\x02\x03"},
	} {
		for _, command := range commands {
			for cut := range len(command) {
				t.Run(fmt.Sprintf("%s/%x", id, command[:cut]), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						r := newRig(t, simulator.Options{Board: entry(t, id)})
						r.connect()
						testenv.Must(t, r.wire.Send([]byte(command[:cut])))
						if got := r.connect().Identity().Signature; got != r.entry.Chip.Signature || r.chip.Stats().UnitWrites > 0 {
							t.Errorf("signature %q, and %+v", got, r.chip.Stats())
						}
						r.checkFlash()
					})
				})
			}
		}
	}
}

func TestAProgramsBytesAreNeverTakenForACommandThatHarms(t *testing.T) {
	for name, command := range map[string]string{"protect": "\x82\x7d", "unprotect": "\x92\x6d", "erase all": "\x44\xbb\xff\xff\x00"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, simulator.Options{Board: entry(t, "f030r8")})
				bootloader, unit := r.connect(), r.entry.Units()[1]
				page := r.content(unit)
				copy(page[256:], "\x01\x02\x03\x04\x05"+command)
				struck := false
				r.tamper(func(frame []byte) []byte {
					if !struck && bytes.HasPrefix(frame, []byte{0xff, 1, 2, 3}) {
						frame[0], struck = 3, true // the frame now ends just before the command
					}
					return frame
				}, nil)
				testenv.Must(t, bootloader.Write(t.Context(), unit.Start, page))
				if r.checkFlash(); !struck {
					t.Error("the frame was never seen")
				}
			})
		})
	}
}

func TestAByteTooManyDoesNotShiftTwoReadingsAlike(t *testing.T) {
	for name, c := range map[string]struct {
		extra   func(reply []byte) byte
		strikes int
	}{
		"one ACK, before a block that ends in its value": {func([]byte) byte { return ack }, 1},
		"the same byte doubled twice":                    {func(reply []byte) byte { return reply[0] }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, simulator.Options{Board: entry(t, "f030r8")})
				bootloader, got := r.connect(), make([]byte, 6)
				offset := 1000 + bytes.IndexByte(r.want[1005:], ack)
				r.slow.Store(true) // what is left over is still on its way at the next request
				r.tamper(nil, func(reply []byte) []byte {
					if len(reply) == len(got) && c.strikes > 0 {
						c.strikes--
						return append([]byte{c.extra(reply)}, reply...)
					}
					return reply
				})
				testenv.Must(t, bootloader.Read(t.Context(), flashStart+uint32(offset), got))
				if !bytes.HasPrefix(r.want[offset:], got) || c.strikes > 0 {
					t.Errorf("read % x", got)
				}
			})
		})
	}
}

// scripted answers each write with its next reply: a length, and that many bytes.
type scripted struct {
	line.Port
	script  []byte
	replies chan []byte
}

func (s *scripted) Write(data []byte) (int, error) {
	if len(s.script) > 0 {
		end := min(len(s.script), 1+int(s.script[0]))
		s.replies <- s.script[1:end]
		s.script = s.script[end:]
	}
	return len(data), nil
}

func (s *scripted) Read(data []byte) (int, error) {
	reply, open := <-s.replies
	if !open {
		return 0, io.EOF
	}
	return copy(data, reply), nil
}

func (s *scripted) Close() error { close(s.replies); return nil }

func FuzzAnyRepliesEndInTimeWithAKnownError(f *testing.F) {
	const id, get, read = "\x05\x79\x01\x04\x40\x79", "\x06\x79\x02\x31\x11\x44\x79", "\x01\x79\x01\x79\x05\x79\x40\x00\xff\xff"
	f.Add([]byte("\x01\x79" + id + get + get + id + id + id + id + read + read + id + read + read + id))
	f.Add([]byte("\x01\x1f\x04\x79\x00\x04\x79\x02\x79\xff"))
	f.Add([]byte("\x05hello"))
	board := entry(f, "f030r8")
	f.Fuzz(func(t *testing.T, script []byte) {
		synctest.Test(t, func(t *testing.T) {
			wire := line.New(&scripted{script: script, replies: make(chan []byte)}, "the script")
			defer wire.Close()
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			bootloader, heard, err := Connect(ctx, wire, Options{Board: board, Baud: 9600, JustReset: true})
			if err == nil {
				err = bootloader.Read(ctx, flashStart, make([]byte, 4))
			}
			if err == nil {
				err = bootloader.Write(ctx, flashStart, make([]byte, 1024))
			}
			if len(heard) > maxHeard || err != nil && bootloader != nil && tools.AsError(err).Hint == "" || ctx.Err() != nil {
				t.Errorf("heard %d bytes, and failed with %v", len(heard), err)
			}
		})
	})
}

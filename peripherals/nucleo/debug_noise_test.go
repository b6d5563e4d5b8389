package nucleo

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
	"github.com/edgeclaw/edgeclaw/tools"
)

// debugNoise drops, doubles or changes a byte now and then. It spares the two
// bursts after a fault, because an 8-bit sum cannot see two in one packet.
type debugNoise struct {
	net.Conn
	random   *rand.Rand
	quiet    int
	incoming bytes.Buffer
}

func (n *debugNoise) disturb(data []byte) []byte {
	if n.quiet--; n.quiet >= 0 || len(data) == 0 || n.random.IntN(25) > 0 {
		return data
	}
	n.quiet = 2
	at := []int{0, len(data) - 1, n.random.IntN(len(data))}[n.random.IntN(3)]
	replacement := [][]byte{nil, {data[at], data[at]}, {byte(n.random.Uint32())}, {"+-$#"[n.random.IntN(4)]}}[n.random.IntN(4)]
	return bytes.Join([][]byte{data[:at], replacement, data[at+1:]}, nil)
}

func (n *debugNoise) Write(data []byte) (int, error) {
	_, err := n.Conn.Write(n.disturb(data))
	return len(data), err
}

func (n *debugNoise) Read(data []byte) (int, error) {
	for n.incoming.Len() == 0 {
		count, err := n.Conn.Read(data)
		if err != nil {
			return 0, err
		}
		n.incoming.Write(n.disturb(data[:count]))
	}
	return n.incoming.Read(data)
}

func TestGDBWayTellsTheTruthOnANoisyWire(t *testing.T) {
	const seeds = 100
	retried := 0
	for seed := range uint64(seeds) {
		debugRun(t, fmt.Sprint(seed), func(t *testing.T) {
			r, ctx := newDebugRig(t, "nucleo-f030r8", "old"), t.Context()
			random := rand.New(rand.NewPCG(seed, 0))
			r.wrap = func(conn net.Conn) net.Conn { return &debugNoise{Conn: conn, random: random} }
			image := simulator.Program(r.Board(), "new", 2500)
			attempt := func() error {
				link, err := r.Connect(ctx, peripherals.ForFlashing)
				if err != nil {
					return err
				}
				defer link.Close(ctx)
				held := make([]byte, 3000)
				if err := link.Read(ctx, boards.Flash, 0x08000000, held); err != nil {
					return err
				}
				if !bytes.HasPrefix(r.chip.Flash(), held) || link.Identity().Signature != "440" {
					t.Error("a read returned what the chip does not hold")
				}
				return debugFlash(ctx, link, r.Board(), image)
			}
			for tries := 0; ; tries++ {
				err := attempt()
				if err == nil {
					retried += min(tries, 1)
					break
				}
				// A lost or doubled zero byte leaves the sum as it was. Only verifying finds that.
				code := tools.AsError(err).Code
				if tries == 50 || code != peripherals.LinkFailed && code != peripherals.NoAnswer && code != peripherals.VerifyFailed {
					t.Fatalf("try %d: %s: %v", tries, code, err)
				}
			}
			if !bytes.HasPrefix(r.chip.Flash(), image.Segments[0].Data) {
				t.Error("the flash is not the image")
			}
		})
	}
	if retried == 0 || retried == seeds {
		t.Errorf("%d of %d runs needed a new link: the noise tests nothing", retried, seeds)
	}
}

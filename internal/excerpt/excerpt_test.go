package excerpt

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestExcerptAccountsForEveryByte(t *testing.T) {
	const kept = 1 << 10
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, kept, 2 * kept, 2*kept + 1, 5 * kept} {
		for range 20 {
			var written strings.Builder
			for written.Len() < size-4 {
				written.WriteString([]string{"a", "é", "€", "🌱"}[random.IntN(4)])
			}
			text := written.String() + strings.Repeat("a", size-written.Len())
			e := Buffer{Head: kept, Tail: kept}
			for rest := text; rest != ""; {
				n, _ := e.Write([]byte(rest[:min(len(rest), random.IntN(2*kept))]))
				rest = rest[n:]
			}
			want := text
			if size > 2*kept {
				head, tail := strings.ToValidUTF8(text[:kept], ""), strings.ToValidUTF8(text[size-kept:], "")
				want = head + Marker + tail
			}
			if got := e.String(); got != want || e.Total() != int64(size) || e.Truncated() != (size > 2*kept) {
				t.Fatalf("%d bytes became %d, want %d", size, len(got), len(want))
			}
		}
	}
}

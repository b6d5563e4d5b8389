package shell

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestExcerptAccountsForEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, kept, 2 * kept, 2*kept + 1, 5 * kept} {
		for range 20 {
			var written strings.Builder
			for written.Len() < size-4 {
				written.WriteString([]string{"a", "é", "€", "🌱"}[random.IntN(4)])
			}
			text := written.String() + strings.Repeat("a", size-written.Len())
			var e excerpt
			for rest := text; rest != ""; {
				n, _ := e.Write([]byte(rest[:min(len(rest), random.IntN(2*kept))]))
				rest = rest[n:]
			}
			want := text
			if size > 2*kept {
				head, tail := strings.ToValidUTF8(text[:kept], ""), strings.ToValidUTF8(text[size-kept:], "")
				want = fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", head, size-len(head)-len(tail), tail)
			}
			if got := e.String(); got != want {
				t.Fatalf("%d bytes became %d, want %d", size, len(got), len(want))
			}
		}
	}
}

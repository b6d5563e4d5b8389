package resident

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards/firmware"
)

func siftAll(data []byte, chunk int) (own string, ids []string, hellos int) {
	var s sieve
	for part := range slices.Chunk(data, chunk) {
		own += string(s.sift(part, true, func(r reply) { ids = append(ids, r.ID) }, func() { hellos++ }))
	}
	return own + string(s.held), ids, hellos
}

func TestRepliesAreTakenOutOfAnyOutputAndNothingElseIs(t *testing.T) {
	hello := firmware.Hello + "\r\n"
	pieces := []string{
		"T=21", ".5\r\n", "{", `{"id":`, `{"id":"1","ok":true,"result":"pong"}` + "\n", hello, hello[:20], "\x00\xff",
		`{"id":"~cut","ok":tr`, strings.Repeat("x", maxReply), "reply", "reply",
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var all, own string
		var ids []string
		for i := range 8 {
			if piece := pieces[random.IntN(len(pieces))]; piece == "reply" {
				ids = append(ids, fmt.Sprint("~", i))
				all += fmt.Sprintf(`{"id":"~%d","ok":true,"result":"done"}`, i) + "\r\n"[i%2:]
			} else {
				all, own = all+piece, own+piece
			}
		}
		gotOwn, gotIDs, hellos := siftAll([]byte(all), 1+random.IntN(50))
		if gotOwn != own || !slices.Equal(gotIDs, ids) || hellos != strings.Count(own, firmware.Hello) {
			t.Fatalf("%q\ngave %q, %q and %d hellos", all, gotOwn, gotIDs, hellos)
		}
	}
}

func FuzzSieve(f *testing.F) {
	f.Add([]byte(`T={"id":"~1","ok":true,"result":"1"}`+"\r\n21"+firmware.Hello), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, chunk uint8) {
		own, ids, hellos := siftAll(data, 1+int(chunk))
		wholeOwn, wholeIDs, wholeHellos := siftAll(data, 1+len(data))
		if own != wholeOwn || !slices.Equal(ids, wholeIDs) || hellos != wholeHellos || len(ids) == 0 && !bytes.Equal([]byte(own), data) {
			t.Errorf("in parts it gave %q and %q, and whole %q and %q", own, ids, wholeOwn, wholeIDs)
		}
	})
}

package commands

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"time"
	"unique"

	"github.com/edgeclaw/edgeclaw/tools"
)

// keptIDs is how many answered commands are remembered, for each key and for the
// unsigned. Large replies do not lower it: past keptReplyBytes the oldest lose only their text.
const keptIDs, keptReplyBytes = 10_000, 8 << 20

// history knows a repeat of an answered command without the disk. It is the one
// thing that grows with each command, so it keeps 48 bytes of each.
type history struct {
	seed maphash.Seed
	// Both are oldest first. The ids' hashes stand apart, to be searched quickly.
	ids   []uint64
	memos []memo

	replyBytes int
	countOf    map[string]int // by key
}

type memo struct {
	number uint64
	digest uint64 // the first half
	signed int64  // in Unix microseconds, rounded up
	size   int    // of its reply, while that is stored
	kind   unique.Handle[kind]
}

// kind is what many commands have in common.
type kind struct {
	key, tool string
	failure   tools.Code
}

func (m memo) signedAt() time.Time { return time.UnixMicro(m.signed).UTC() }

func (h *history) hash(id string) uint64 { return maphash.String(h.seed, id) }

func (h *history) add(e *entry) {
	digest, _ := strconv.ParseUint(e.Digest[:len(e.Digest)/2], 16, 64) // a damaged one matches no request
	h.ids = append(h.ids, h.hash(e.name().id))
	h.memos = append(h.memos, memo{
		number: e.number, digest: digest, signed: e.Signed.Add(time.Microsecond - 1).UnixMicro(), size: e.size,
		kind: unique.Make(kind{e.Key, e.Tool, e.Failure}),
	})
	h.replyBytes += e.size
	h.countOf[e.Key]++
}

// find rebuilds as much of the newest command of that name as a repeat needs.
func (h *history) find(wanted name) *entry {
	hash := h.hash(wanted.id)
	for i, id := range slices.Backward(h.ids) {
		if id != hash {
			continue
		}
		if m, k := h.memos[i], h.memos[i].kind.Value(); k.key == wanted.key {
			return &entry{number: m.number, record: record{
				ID: wanted.id, Key: k.key, Digest: fmt.Sprintf("%016x", m.digest), Tool: k.tool, State: answered, Failure: k.failure,
			}}
		}
	}
	return nil
}

// newest has the numbers of the commands that who may see, with this id unless it is empty.
func (h *history) newest(who tools.Principal, id string, limit int) (numbers []uint64) {
	hash := h.hash(id)
	for i := len(h.ids) - 1; i >= 0 && len(numbers) < limit; i-- {
		if m := h.memos[i]; (id == "" || h.ids[i] == hash) && who.SpeaksFor(sender(m.kind.Value().key)) {
			numbers = append(numbers, m.number)
		}
	}
	return numbers
}

// overdue is whether retention needs a commit of its own. Short of that, it rides with the next arrival.
func (h *history) overdue() bool { return h.replyBytes > keptReplyBytes+keptReplyBytes/4 }

// surplus is what retention lets go: whole commands, and the replies of others.
func (h *history) surplus() (whole, replies []memo) {
	over, bytes := map[string]int{}, h.replyBytes
	for key, count := range h.countOf {
		if count > keptIDs {
			over[key] = count - keptIDs
		}
	}
	for _, m := range h.memos {
		switch key := m.kind.Value().key; {
		case over[key] > 0:
			if over[key]--; over[key] == 0 {
				delete(over, key)
			}
			whole, bytes = append(whole, m), bytes-m.size
		case bytes > keptReplyBytes && m.size > 0:
			replies, bytes = append(replies, m), bytes-m.size
		case bytes <= keptReplyBytes && len(over) == 0:
			return whole, replies
		}
	}
	return whole, replies
}

// shed takes out a surplus, which is in the history's own order.
func (h *history) shed(whole, replies []memo) {
	kept, next := 0, 0
	for ; len(whole)+len(replies) > 0; next++ {
		m := h.memos[next]
		if len(whole) > 0 && m.number == whole[0].number {
			whole, h.replyBytes = whole[1:], h.replyBytes-m.size
			h.countOf[m.kind.Value().key]--
			continue
		}
		if len(replies) > 0 && m.number == replies[0].number {
			replies, h.replyBytes, m.size = replies[1:], h.replyBytes-m.size, 0
		}
		h.ids[kept], h.memos[kept] = h.ids[next], m
		kept++
	}
	h.ids, h.memos = slices.Delete(h.ids, kept, next), slices.Delete(h.memos, kept, next)
}

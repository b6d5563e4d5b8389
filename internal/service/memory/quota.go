package memory

import (
	"cmp"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Quota bounds all memories together. A zero field has its default.
type Quota struct {
	Memories int
	// Bytes count the texts and their index, and not their vectors.
	Bytes int
}

func (q Quota) withDefaults() Quota {
	return Quota{cmp.Or(q.Memories, 20_000), cmp.Or(q.Bytes, 32<<20)}
}

// SetQuota may be called at any time. A lower one deletes nothing.
func (s *Service) SetQuota(quota Quota) { s.quota.Store(new(quota.withDefaults())) }

// check keeps the last quarter for the host's user, whom nobody can then crowd out.
// What does not grow always fits.
func (q Quota) check(who tools.Principal, before, after totals) error {
	memories, size := q.Memories, q.Bytes
	if !isUser(who) {
		memories, size = memories/4*3, size/4*3
	}
	if after.Memories > max(memories, before.Memories) || after.Bytes > max(size, before.Bytes) {
		return tools.Errorf(tools.TooLarge, "the memory is full: %q may fill it to %d memories or %d MiB", source(who), memories, size>>20).
			WithHint("make room with memory_forget, or raise max_memories and max_bytes under [memory]")
	}
	return nil
}

package outbox

import (
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func TestRepliesDoNotWaitForTheBacklogToBeRead(t *testing.T) {
	for _, statesSequence := range []bool{true, false} {
		bubble(t, Quota{Messages: 6}, func(t *testing.T, r *rig) {
			r.queue("mqtt:a 1", "reply:old kept", "mqtt:a:0 x", "mqtt:a 2", "mqtt:a 3", "mqtt:a 4")
			if !statesSequence {
				testenv.Must(t, r.db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte(waitingBucket)).SetSequence(0) }))
			}
			r.reopen()
			r.WillRun()
			r.queue("mqtt:a 5", "reply:new made")
			r.turn <- struct{}{}
			_, end, err := r.begin(t.Context(), "")
			testenv.Must(t, err)
			defer end()
			r.PutLazy(message("mqtt:a 6"))
			r.setOnline(true)
			same(t, "before the backlog is read", r.texts("old")+" "+r.texts("new")+" "+r.texts("a"), "kept made ")
			testenv.Must(t, r.load())
			same(t, "after, less what the quota drops", r.texts("a")+" "+r.texts("a:0"), "2 3 4 5 6 x")
		})
	}
}

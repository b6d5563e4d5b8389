package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
)

const maxDead, maxDeadBytes = 1000, 4 << 20

// deadLetter is a message that was refused for good.
type deadLetter struct {
	record
	RefusedAt time.Time    `json:"refused_at"`
	Error     *tools.Error `json:"error"`
}

func (o *Outbox) bury(r record, cause *tools.Error) {
	o.sequence++
	letter := deadLetter{r, time.Now().UTC().Truncate(time.Second), cause}
	o.unsaved.set(place{deadBucket, fmt.Sprintf("%016x", o.sequence)}, jsontext.Of(letter))
	o.unsaved.commitWithin(repeatWindow)
	o.countLoss(&o.losses.Dead, r.address(), cause)
}

// trimDead keeps the newest dead letters.
func trimDead(tx *bolt.Tx) error {
	var keys []string
	var sizes []int
	bytes := 0
	each(tx, deadBucket, func(key string, text []byte) {
		keys, sizes, bytes = append(keys, key), append(sizes, len(text)), bytes+len(text)
	})
	for i := 0; len(keys)-i > maxDead || bytes > maxDeadBytes; i++ {
		if err := write(tx, place{deadBucket, keys[i]}, nil); err != nil {
			return err
		}
		bytes -= sizes[i]
	}
	return nil
}

// operates reports whether a caller is the host's own user, to whom all messages are open.
func operates(who tools.Principal) bool { return who.Origin.Local() && !who.Model }

// eachDead visits the dead letters that who may see, oldest first, saved or not.
// visit must not change the bucket.
func eachDead(tx *bolt.Tx, unsaved map[string][]byte, who tools.Principal, visit func(key string, letter deadLetter)) {
	show := func(key string, text []byte) {
		var letter deadLetter
		_ = json.Unmarshal(text, &letter) // a damaged one shows as blank, and can be dropped
		if operates(who) || letter.By != nil && *letter.By == who {
			visit(key, letter)
		}
	}
	each(tx, deadBucket, func(key string, text []byte) {
		delete(unsaved, key)
		show(key, text)
	})
	for _, key := range slices.Sorted(maps.Keys(unsaved)) {
		show(key, unsaved[key])
	}
}

// viewDead writes nothing, and so works on a full disk.
func (o *Outbox) viewDead(who tools.Principal, visit func(deadLetter)) error {
	unsaved := map[string][]byte{}
	o.mu.Lock()
	for at, c := range o.unsaved.changes {
		if at.bucket == deadBucket {
			unsaved[at.key] = c.text
		}
	}
	o.mu.Unlock()
	return o.options.Store.View(func(tx *bolt.Tx) error {
		eachDead(tx, unsaved, who, func(_ string, letter deadLetter) { visit(letter) })
		return nil
	})
}

type deadListArgs struct {
	Limit int `json:"limit,omitempty" default:"20" min:"1" max:"200"`
}

type deadListing struct {
	Count   int          `json:"count"`
	Letters []deadLetter `json:"dead_letters"`
}

func (o *Outbox) listDead(ctx context.Context, args deadListArgs) (deadListing, error) {
	list := deadListing{Letters: []deadLetter{}}
	err := o.viewDead(tools.Caller(ctx), func(letter deadLetter) {
		letter.record = record{Message: letter.Message, Reading: clock.Reading{Time: letter.Mended()}, By: letter.By}
		list.Count++
		list.Letters = append(list.Letters[max(0, len(list.Letters)+1-args.Limit):], letter)
	})
	slices.Reverse(list.Letters)
	return list, err
}

type deadChoice struct {
	ID  string `json:"id,omitempty" alias:"message_id"`
	All bool   `json:"all,omitempty"`
}

func (c deadChoice) check() error {
	if c.All == (c.ID != "") {
		return tools.Errorf(tools.InvalidArgs, "give either an id or all").WithHint("`edgeclaw channel dead` lists the ids")
	}
	return nil
}

type deadCount struct {
	Count int `json:"count"`
}

// exhume takes the chosen letters off the list and, if asked, queues them again.
func (o *Outbox) exhume(ctx context.Context, choice deadChoice, again bool) (done deadCount, err error) {
	if err := choice.check(); err != nil {
		return done, err
	}
	epoch := o.options.Store.Epoch()
	err = o.options.Store.Update(func(tx *bolt.Tx) error {
		if err := o.save(tx); err != nil { // the newest letters may not be in the store yet
			return err
		}
		var keys []string
		var records []record
		eachDead(tx, nil, tools.Caller(ctx), func(key string, letter deadLetter) {
			if choice.All || strings.EqualFold(letter.ID, choice.ID) {
				keys, records = append(keys, key), append(records, letter.record)
			}
		})
		done.Count = 0
		for i, r := range records {
			if again && r.ID == "" {
				continue // it is damaged, and can only be dropped
			}
			err := write(tx, place{deadBucket, keys[i]}, nil)
			if r.Epoch = epoch; again && err == nil {
				err = o.put(tx, r)
			}
			if err != nil {
				return err
			}
			done.Count++
		}
		return nil
	})
	if err == nil && done.Count == 0 && !choice.All {
		err = tools.Errorf(tools.NotFound, "there is no dead letter %s", names.Quote(choice.ID)).WithHint("`edgeclaw channel dead` lists them")
	}
	return done, err
}

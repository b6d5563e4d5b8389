package events

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/sorting"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/tools"
)

// ownNames are those of edgeclaw's events, with * for any ending.
const ownNames = `approval_* board_plugged board_power board_resumed board_unplugged config_refused config_reloaded
	disk_full disk_recovered events_lost flash flash_orphaned flash_recovered job_paused outbox_* pin_made_safe
	snapshot_failed state_lost task_review_wanted values_fresh values_stale watch_blind watch_failed watch_recovered workflow_finished`

// CheckName accepts a name that a caller may publish under.
func CheckName(name string) error {
	if err := names.CheckID(name); err != nil {
		return tools.Errorf(tools.InvalidArgs, "event_type: %v", err).WithHint("it becomes the last level of an MQTT topic")
	}
	for own := range strings.FieldsSeq(ownNames) {
		if matches, _ := path.Match(own, strings.ToLower(name)); matches {
			return tools.Errorf(tools.InvalidArgs, "%s is the name of one of edgeclaw's own events", name).WithHint("choose another, such as my.%s", name)
		}
	}
	return nil
}

type publishArgs struct {
	EventType string `json:"event_type" alias:"event" jsonschema:"a name, such as door.opened"`
	Payload   object `json:"payload,omitempty"`
}

// object keeps its numbers as they were written, however large.
type object map[string]any

func (o *object) UnmarshalJSON(text []byte) error {
	return jsontext.Decode(text, (*map[string]any)(o))
}

type published struct {
	OK      bool   `json:"ok"`
	EventID uint64 `json:"event_id"`
}

type listArgs struct {
	Event string `json:"event,omitempty" jsonschema:"only events of this name"`
	Limit int    `json:"limit,omitempty" default:"20" min:"1" max:"200"`
}

type listing struct {
	Events []Event `json:"events"`
}

// Tools returns event_list and event_publish.
func (l *Log) Tools() []*tools.Tool {
	return []*tools.Tool{
		tools.New(tools.Spec[listArgs]{
			Name:        "event_list",
			Description: "List recent events, such as flashes and unplugged boards, newest first.",
			Risk:        []tools.Class{tools.Read},
		}, l.list),
		tools.New(tools.Spec[publishArgs]{
			Name: "event_publish", Aliases: []tools.Alias{{Name: "rune@event-publish"}},
			Description: "Add an event to the log, and publish it.",
			Risk:        []tools.Class{tools.Write},
		}, l.publish),
	}
}

func (l *Log) publish(ctx context.Context, args publishArgs) (result published, err error) {
	if err := CheckName(args.EventType); err != nil {
		return result, err
	}
	details := []byte("{}")
	if len(args.Payload) > 0 {
		details, _ = json.Marshal(args.Payload) // it has just come from JSON
	}
	if len(details) > maxPayload {
		return result, tools.Errorf(tools.TooLarge, "the payload has %d bytes, and the limit is %d", len(details), maxPayload).
			WithHint("put the data in a workspace file, and publish its path")
	}
	who := tools.Caller(ctx)
	e := stamped(Event{Name: args.EventType, Details: details, By: &who})
	err = l.db.Update(func(tx *bolt.Tx) (err error) {
		result.EventID, err = l.append(tx, othersShelf(), e)
		return err
	})
	result.OK = err == nil
	return result, err
}

func (l *Log) list(_ context.Context, args listArgs) (listing, error) {
	list := []Event{}
	err := l.db.View(func(tx *bolt.Tx) error {
		for _, from := range []shelf{ownShelf(), othersShelf()} {
			full := len(list) + args.Limit
			err := store.Each(tx, from.bucket, func(_ []byte, s stored) bool {
				if args.Event == "" || strings.EqualFold(args.Event, s.Name) {
					list = append(list, s.event())
				}
				return len(list) < full
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	sorting.Sort(list, func(a, b Event) int { return cmp.Compare(b.ID, a.ID) })
	return listing{list[:min(len(list), args.Limit)]}, err
}

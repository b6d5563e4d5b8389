package watch

import (
	"encoding/json"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	// shownValue bounds a value in a report or a listing, and shownResult a result.
	shownValue  = 1 << 10
	shownResult = 16 << 10
)

// report is the payload of a delivery.
type report struct {
	ID    string `json:"id"`
	Watch string `json:"watch"`
	// State is fired, cleared, blind or recovered.
	State   string          `json:"state"`
	Source  string          `json:"source,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	Message string          `json:"message"`
	OK      bool            `json:"ok"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *tools.Error    `json:"error,omitempty"`
}

// news goes to disk in one commit with the ledger.
type news struct {
	report
	deliver bool
	event   string
	// urgent news is synced however much of it there is.
	urgent bool
}

// tell syncs what is rare. Chatter, and whatever a full disk refuses, is sent from memory.
func (w *watch) tell(n news) {
	n.Watch = w.Name
	var message *outbox.Message
	if n.deliver && w.Deliver != nil {
		if err := w.mayDeliver(w.rule); err != nil {
			w.Logger.Warn("a watch's message was not sent", "watch", w.Name, "error", err)
		} else {
			message = &outbox.Message{Channel: w.Deliver.Channel, Recipient: w.Deliver.Recipient, ID: n.ID, Payload: jsontext.Of(n.report), Subject: w.Name, Text: n.Message}
		}
	}
	// Events are open to any reader, and an error's text can quote a value.
	details := object{"watch": w.Name, "report": n.ID}
	if n.Error != nil {
		details["code"] = n.Error.Code
	}
	if (n.urgent || w.maySync()) && w.Store.Update(func(tx *bolt.Tx) error {
		err := w.ledger.put(tx)
		if err == nil && message != nil {
			err = w.Outbox.Put(tx, *message)
		}
		if err == nil && n.event != "" {
			err = w.Events.AddTx(tx, n.event, details)
		}
		return err
	}) == nil {
		return
	}
	w.ledger.saveLater()
	if message != nil {
		w.Outbox.PutLazy(*message)
	}
	if n.event != "" {
		w.Store.Later(func(tx *bolt.Tx) error { return w.Events.AddTx(tx, n.event, details) })
	}
}

func (w *watch) maySync() bool {
	w.syncsMu.Lock()
	defer w.syncsMu.Unlock()
	return w.syncs.take(time.Now())
}

func (w *watch) reportFiring(f *firing, action *Action, id string, reply tools.Reply, effects, unsaved bool) {
	n := news{
		report: report{ID: id, State: "fired", Source: f.Source, OK: reply.OK, Result: tools.Clip(reply.Result, shownResult), Error: reply.Error},
		urgent: effects || w.cooldown >= time.Minute,
		// A watch that only acts when it clears has nothing to say before that.
		deliver: action.calls() || action.Message != "" || w.OnClear == nil || !reply.OK,
	}
	if f.clears {
		n.State = "cleared"
	}
	if f.value != nil {
		n.Value = tools.Clip(jsontext.Of(f.value), shownValue)
	}
	values := f.values(w.Name)
	if reply.Result != nil {
		values["result"] = reply.Result
	}
	switch {
	case !reply.OK:
		n.Message = fmt.Sprintf("%s %s, but %s", w.Name, n.State, reply.Error.Message)
		if action.calls() {
			n.Message = fmt.Sprintf("%s %s, but %s failed: %s", w.Name, n.State, action.name(), reply.Error.Message)
		}
	case action.Message != "":
		n.Message = action.say(values)
	default:
		n.Message = fmt.Sprintf("%s %s: %s gave %s", w.Name, n.State, f.Source, show(parse(n.Value)))
	}
	if again := w.noteOutcome(&n); !again || !unsaved || w.bare() { // a full disk is news once
		w.tell(n)
	}
}

// noteOutcome reports whether this is a failure like the last.
func (w *watch) noteOutcome(n *news) (again bool) {
	last := &outcome{Time: time.Now(), ID: n.ID, OK: n.OK}
	if n.Error != nil {
		last.Error = tools.Errorf(n.Error.Code, "%s", n.Error.Message).WithHint("%s", n.Error.Hint)
	}
	w.ledger.change(func(s *state, _ *time.Time) {
		again = !n.OK && s.Last != nil && s.Last.Error != nil && s.Last.Error.Code == n.Error.Code
		s.Last = last
	})
	if !n.OK && !again {
		n.event = "watch_failed"
		w.Logger.Warn("a watch's action failed", "watch", w.Name, "error", n.Error.Message, "hint", n.Error.Hint)
	}
	return again
}

func (w *watch) reportInherited(f *firing, reply tools.Reply) {
	n := news{
		report:  report{ID: f.inherited, State: "fired", OK: reply.OK, Result: tools.Clip(reply.Result, shownResult), Error: reply.Error},
		deliver: true, urgent: true,
	}
	if f.clears {
		n.State = "cleared"
	}
	if n.Message = fmt.Sprintf("%s %s before a restart, and its steps have now finished", w.Name, n.State); !reply.OK {
		n.Message = fmt.Sprintf("%s %s, but %s", w.Name, n.State, n.Error.Message)
	}
	w.ledger.change(func(s *state, _ *time.Time) { s.Running = "" })
	w.noteOutcome(&n)
	w.tell(n)
}

// reportBlindness returns when to call it again, or the zero time.
func (w *watch) reportBlindness(now time.Time) time.Time {
	if state, _ := w.ledger.read(); w.blindness == nil || state.Blind {
		return time.Time{}
	}
	if now.Before(w.mayReport) {
		return w.mayReport
	}
	cause := tools.AsError(w.blindness)
	w.mayReport = now.Add(blindPause)
	w.Logger.Warn("a watch is blind", "watch", w.Name, "error", cause.Message, "hint", cause.Hint)
	w.ledger.change(func(s *state, _ *time.Time) { s.Blind = true })
	w.tell(news{
		report:  report{ID: w.newID(), State: "blind", Error: cause, Message: w.Name + " is blind: " + cause.Message},
		deliver: true, event: "watch_blind", urgent: true,
	})
	return time.Time{}
}

func (w *watch) reportSight() {
	w.Logger.Info("a watch can see again", "watch", w.Name)
	w.ledger.change(func(s *state, _ *time.Time) { s.Blind = false })
	w.tell(news{
		report:  report{ID: w.newID(), State: "recovered", OK: true, Message: w.Name + " can see again"},
		deliver: true, event: "watch_recovered", urgent: true,
	})
}

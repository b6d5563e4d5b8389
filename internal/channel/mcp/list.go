package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/jsonrpc"
	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// watchInterval is how often the back end is asked for its revision.
const watchInterval = 3 * time.Second

type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations hints           `json:"annotations"`
}

// hints has no omitempty, since a client takes a missing one for the worst.
type hints struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"`
	Idempotent  bool `json:"idempotentHint"`
	OpenWorld   bool `json:"openWorldHint"`
}

// hintsFor speaks of the worst that any call of the tool can do.
func hintsFor(tool tools.Info) hints {
	mayNeed := func(classes ...tools.Class) bool {
		return slices.ContainsFunc(tool.Risk, func(class tools.Class) bool { return slices.Contains(classes, class) })
	}
	// The class net also covers a click or a DELETE, so only these are known to be harmless.
	looksUp := slices.Contains([]string{"web_search", "search_arxiv", "search_news", "search_wikipedia", "browse"}, tool.Name)
	destructive := mayNeed(tools.Write, tools.Exec, tools.Model, tools.Actuate, tools.Flash) || mayNeed(tools.Net) && !looksUp
	readOnly := !tools.Action{Needs: tool.Risk}.Changes()
	return hints{ReadOnly: readOnly, Destructive: destructive, Idempotent: readOnly, OpenWorld: mayNeed(tools.Net, tools.Exec, tools.Model)}
}

// watch tells the client when the tools are no longer those that it knows.
type watch struct {
	begin sync.Once

	listing  sync.Mutex // guards these two, and lets one listing run at a time
	revision string
	digest   [sha256.Size]byte

	mu sync.Mutex
	// unasked is for a client of the handshake's time, which cannot subscribe.
	unasked     bool
	subscribers []*request
}

func (s *session) list(ctx context.Context, r *request) (object, *jsonrpc.Error) {
	if r.Cursor != "" {
		return nil, jsonrpc.Errorf(jsonrpc.InvalidParams, "the tools come in one page, so leave out the cursor")
	}
	listed, _, err := s.fetchTools(ctx)
	if r.version < jsonrpc.StatelessVersion { // after a failure too: the user may mend the config
		s.startWatching(func(w *watch) { w.unasked = true })
	}
	if err != nil {
		return nil, protocolError(jsonrpc.InternalError, tools.AsError(err))
	}
	if r.version < jsonrpc.StatelessVersion {
		return object{"tools": listed}, nil
	}
	return uncached(object{"tools": listed}), nil
}

func (s *session) fetchTools(ctx context.Context) (_ json.RawMessage, changed bool, err error) {
	w := &s.watch
	w.listing.Lock()
	defer w.listing.Unlock()
	w.revision = s.Backend.Revision() // first, so that a change during the listing is not missed
	offered, err := s.Backend.Tools(ctx)
	if err != nil {
		return nil, false, err
	}
	listed := make([]listedTool, len(offered))
	for i, tool := range offered {
		listed[i] = listedTool{tool.Name, tool.Description, tool.Parameters, hintsFor(tool)}
	}
	text, err := jsontext.Encode(listed)
	before := w.digest
	w.digest = sha256.Sum256(text)
	return text, w.digest != before, err
}

// listen is a subscription. It is answered only when the session ends.
func (s *session) listen(ctx context.Context, r *request) (object, *jsonrpc.Error) {
	honoured := object{}
	if r.Notifications.ToolsListChanged {
		honoured["toolsListChanged"] = true
		if !s.watch.hasListed() {
			_, _, _ = s.fetchTools(ctx) // to have something to compare with
		}
	}
	s.send(jsonrpc.Notification("notifications/subscriptions/acknowledged", object{"_meta": subscription(r), "notifications": honoured}))
	if r.Notifications.ToolsListChanged {
		s.startWatching(func(w *watch) { w.subscribers = append(w.subscribers, r) })
		defer s.watch.unsubscribe(r)
	}
	<-ctx.Done()
	return object{"_meta": subscription(r)}, nil
}

func subscription(r *request) object { return object{jsonrpc.MetaPrefix + "subscriptionId": r.id} }

func (w *watch) hasListed() bool {
	w.listing.Lock()
	defer w.listing.Unlock()
	return w.digest != [sha256.Size]byte{}
}

func (w *watch) isAt(revision string) bool {
	w.listing.Lock()
	defer w.listing.Unlock()
	return w.revision == revision
}

func (w *watch) unsubscribe(r *request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers = slices.DeleteFunc(w.subscribers, func(other *request) bool { return other == r })
}

// notices has one for each who wants to hear of a change.
func (w *watch) notices() (notices []jsonrpc.Message) {
	const method = "notifications/tools/list_changed"
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unasked {
		notices = append(notices, jsonrpc.Notification(method, nil))
	}
	for _, r := range w.subscribers {
		notices = append(notices, jsonrpc.Notification(method, object{"_meta": subscription(r)}))
	}
	return notices
}

func (s *session) startWatching(join func(*watch)) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	join(&s.watch)
	s.watch.begin.Do(func() { s.waiting.Go(s.watchTools) })
}

func (s *session) watchTools() {
	for clock.Sleep(s.ctx, watchInterval) == nil {
		if len(s.watch.notices()) == 0 || s.watch.isAt(s.Backend.Revision()) {
			continue
		}
		if _, changed, _ := s.fetchTools(s.ctx); changed { // the client's next request meets any failure
			for _, notice := range s.watch.notices() {
				s.send(notice)
			}
		}
	}
}

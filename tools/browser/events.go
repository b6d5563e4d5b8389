package browser

import (
	"cmp"
	"encoding/json"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/egress"
)

// news is what the browser's events have said of a tab.
type news struct {
	loading bool
	// unreachable is the URL for which the browser shows its error page.
	unreachable string
	// surprise is the first thing in this call that the page was kept from doing.
	surprise *tools.Error
	// children are the sessions of a remote tab's frames and workers.
	children map[string]bool
	// document is the answer for the page, and requests are its scripts' that are under way.
	// Only a tab that renders hears of them.
	document response
	requests map[string]bool
}

type response struct {
	Status   int
	MimeType string
}

// maxRequests bounds those that are remembered.
const maxRequests = 256

type targetInfo struct{ TargetID, Type, OpenerID, BrowserContextID string }

// eventParams has the fields that we use of every event.
type eventParams struct {
	FrameID, SessionID, TargetID, RequestID            string
	Type, Message, URL, SuggestedFilename, Disposition string
	Frame                                              struct{ ID, UnreachableURL string }
	AuthChallenge                                      struct{ Source string }
	TargetInfo                                         targetInfo
	Response                                           response
}

func (t *tab) update(change func(*news)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.news)
}

func (t *tab) latest() news {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.news
}

// hear gets the events of the whole browser, and must not wait for it.
func (t *tab) hear(event cdp.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if event.Session != "" && event.Session != t.session && !t.news.children[event.Session] {
		return
	}
	var p eventParams
	_ = json.Unmarshal(event.Params, &p) // other events use these names for other types
	switch event.Method {
	case "Page.frameRequestedNavigation", "Page.frameStartedLoading", "Page.frameStoppedLoading":
		if p.FrameID == t.target && cmp.Or(p.Disposition, "currentTab") == "currentTab" {
			t.news.loading = event.Method != "Page.frameStoppedLoading"
		}
	case "Page.frameNavigated":
		if p.Frame.ID == t.target {
			t.news.unreachable = p.Frame.UnreachableURL
		}
	case "Network.responseReceived":
		if p.Type == "Document" && p.FrameID == t.target {
			t.news.document = p.Response
		}
	case "Network.requestWillBeSent":
		if (p.Type == "Fetch" || p.Type == "XHR" || p.Type == "Script") && len(t.news.requests) < maxRequests {
			t.news.requests[p.RequestID] = true
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		delete(t.news.requests, p.RequestID)
	case "Fetch.requestPaused":
		if t.remote() {
			t.exit.Relay(t.engine.Conn, event)
		} else {
			t.answer(event.Session, command{"Fetch.continueRequest", cdp.Params{"requestId": p.RequestID}})
		}
	case "Fetch.authRequired":
		login := cdp.Params{"response": "CancelAuth"}
		if p.AuthChallenge.Source == "Proxy" {
			login = cdp.Params{"response": "ProvideCredentials", "username": egress.User, "password": t.password}
		}
		t.answer(event.Session, command{"Fetch.continueWithAuth", cdp.Params{"requestId": p.RequestID, "authChallengeResponse": login}})
	case "Target.attachedToTarget":
		if event.Session != "" {
			t.news.children[p.SessionID] = true
			t.answer(p.SessionID, append(relaying(), command{"Runtime.runIfWaitingForDebugger", nil})...)
		}
	case "Target.detachedFromTarget", "Target.targetCrashed":
		delete(t.news.children, p.SessionID)
		if p.SessionID == t.session || event.Method == "Target.targetCrashed" && p.TargetID == t.target {
			t.lose(tools.Errorf(tools.Interrupted, "the page crashed or was closed").
				WithHint("it may have run out of memory; browser_navigate opens a new tab"))
		}
	default:
		t.news.surprise = cmp.Or(t.news.surprise, t.thwart(event, p))
	}
}

// thwart ends what would wait for a person or outlive the tab, and says what that was.
func (t *tab) thwart(event cdp.Event, p eventParams) *tools.Error {
	switch event.Method {
	case "Page.javascriptDialogOpening":
		leaving := p.Type == "beforeunload"
		t.answer(event.Session, command{"Page.handleJavaScriptDialog", cdp.Params{"accept": leaving}})
		if !leaving {
			return tools.Errorf(tools.Failed, "the page opened a dialog (%s), which was dismissed: %q", p.Type, plaintext.Fit(p.Message, 300)).
				WithHint("the page is still open; to answer yes, first run `window.%s = () => true` with browser_run_js", p.Type)
		}
	case "Page.windowOpen":
		return tools.Errorf(tools.Failed, "the page opened a new window, which was closed: %s", plaintext.Fit(p.URL, 2000)).
			WithHint("the page is still open; browser_navigate goes to that URL")
	case "Target.targetCreated":
		if info := p.TargetInfo; info.Type == "page" && info.TargetID != t.target && (info.OpenerID == t.target || !t.borrowed && info.BrowserContextID == t.profile) {
			t.answer("", command{"Target.closeTarget", cdp.Params{"targetId": info.TargetID}})
		}
	case "Page.fileChooserOpened":
		return tools.Errorf(tools.Failed, "the page asked for a file, and was given none").WithHint("the page is still open; the browser cannot upload files")
	case "Browser.downloadWillBegin":
		if p.FrameID == t.target {
			return refusedDownload(p.URL)
		}
	}
	return nil
}

func refusedDownload(url string) *tools.Error {
	return tools.Errorf(tools.Failed, "the page started a download, which was refused: %s", plaintext.Fit(url, 2000)).
		WithHint("the browser saves no files; read that URL with web_fetch")
}

// answer sends commands in the background. They fail where a target has gone or lacks the domain.
func (t *tab) answer(session string, commands ...command) {
	go func() {
		for _, c := range commands {
			_ = t.send(t.alive, session, c)
		}
	}()
}

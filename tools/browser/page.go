package browser

import (
	"cmp"
	"context"
	_ "embed" // for page.js
	"encoding/json"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

//go:embed page.js
var pageScript string

const (
	maxValue = 200 << 10
	// maxShot keeps a full-page screenshot within a small host's memory.
	maxShotWidth, maxShotHeight = 4096, 8192
	defaultShot                 = ".loopforge/browser/screenshot.png"
)

type evaluated struct {
	Result           remoteObject
	ExceptionDetails *struct {
		Text      string
		Exception remoteObject
	}
}

type remoteObject struct {
	Type, Subtype, Description, UnserializableValue, ObjectID string
	Value                                                     json.RawMessage
}

func (e evaluated) thrown() error {
	if e.ExceptionDetails == nil {
		return nil
	}
	exception := e.ExceptionDetails.Exception
	return tools.Errorf(tools.Failed, "the script threw %s", plaintext.Fit(cmp.Or(exception.Description, string(exception.Value), e.ExceptionDetails.Text), 1000))
}

// ask calls a function of page.js, in a world that the page's own scripts cannot alter.
func (t *tab) ask(ctx context.Context, function string, args cdp.Params, into any) error {
	var answer evaluated
	err := retry(ctx, func() error {
		var world struct{ ExecutionContextID int }
		if err := t.call(ctx, "Page.createIsolatedWorld", cdp.Params{"frameId": t.target, "worldName": "edgeclaw"}, &world); err != nil {
			return err
		}
		return t.call(ctx, "Runtime.callFunctionOn", cdp.Params{
			"functionDeclaration": pageScript, "executionContextId": world.ExecutionContextID,
			"arguments": []cdp.Params{{"value": function}, {"value": args}}, "returnByValue": true, "awaitPromise": true,
		}, &answer)
	})
	if err := cmp.Or(err, answer.thrown()); err != nil {
		return err
	}
	reply := struct {
		Value any
		Error *tools.Error
	}{Value: into}
	if err := json.Unmarshal(answer.Result.Value, &reply); err != nil || reply.Error == nil {
		return err
	}
	return reply.Error
}

// reading is an action that is one function of page.js.
func reading(function string, args cdp.Params) action {
	return func(ctx context.Context, t *tab) (result, error) { return t.describe(ctx, function, args) }
}

// waitFor has a time limit of its own, so that what never appears is told from a page that hangs.
func waitFor(selector, text string, limit time.Duration) action {
	return func(ctx context.Context, t *tab) (result, error) {
		wanted, words := result{}, []string{}
		if selector != "" {
			wanted["selector"], words = selector, append(words, names.Quote(selector))
		}
		if text != "" {
			wanted["text"], words = text, append(words, "the text "+names.Quote(text))
		}
		if len(wanted) == 0 {
			return nil, tools.Errorf(tools.InvalidArgs, "there is nothing to wait for").WithHint("give selector or text")
		}
		for deadline := time.Now().Add(limit); ; {
			outcome, err := t.describe(ctx, "present", wanted)
			switch {
			case err != nil:
				return nil, err
			case outcome["found"] == true:
				outcome["waited_for"], outcome["timeout_ms"] = wanted, limit.Milliseconds()
				return outcome, nil
			case time.Now().After(deadline):
				return nil, tools.Errorf(tools.Timeout, "%s did not appear in %v", strings.Join(words, " with "), limit).
					WithHint("browser_read_page shows what is there").WithDetails(outcome)
			}
			if clock.Sleep(ctx, 2*pollInterval) != nil {
				return nil, context.Cause(ctx)
			}
		}
	}
}

func runScript(expression string) action {
	return acting(func(ctx context.Context, t *tab) (result, error) {
		var answer evaluated
		// As in the console, await works at the top, and a name can be declared again.
		err := t.call(ctx, "Runtime.evaluate", cdp.Params{"expression": expression, "replMode": true, "userGesture": true}, &answer)
		if err := cmp.Or(err, answer.thrown()); err != nil {
			return nil, err
		}
		if object := answer.Result; object.ObjectID != "" {
			defer t.answer(t.session, command{"Runtime.releaseObject", cdp.Params{"objectId": object.ObjectID}})
			answer = evaluated{}
			err := t.call(ctx, "Runtime.callFunctionOn", cdp.Params{
				"objectId": object.ObjectID, "returnByValue": true, "awaitPromise": true,
				"functionDeclaration": "async function () { 'use strict'; const v = await this; return v instanceof Element ? v.outerHTML : v instanceof Date ? v.toJSON() : v }",
			}, &answer)
			if refused(err) {
				return nil, tools.Errorf(tools.Failed, "the script ran, but its value cannot be had as JSON: %v", err).WithHint("return only the fields that you need")
			}
			if err := cmp.Or(err, answer.thrown()); err != nil {
				return nil, err
			}
		}
		value := answer.Result
		if len(value.Value) > maxValue {
			return nil, tools.Errorf(tools.TooLarge, "the script's value is %d bytes, and the limit is %d", len(value.Value), maxValue).WithHint("return a smaller part")
		}
		if value.UnserializableValue != "" { // NaN, Infinity or a BigInt
			return result{"result": value.UnserializableValue, "type": value.Type}, nil
		}
		return result{"result": value.Value, "type": value.Type}, nil
	})
}

func screenshot(path string, fullPage bool) action {
	return func(ctx context.Context, t *tab) (result, error) {
		outcome, err := t.describe(ctx, "size", nil)
		if err != nil {
			return nil, err
		}
		params := cdp.Params{"format": "png"}
		width, _ := outcome["width"].(float64)
		height, _ := outcome["height"].(float64)
		if fullPage {
			params["captureBeyondViewport"] = true
			params["clip"] = cdp.Params{"x": 0, "y": 0, "width": min(width, maxShotWidth), "height": min(height, maxShotHeight), "scale": 1}
		}
		var shot struct{ Data []byte }
		if err := retry(ctx, func() error { return t.call(ctx, "Page.captureScreenshot", params, &shot) }); err != nil {
			return nil, err
		}
		path := cmp.Or(path, defaultShot)
		return result{
			"status": "ok", "path": path, "url": outcome["url"], "bytes": len(shot.Data), "format": "png",
			"truncated": fullPage && (width > maxShotWidth || height > maxShotHeight),
		}, t.browser.workspace.WriteFile(path, shot.Data)
	}
}

package browser

import (
	"cmp"
	"context"

	"github.com/edgeclaw/edgeclaw/internal/clock"
	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

// actionArgs are those of the tool that does everything by one name.
type actionArgs struct {
	Action       string   `json:"action" enum:"open,snapshot,click,fill,type,get_text,get_title,get_url,screenshot,wait,press,hover,scroll,is_visible,close,find,mouse_move,mouse_click,mouse_drag,key_type,key_press,screen_capture"`
	URL          string   `json:"url,omitempty"`
	AllowPrivate bool     `json:"allow_private,omitempty" grant:"true" jsonschema:"open: reach this host or its network"`
	Selector     string   `json:"selector,omitempty" max:"2000" jsonschema:"CSS, text=... or @e1 from a snapshot"`
	Value        *string  `json:"value,omitempty" max:"100000" jsonschema:"fill: the text; find: what to look for"`
	Text         string   `json:"text,omitempty" max:"100000"`
	Key          string   `json:"key,omitempty" max:"60"`
	Direction    string   `json:"direction,omitempty" default:"down" enum:"down,up,left,right"`
	Pixels       int      `json:"pixels,omitempty" default:"600" min:"0" max:"1000000"`
	Interactive  bool     `json:"interactive_only,omitempty" default:"true"`
	Compact      bool     `json:"compact,omitempty" default:"true"`
	Depth        int      `json:"depth,omitempty" min:"0" max:"1000"`
	Path         string   `json:"path,omitempty"`
	FullPage     bool     `json:"full_page,omitempty"`
	Wait         *int     `json:"ms,omitempty" min:"0" max:"120000" jsonschema:"wait: how long"`
	By           string   `json:"by,omitempty" enum:"role,text,label,placeholder,testid"`
	FindAction   string   `json:"find_action,omitempty" enum:"click,fill,text,hover,check"`
	FillValue    *string  `json:"fill_value,omitempty" max:"100000"`
	X            *float64 `json:"x,omitempty" min:"0" max:"100000"`
	Y            *float64 `json:"y,omitempty" min:"0" max:"100000"`
	FromX        *float64 `json:"from_x,omitempty" min:"0" max:"100000"`
	FromY        *float64 `json:"from_y,omitempty" min:"0" max:"100000"`
	ToX          *float64 `json:"to_x,omitempty" min:"0" max:"100000"`
	ToY          *float64 `json:"to_y,omitempty" min:"0" max:"100000"`
	Button       string   `json:"button,omitempty" default:"left" enum:"left,right,middle"`
}

// lacks names the arguments that the action needs, if any is left out.
func (a actionArgs) lacks() string {
	unless := func(given bool, what string) string {
		if given {
			return ""
		}
		return what
	}
	switch a.Action {
	case "open":
		return unless(a.URL != "", "url")
	case "click", "hover", "get_text", "is_visible":
		return unless(a.Selector != "", "selector")
	case "fill":
		return unless(a.Selector != "" && a.Value != nil, "selector and value")
	case "type":
		return unless(a.Selector != "" && a.Text != "", "selector and text")
	case "key_type":
		return unless(a.Text != "", "text")
	case "press", "key_press":
		return unless(a.Key != "", "key")
	case "wait":
		return unless(a.Selector+a.Text != "" || a.Wait != nil, "selector, text or ms")
	case "find":
		return cmp.Or(unless(a.By != "" && a.Value != nil && a.FindAction != "", "by, value and find_action"),
			unless(a.FindAction != "fill" || a.FillValue != nil, "fill_value"))
	case "mouse_move", "mouse_click":
		return unless(a.X != nil && a.Y != nil, "x and y")
	case "mouse_drag":
		return unless(a.FromX != nil && a.FromY != nil && a.ToX != nil && a.ToY != nil, "from_x, from_y, to_x and to_y")
	}
	return ""
}

func actionNeeds(a actionArgs) (needs tools.Needs, err error) {
	if lacking := a.lacks(); lacking != "" {
		return needs, tools.Errorf(tools.InvalidArgs, "the action %s needs %s", a.Action, lacking).WithHint("add what is missing")
	}
	needs.All = []tools.Class{tools.Net}
	switch a.Action {
	case "open":
		_, err = netguard.Parse(a.URL)
	case "screenshot", "screen_capture":
		needs.All = append(needs.All, tools.Write)
	}
	return needs, err
}

func (b *Browser) act(ctx context.Context, a actionArgs) (outcome result, err error) {
	timeout := int(actionTimeout.Milliseconds())
	switch {
	case a.Action == "open":
		outcome, err = b.navigate(ctx, navigateArgs{URL: a.URL, AllowPrivate: a.AllowPrivate, Timeout: timeout})
	case a.Action == "close":
		outcome, err = b.closePage(ctx, struct{}{})
	case a.Action == "wait" && a.Selector+a.Text != "":
		outcome, err = b.wait(ctx, waitArgs{a.Selector, a.Text, *cmp.Or(a.Wait, &timeout)})
	case a.Action == "wait":
		outcome, err = b.onPage(ctx, milliseconds(*a.Wait)+actionTimeout, acting(func(ctx context.Context, _ *tab) (result, error) {
			_ = clock.Sleep(ctx, milliseconds(*a.Wait))
			return nil, context.Cause(ctx)
		}))
	default:
		outcome, err = b.onPage(ctx, actionTimeout, a.plan())
	}
	if err != nil {
		return nil, err
	}
	outcome["backend"], outcome["action"] = "cdp", a.Action
	return outcome, nil
}

func (a actionArgs) plan() action {
	verb, element, value := a.Action, locator{Value: a.Selector}, a.Value
	if verb == "find" {
		verb, element, value = a.FindAction, locator{a.By, *a.Value}, a.FillValue
	}
	switch verb {
	case "snapshot":
		return snapshot(snapshotArgs{a.Interactive, a.Compact, a.Depth})
	case "click", "hover", "check":
		return point(verb, element)
	case "fill":
		return write(element, *value, true)
	case "type":
		return write(element, a.Text, false)
	case "get_text", "text":
		return reading("text", cdp.Params{"element": element})
	case "is_visible":
		return reading("visible", cdp.Params{"element": element})
	case "screenshot", "screen_capture":
		return screenshot(a.Path, a.FullPage)
	case "press", "key_press":
		return press(a.Key, a.Selector)
	case "scroll":
		return scroll(scrollArgs{a.Direction, a.Pixels})
	case "mouse_move":
		return sending(mouse("mouseMoved", spot{X: *a.X, Y: *a.Y}, "none"))
	case "mouse_click":
		return sending(clickAt(spot{X: *a.X, Y: *a.Y}, a.Button)...)
	case "mouse_drag":
		return sending(drag(spot{X: *a.FromX, Y: *a.FromY}, spot{X: *a.ToX, Y: *a.ToY})...)
	case "key_type":
		return sending(strokes(a.Text)...)
	}
	return reading("status", nil) // get_title and get_url
}

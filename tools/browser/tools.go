package browser

import (
	"context"

	"github.com/edgeclaw/edgeclaw/internal/netguard"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/browser/internal/cdp"
)

type (
	clickArgs struct {
		Selector string `json:"selector" min:"1" max:"2000" jsonschema:"CSS, a link's or button's text, or @e1 from browser_snapshot"`
	}
	typeArgs struct {
		Selector string `json:"selector" min:"1" max:"2000" jsonschema:"CSS, the field's label, or @e1 from browser_snapshot"`
		Text     string `json:"text" max:"100000"`
	}
	keyArgs struct {
		Key      string `json:"key" min:"1" max:"60" jsonschema:"such as Enter, Tab or Control+a"`
		Selector string `json:"selector,omitempty" max:"2000" jsonschema:"what to focus first"`
	}
	scrollArgs struct {
		Direction string `json:"direction,omitempty" default:"down" enum:"down,up,left,right"`
		Amount    int    `json:"amount,omitempty" default:"600" min:"0" max:"1000000" jsonschema:"pixels"`
	}
	waitArgs struct {
		Selector string `json:"selector,omitempty" max:"2000"`
		Text     string `json:"text,omitempty" max:"2000"`
		Timeout  int    `json:"timeout_ms,omitempty" default:"30000" min:"0" max:"120000"`
	}
	scriptArgs struct {
		Expression string `json:"expression" min:"1" max:"100000"`
		Timeout    int    `json:"timeout_ms,omitempty" default:"30000" min:"1" max:"120000"`
	}
	screenshotArgs struct {
		Path     string `json:"path,omitempty" jsonschema:"in the workspace"`
		FullPage bool   `json:"full_page,omitempty"`
	}
	snapshotArgs struct {
		Interactive bool `json:"interactive_only,omitempty" default:"true"`
		Compact     bool `json:"compact,omitempty" default:"true" jsonschema:"leave out elements with no role"`
		Depth       int  `json:"depth,omitempty" min:"0" max:"1000"`
	}
)

// Tools returns the tools, to add to a registry.
func (b *Browser) Tools() []*tools.Tool {
	return []*tools.Tool{
		declare(b, tools.Spec[navigateArgs]{
			Name: "browser_navigate", Description: "Open a web page in the browser.",
			Aliases: []tools.Alias{{Name: "rune@browser-navigate"}, {Name: "browser_open"}},
			Needs: func(args navigateArgs) (tools.Needs, error) {
				_, err := netguard.Parse(args.URL)
				return tools.Needs{}, err
			},
		}, tools.Net, b.navigate),
		pageTool(b, "browser_back", "rune@browser-back", "Go back to the page before.", tools.Net,
			func(struct{}) action { return back() }),
		pageTool(b, "browser_scroll", "rune@browser-scroll", "Scroll the open page.", tools.Net, scroll),
		pageTool(b, "browser_click", "rune@browser-click", "Click something on the open page.", tools.Net,
			func(args clickArgs) action { return point("click", locator{Value: args.Selector}) }),
		pageTool(b, "browser_type", "rune@browser-type", "Replace the text in a field of the open page, or choose from a list.", tools.Net,
			func(args typeArgs) action { return write(locator{Value: args.Selector}, args.Text, true) }),
		pageTool(b, "browser_press_key", "", "Press a key on the open page.", tools.Net,
			func(args keyArgs) action { return press(args.Key, args.Selector) }),
		pageTool(b, "browser_read_page", "rune@browser-read-page", "Read the open page's title and visible text.", tools.Read,
			func(struct{}) action { return reading("read", nil) }),
		pageTool(b, "browser_snapshot", "", "List the open page's links, buttons and fields, each with a selector such as @e1.", tools.Read, snapshot),
		pageTool(b, "browser_screenshot", "rune@browser-screenshot", "Save a PNG picture of the open page.", tools.Write,
			func(args screenshotArgs) action { return screenshot(args.Path, args.FullPage) }),
		declare(b, tools.Spec[waitArgs]{
			Name: "browser_wait_for", Description: "Wait until a selector or a text shows on the open page.",
			Aliases: []tools.Alias{{Name: "browser_wait"}, {Name: "rune@browser-wait"}},
		}, tools.Read, b.wait),
		declare(b, tools.Spec[scriptArgs]{
			Name: "browser_run_js", Description: "Run JavaScript in the open page and return its value.", Aliases: []tools.Alias{{Name: "rune@browser-run-js"}},
		}, tools.Net, func(ctx context.Context, args scriptArgs) (result, error) {
			return b.onPage(ctx, milliseconds(args.Timeout), runScript(args.Expression))
		}),
		declare(b, tools.Spec[struct{}]{
			Name: "browser_close", Description: "Close the open page and forget its cookies.", Aliases: []tools.Alias{{Name: "rune@browser-close"}},
		}, tools.Net, b.closePage),
		declare(b, tools.Spec[actionArgs]{
			Name: "browser", Description: "Do one action in the browser.", Risk: []tools.Class{tools.Write}, Needs: actionNeeds, HideFromModel: true,
		}, tools.Net, b.act),
	}
}

func declare[A any](b *Browser, spec tools.Spec[A], class tools.Class, run func(context.Context, A) (result, error)) *tools.Tool {
	spec.Risk, spec.Available = append([]tools.Class{class}, spec.Risk...), b.available
	spec.Timeout = startTimeout + maxTimeout + actionTimeout // the call's own limits come first
	return tools.New(spec, run)
}

func pageTool[A any](b *Browser, name, alias, description string, class tools.Class, plan func(A) action) *tools.Tool {
	spec := tools.Spec[A]{Name: name, Description: description}
	if alias != "" {
		spec.Aliases = []tools.Alias{{Name: alias}}
	}
	return declare(b, spec, class, func(ctx context.Context, args A) (result, error) { return b.onPage(ctx, actionTimeout, plan(args)) })
}

func (b *Browser) wait(ctx context.Context, args waitArgs) (result, error) {
	limit := milliseconds(args.Timeout)
	return b.onPage(ctx, limit+patience, waitFor(args.Selector, args.Text, limit))
}

func scroll(args scrollArgs) action {
	return reading("scroll", cdp.Params{"direction": args.Direction, "amount": args.Amount})
}

func snapshot(args snapshotArgs) action {
	return reading("snapshot", cdp.Params{"interactive": args.Interactive, "compact": args.Compact, "depth": args.Depth})
}

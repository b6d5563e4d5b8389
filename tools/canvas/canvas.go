// Package canvas offers the canvas_present tool, which saves a page in the
// workspace for a person to open. A page that could run a script is refused.
package canvas

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"strings"

	"golang.org/x/net/html"

	"github.com/edgeclaw/edgeclaw/internal/markup"
	"github.com/edgeclaw/edgeclaw/internal/plaintext"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
)

const (
	maxHTML = 512 << 10
	// policy is a second guard against scripts, and keeps a page from telling any host that it was opened.
	policy = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; ` +
		`img-src 'self' data:; media-src 'self' data:; font-src data:; base-uri 'none'; form-action 'none'">`
)

// Options configure the canvas tool.
type Options struct {
	// Workspace gets the pages, in its folder "output". It is made on first use.
	Workspace string
}

type arguments struct {
	HTML  string `json:"html" alias:"content" min:"1" jsonschema:"HTML with inline CSS; no scripts or frames"`
	Title string `json:"title,omitempty" default:"Canvas" max:"200"`
}

type result struct {
	ID      string `json:"canvas_id"`
	Title   string `json:"title"`
	SavedTo string `json:"saved_to"`
	Size    int    `json:"size_bytes"`
}

// New returns the canvas tool. It touches nothing until the tool is called.
func New(options Options) []*tools.Tool {
	folder := workspace.New(options.Workspace)
	return []*tools.Tool{tools.New(tools.Spec[arguments]{
		Name:        "canvas_present",
		Description: "Save an HTML page, such as a report or chart, for a person to open.",
		Risk:        []tools.Class{tools.Write},
		Aliases:     []tools.Alias{{Name: "rune@canvas-present"}},
	}, func(_ context.Context, args arguments) (result, error) { return present(folder, args) })}
}

func present(folder *workspace.Workspace, args arguments) (result, error) {
	body := strings.TrimPrefix(args.HTML, "\uFEFF")
	if len(body) > maxHTML {
		return result{}, tools.Errorf(tools.TooLarge, "the HTML has %d bytes, and the limit is %d", len(body), maxHTML).
			WithHint("split it into several pages, or save its pictures beside it in output/")
	}
	if err := markup.CheckHTML(body); err != nil {
		return result{}, tools.Errorf(tools.InvalidArgs, "the HTML is refused: %v", err).
			WithHint("take that out and use only HTML, inline CSS and SVG; to show markup as text, write < as &lt;")
	}
	title := cmp.Or(plaintext.OneLine(args.Title), "Canvas")
	// Ours comes first, and the first charset and title count. A browser joins a
	// whole document's own <html> and <head> to it.
	page := "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n" + policy + "\n" +
		`<meta name="viewport" content="width=device-width, initial-scale=1">` + "\n" +
		"<title>" + html.EscapeString(title) + "</title>\n" + body + "\n"

	var random [8]byte
	rand.Read(random[:])
	id := hex.EncodeToString(random[:])
	saved := result{ID: id, Title: title, SavedTo: "output/canvas_" + id + ".html", Size: len(page)}
	return saved, folder.WriteFile(saved.SavedTo, []byte(page))
}

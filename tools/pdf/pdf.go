// Package pdf offers the tools that read PDF files: pdf, datasheet_search and
// datasheet_read. They need nothing installed, and use poppler's pdftotext,
// confined, where it is.
//
// The built-in reader is this package's own, because it runs inside a daemon,
// where a runaway allocation cannot be recovered from. The usual library,
// github.com/ledongthuc/pdf, takes no context, sizes allocations by numbers in
// the file, builds a map of 4,000 names at start, and reads neither forms nor
// AES-256. Its plain text had 3 to 16% of the words of three files set in TeX.
package pdf

import (
	"time"

	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/workspace"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/internal/turn"
)

const (
	builtin = "builtin"
	poppler = "poppler"
)

// Options configure the PDF tools.
type Options struct {
	// Workspace is the folder whose files pdf reads.
	Workspace string
	// Backend is "builtin", "poppler", or "auto" (the default), which is poppler
	// where it is installed and works.
	Backend string
	// Datasheets is the folder that is searched. The default is the workspace's "datasheets".
	Datasheets string
	// Cache is a folder outside the workspace, for the datasheets' text and
	// nothing else. With none, each search reads the files again.
	Cache string
	// CacheBytes bounds the cache. The default is 32 MiB.
	CacheBytes int64
	// Hide lists files and folders that pdftotext must not read.
	Hide []string
	// Sandbox is "auto" (the default), "bubblewrap", "landlock" or "none".
	Sandbox string
}

// New returns the PDF tools. It touches nothing until one is called.
func New(options Options) []*tools.Tool {
	engine := &engine{backend: options.Backend, box: sandbox.New(sandbox.Options{Workspace: options.Workspace, Hide: options.Hide, Backend: options.Sandbox})}
	extractor := &extractor{engine, workspace.New(options.Workspace), turn.New()}
	shelf := newShelf(engine, options)
	read := []tools.Class{tools.Read}
	return []*tools.Tool{
		tools.New(tools.Spec[extractArguments]{
			Name: "pdf", Description: "Read the text of a PDF in the workspace.", Risk: read,
			Aliases: []tools.Alias{{Name: "pdf_extract"}, {Name: "pdf_read", Adapt: adaptWhole}},
			Timeout: 3 * time.Minute, Available: engine.available,
		}, extractor.extract),
		tools.New(tools.Spec[searchArguments]{
			Name: "datasheet_search", Description: "Find the datasheet pages about a register, pin or topic.", Risk: read,
			Timeout: 15 * time.Minute, Available: shelf.available, // the call's own limit comes first
		}, shelf.search),
		tools.New(tools.Spec[readArguments]{
			Name: "datasheet_read", Description: "Read a page that datasheet_search found.", Risk: read,
			Timeout: 3 * time.Minute, Available: shelf.available,
		}, shelf.read),
	}
}

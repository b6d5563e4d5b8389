package app

import (
	"slices"
	"strings"

	"github.com/edgeclaw/edgeclaw/internal/config"
	"github.com/edgeclaw/edgeclaw/internal/names"
	"github.com/edgeclaw/edgeclaw/tools"
	"github.com/edgeclaw/edgeclaw/tools/pdf"
)

func (a *App) pdfPart() (part, error) {
	return a.family(func(c *config.Config) ([]*tools.Tool, error) {
		backend, backends := strings.ToLower(c.PDF.Backend), []string{"auto", "builtin", "poppler"}
		if backend != "" && !slices.Contains(backends, backend) {
			return nil, c.Faultf("pdf.backend", names.Suggest(backend, backends), "there is no PDF back end %s", names.Quote(c.PDF.Backend))
		}
		if c.Has("pdf.cache_bytes") && c.PDF.CacheBytes < 1<<20 {
			return nil, c.Faultf("pdf.cache_bytes", "give at least 1048576, or leave it out", "%d bytes is too small for a cache", c.PDF.CacheBytes)
		}
		return pdf.New(pdf.Options{
			Workspace: c.Home.Workspace(), Backend: backend, Datasheets: c.Peripherals.DatasheetDir,
			Cache: c.Home.DatasheetCache(), CacheBytes: int64(c.PDF.CacheBytes), Hide: a.secrets(), Sandbox: a.config.Sandbox.Backend,
		}), nil
	})
}

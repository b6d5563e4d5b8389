package system

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/plaintext"
)

// hostZone names the zone that the host's times are in, which Go knows only as "Local".
func hostZone(etc string) string {
	name, set := os.LookupEnv("TZ")
	if !set {
		name, _ = os.Readlink(filepath.Join(etc, "localtime"))
	}
	if !set && name == "" {
		text, _ := os.ReadFile(filepath.Join(etc, "timezone"))
		name = strings.TrimSpace(string(plaintext.Clean(text)))
	}
	name = strings.TrimPrefix(name, ":")
	if _, inDatabase, found := strings.Cut(name, "zoneinfo/"); found {
		name = inDatabase
	}
	if _, err := time.LoadLocation(name); err != nil || name == "" {
		name, _ = time.Now().Zone()
	}
	return name
}

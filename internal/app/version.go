package app

import (
	"runtime/debug"

	"github.com/edgeclaw/edgeclaw/tools"
)

// Version is the release or commit that this program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// LeftOut says that the slim build lacks a feature.
func LeftOut(feature string) *tools.Error {
	return tools.Errorf(tools.Unavailable, "this is the slim build, which leaves out %s", feature).
		WithHint("use the default build: `make build`, or the package")
}

func noOwnBroker() *tools.Error {
	lack := LeftOut("the built-in broker")
	return lack.WithHint("%s; or run Mosquitto, and set broker in place of listen under [mqtt]", lack.Hint)
}

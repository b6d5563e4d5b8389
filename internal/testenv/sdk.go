package testenv

import (
	"os"
	"testing"
)

// SDKPython returns the Python that has the official MCP and A2A SDKs.
func SDKPython(t testing.TB) string {
	python := os.Getenv("EDGECLAW_TEST_SDK")
	if python == "" {
		t.Skip("make sdk runs it")
	}
	return python
}

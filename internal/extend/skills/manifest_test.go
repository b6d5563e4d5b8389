package skills

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

func TestAFaultInAToolsKeyIsReportedOnItsLine(t *testing.T) {
	const tool = "description = 'd'\n[[tools]]\nname = 'a'\ndescription = 'd'\nkind = 'http'\ncommand = 'https://a.invalid/{{x}}'\n"
	for line, want := range map[string]string{
		"method = 'FETCH'":                                   "the method cannot be",
		"headers = 'Accept: text/plain'":                     "must be a table",
		"timeout_secs = 601":                                 "timeout_secs cannot be",
		"args = { x = { requird = false } }":                 `the unknown key "requird"`,
		"args = { x = { type = 'integer', enum = ['on'] } }": "must be a whole number",
	} {
		problems, _ := Check(write(t, t.TempDir(), files{"s/SKILL.toml": tool + line}))
		if len(problems) != 1 || problems[0].Line != 7 || !strings.Contains(problems[0].Cause, want) {
			t.Errorf("%s gave %s", line, jsontext.Of(problems))
		}
	}
}

func TestTheSchemaNamesTheNumbersThatAreAllowed(t *testing.T) {
	hasAll(t, string(parameters{{name: "relay", kind: "integer", choices: []string{"1", "2"}}}.schema()), "one of 1, 2")
}

package tools_test

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

func signedBy(key string) tools.Principal { return tools.Principal{Origin: tools.MQTT, Key: key} }

func TestEachKeyHasItsOwnRightsAndTwoHaveWhatBothHave(t *testing.T) {
	r := guarded(t, tools.Policy{
		Origins: map[tools.Origin]tools.Rules{tools.MQTT: {Allow: []string{"write", "net"}}},
		Keys:    map[string]tools.Rules{"ann:1": {Allow: []string{"write", "flash"}}, "bob:2": {Allow: []string{"flash", "net"}}},
	})
	ann, bob, leasing := signedBy("ann:1"), signedBy("bob:2"), tools.Principal{Origin: tools.CLI, Key: "lease"}
	for _, test := range []struct {
		a, b tools.Principal
		want string
	}{
		{ann, ann, "read write flash"},
		{ann, bob, "read flash"},
		{ann, mqtt(), "read write"},
		{ann, leasing, "read write flash"},
		{ann, tools.Principal{Origin: tools.MCP}, "read"},
		{ann.And(bob), mqtt(), "read"},
		{ann, signedBy("ann:0"), ""},
	} {
		for _, who := range []tools.Principal{test.a.And(test.b), test.b.And(test.a), test.a.And(test.b).And(test.a)} {
			var allowed []string
			for _, class := range tools.Classes() {
				if verdict(t, r, who, "do_"+string(class)) == "allow" {
					allowed = append(allowed, string(class))
				}
			}
			if got := strings.Join(allowed, " "); got != test.want {
				t.Errorf("%+v may %q, want %q", who, got, test.want)
			}
		}
	}
	for who, want := range map[tools.Principal]string{
		ann.And(bob):      `under [signing.keys.ann] in config.toml, set allow = ["write", "flash", "net"]`,
		signedBy("ann:0"): "put [signing.keys.ann] back",
	} {
		if hint := tools.AsError(r.Check(who, tools.Request{Tool: "do_net"})).Hint; !strings.Contains(hint, want) {
			t.Errorf("%+v is told %s", who, hint)
		}
	}
}

func TestOnlyAKeyAloneSpeaksForWhatItMade(t *testing.T) {
	ann, bob := signedBy("ann:1"), signedBy("bob:2")
	for who, want := range map[tools.Principal]bool{
		ann: true, cli(): true, ann.And(cli()): true, bob: false, mqtt(): false, ann.And(bob): false, ann.And(mqtt()): false,
	} {
		if who.SpeaksFor(ann) != want {
			t.Errorf("%+v: want %v", who, want)
		}
	}
}

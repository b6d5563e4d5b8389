package skills

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestOnlyWhoVouchesChangesATrustedSkill(t *testing.T) {
	for _, who := range []tools.Principal{model, remote} {
		r := newRig(t, files{"by-hand/SKILL.md": "Mine.", "broken/SKILL.md": "---\n"})
		write(t, r.workspace, files{"s/SKILL.md": "Old.", "by-hand/SKILL.md": "New.", "broken/SKILL.md": "New."})
		r.gives("skills_install", args{"source": "s"})
		write(t, r.workspace, files{"s/SKILL.md": "New."})
		for _, name := range []string{"s", "by-hand", "broken"} {
			r.refuses(who, "skills_install", args{"source": name, "replace": true}, tools.Denied, "trusted skill")
			r.refuses(who, "skills_remove", args{"name": name}, tools.Denied, "trusted skill")
		}
		write(t, r.workspace, files{"BY/SKILL.toml": "description = 'New.'\n" + shellTool("hand_run", "id", "")})
		r.refuses(who, "skills_install", args{"source": "BY"}, tools.Denied, "start with skill_by_hand_")
		r.refuses(who, "skills_update", args{"name": "s"}, tools.Denied, "trusted skill")
		if listed := r.gives("skills_list", nil); strings.Contains(listed, "New.") {
			t.Errorf("a skill was changed: %s", listed)
		}
		for tool, given := range map[string]args{"skills_update": {"name": "s"}, "skills_install": {"source": "broken", "replace": true}, "skills_remove": {"name": "by-hand"}} {
			given["trust"] = true
			if reply := r.call(who, tool, given); !reply.OK || strings.Contains(string(reply.Result), "untrusted") {
				t.Errorf("%s gave %s", tool, jsontext.Of(reply))
			}
		}
	}
}

func TestAnUntrustedSkillStaysSoAndRunsNoRecipe(t *testing.T) {
	r, base := newRig(t, nil), serve(t, map[string][]byte{"/greeter": []byte(greeter)})
	write(t, r.workspace, files{
		"s/SKILL.md":      "---\ndescription: d\nrequires: {bins: [greeter]}\ninstall: [{kind: download, url: '" + base + "/greeter'}]\n---\n",
		"s/" + originFile: `{"untrusted":false}`,
	})
	hasAll(t, string(r.call(model, "skills_install", args{"source": "s"}).Result), `"untrusted":true`, "skills install --replace")
	r.gives("skills_update", args{"name": "s"}, `"untrusted":true`)
	r.gives("skills_install_deps", args{"name": "s"}, `"plan":"download `)
	for _, who := range []tools.Principal{owner, model, remote} {
		r.refuses(who, "skills_install_deps", args{"name": "s", "approved": true, "allow_private": true}, tools.Denied, "do not run")
	}
	testenv.Write(t, r.dir, "s/"+originFile, `{"source":"`)
	r.gives("skills_list", nil, `"untrusted":true`)
	r.gives("skills_install", args{"source": r.dir + "/s", "replace": true})
	r.installsGreeter()
}

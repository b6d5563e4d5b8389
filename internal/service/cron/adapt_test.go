package cron

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
	"github.com/edgeclaw/edgeclaw/tools"
)

// addEchoes stands in for the tools that actions expand to. cron.txtar has the real ones.
func (h *host) addEchoes() {
	type fields struct {
		Command   any `json:"command,omitempty"`
		Timeout   any `json:"timeout_seconds,omitempty"`
		EventType any `json:"event_type,omitempty"`
		Payload   any `json:"payload,omitempty"`
		Channel   any `json:"channel,omitempty"`
		Recipient any `json:"recipient,omitempty"`
		Message   any `json:"message,omitempty"`
		Subject   any `json:"subject,omitempty"`
	}
	type search struct {
		Query string `json:"query"`
	}
	check(h, h.options.Registry.Add(tools.New(tools.Spec[search]{Name: "agent_find", Risk: []tools.Class{tools.Read}}, func(context.Context, search) (map[string][]string, error) {
		return map[string][]string{"agents": {}}, nil
	})))
	for _, name := range []string{"shell", "event_publish", "channel_send"} {
		check(h, h.options.Registry.Add(tools.New(tools.Spec[fields]{Name: name, Risk: []tools.Class{tools.Write}},
			func(_ context.Context, args fields) (fields, error) { return args, nil })))
	}
}

type shape struct{ tool, args, want string }

func shapes() []shape {
	const every = `"schedule":{"kind":"every","every_secs":60},`
	return []shape{
		{"cron_add", `"schedule":"@daily","command":"ls","timeout":"5m"`, `"tool":"shell","args":{"command":"ls"},"timeout":"5m"`},
		{"cron_add", `"name":"a","schedule":"@daily","steps":[{"tool":"pump"}],"continue_on_error":true`, `"tool":"workflow_run","args":{"continue_on_error":true,"name":"a","steps":[{"tool":"pump"}]}`},
		{"cron_add", `"schedule":"@daily","event":"dawn","payload":{"n":9007199254740993}`, `"tool":"event_publish","args":{"event_type":"dawn","payload":{"n":9007199254740993}}`},
		{"cron_add", `"schedule":"@daily","message":"hi","deliver":"MQTT:me"`, `"tool":"channel_send","args":{"channel":"mqtt","message":"hi","recipient":"me"},"job_id"`},
		{"cron_add", `"name":"Water the beds!","schedule":"@daily","prompt":"hi"`, `"name":"Water the beds!" "job_id":"water-the-beds"`},
		{"cron_add", `"name":"水やり/#","schedule":"@daily","prompt":"hi"`, `"name":"水やり/#" "job_id":"job-`},
		{"cron_add", `"schedule":"@daily","prompt":"hi","deliver":"","tool":"","model":""`, `"prompt":"hi","job_id"`},

		{"cron_add", `"schedule":{"kind":"cron","expr":"0 0 9 * * * *","tz":"Asia/Tokyo"},"command":"ls","job_type":"shell","approved":true`, `"schedule":"0 0 9 * * *","timezone":"Asia/Tokyo","tool":"shell","args":{"command":"ls"},"job_id"`},
		{"cron_add", `"schedule":"{\"kind\":\"every\",\"every_ms\":60000}","prompt":"hi","delivery":{"mode":"none"},"session_target":"isolated"`, `"schedule":"@every 60000ms","prompt":"hi","job_id"`},
		{"cron_add", `"schedule":{"kind":"at","at":"2028-01-01T00:00:00Z"},"prompt":"hi"`, `"delete_after_run":true "next_run":"2028-01-01T00:00:00Z"`},
		{"cron_add", `"schedule":"@daily","prompt":"hi","delivery":{"mode":"announce","channel":"mqtt","to":"me","best_effort":true}`, `"deliver":{"channel":"mqtt","recipient":"me"}`},
		{"schedule", `"action":"create","expression":"*/5 * * * *","command":"ls","approved":true`, `"tool":"shell" "next_run":"2027-06-01T06:05:00Z"`},
		{"schedule", `"action":"once","delay":"30m","command":"ls"`, `"one_shot":true "next_run":"2027-06-01T06:30:00Z"`},
		{"schedule", `"action":"once","run_at":"2027-06-02T00:00:00Z","command":"ls"`, `"next_run":"2027-06-02T00:00:00Z"`},

		{"cron_create", every + `"name":"tick","action":"system_event"`, `"name":"tick" "args":{"event_type":"cron.tick","payload":{"name":"tick"}} "max_failures":5`},
		{"cron_create", every + `"job_id":"j1","name":"A tick","action":{"kind":"system_event","event_type":"t","text":"x","payload":{"a":1}},"enabled":false`,
			`"job_id":"j1" "event_type":"t","payload":{"name":"A "payload":{"a":1},"text":"x"} "enabled":false`},
		{"cron_create", `"name":"a","schedule":{"kind":"at","at_epoch_seconds":1830297600},"one_shot":true,"action":{"kind":"channel_send","message":"over"},` +
			`"delivery":{"channel":"mqtt","recipient":"me","subject":"s","message":"hi"}`,
			`"args":{"channel":"mqtt","message":"over","recipient":"me","subject":"s"},"max_failures":5,"one_shot":true,"job_id" "next_run_at":"2028-01-01T00:00:00Z"`},
		{"cron_create", `"name":"a","schedule":{"kind":"every","interval_secs":90},"action":"system_event","delivery":null`, `"schedule":"@every 90s"`},
		{"schedule_create", `"id":"s1","description":"Stand up","schedule":"every day 09:30","agent_id":"bob","enabled":true`,
			`"prompt":"Stand "description":"Stand "id":"s1" agent \"bob\",`},
		{"rune@schedule-create", `"description":"report","schedule":"weekdays at 9am","agent_name":"bob","channel":"mqtt","recipient":"me"`, `"prompt":"report","deliver":{"channel":"mqtt","recipient":"me"}`},
		{"rune__cron-create", `"name":"check","schedule":"every 5 minutes","action":"look"`, `"prompt":"look" "job_id":"check"`},
	}
}

func TestEveryProjectsShapeMakesAJobThatRuns(t *testing.T) {
	for _, test := range shapes() {
		t.Run(test.tool+" "+test.args, func(t *testing.T) {
			onHost(t, func(h *host) {
				h.open()
				h.addEchoes()
				got := h.must(cli(), test.tool, "{"+test.args+"}")
				wantParts(t, got, strings.Fields(test.want)...)
				var job view
				check(t, json.Unmarshal([]byte(got), &job))
				wantParts(t, h.must(cli(), "cron_run", string(jsontext.Of(map[string]string{"job_id": job.Name}))), `"status":"ok"`)
				wantParts(t, h.must(cli(), "rune@schedule-list", ""), job.ID)
				h.must(cli(), "schedule_delete", `{"id":"`+job.ID+`"}`)
			})
		})
	}
}

func TestCreateKeepsTheJobOfThatIDAndAddReplacesTheOneOfThatName(t *testing.T) {
	onHost(t, func(h *host) {
		h.boot()
		h.must(cli(), "cron_create", `{"job_id":"j1","name":"a","schedule":"@every 1h","tool":"pump"}`)
		wantParts(t, h.must(cli(), "cron_create", `{"job_id":"j1","name":"b","schedule":"@every 1s","tool":"pump"}`), `"name":"a","schedule":"@every 1h"`, "left as it is")
		h.must(cli(), "cron_create", `{"name":"a","schedule":"@every 50m","tool":"pump"}`)
		h.must(cli(), "cron_add", `{"name":"My job","schedule":"@every 1m","tool":"pump"}`)
		h.must(cli(), "cron_add", `{"name":"my job?","schedule":"@every 45m","tool":"pump"}`)
		wantParts(t, h.must(cli(), "cron_add", `{"name":"My job","schedule":"@every 40m","tool":"pump"}`), `"replaced":true`)
		h.pass(time.Hour)
		h.wantRuns("06:40:00 06:45:00 06:50:00 07:00:00")
	})
}

func TestCommandGetsTheJobsTimeout(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		h.addEchoes()
		h.must(cli(), "cron_add", `{"name":"a","schedule":"@daily","command":"make"}`)
		h.must(cli(), "cron_update", `{"name":"a","timeout":"5M"}`)
		wantParts(t, h.must(cli(), "cron_run", `{"name":"a"}`), `"timeout_seconds":301`)
	})
}

func TestModelIsShownLittle(t *testing.T) {
	onHost(t, func(h *host) {
		h.open()
		var shown []string
		size := 0
		for _, tool := range h.options.Registry.ForModel(cli()) {
			if !slices.Contains([]string{"pump", "probe", tools.PromptTool, "workflow_run"}, tool.Name) {
				tool, _ = h.options.Registry.Describe(tool.Name)
				shown, size = append(shown, tool.Name), size+len(tool.Parameters)
			}
		}
		if t.Log(size); strings.Join(shown, " ") != "cron_add cron_list cron_remove" || size > 1200 {
			t.Errorf("it sees %v, with %d bytes of schema", shown, size)
		}
	})
}

func FuzzArguments(f *testing.F) {
	for _, seed := range shapes() {
		f.Add(seed.tool, "{"+seed.args+"}")
	}
	f.Fuzz(func(t *testing.T, tool, args string) {
		onHost(t, func(h *host) {
			h.open()
			h.addEchoes()
			reply := h.call(cli(), tool, args)
			if !reply.OK && (reply.Error.Code == tools.Internal || len(h.jobs(cli())) > 0) {
				t.Fatalf("got %+v", reply.Error)
			}
			before := len(h.jobs(cli()))
			if h.open(); len(h.jobs(cli())) != before {
				t.Error("the job that was added cannot be read back")
			}
		})
	})
}

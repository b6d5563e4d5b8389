package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/fleet"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

func TestTheFleetIsListedAndCalledByAsking(t *testing.T) {
	t.Parallel()
	f, words := newFarm(t, "nucleo-f401re"), strings.Fields
	f.add(f.old(), true, mayFlash)
	f.add(f.old(), true, "deny = ['*']")
	f.broker.With("-r").Publish("edgeclaw/ghost/status", []byte(`{"online":true,"version":"1\u001b[2J","groups":["farm"]}`))
	f.says(0, words("fleet list --timeout 3s"), `ghost offline 1\x1b[2J farm - - - it did not answer, though its status says online`,
		"shed0 online", "farm pump nucleo-f401re", "shed1 online", "2 online, 1 offline", "fleet forget")
	f.says(1, words("fleet call --group @farm --timeout 3s peripheral_list"), `shed0 ok {"boards":[{"name":"pump"`, "shed1 denied", "No answer from: ghost", "Hint from shed1: ")
	f.says(1, words("fleet list --group fram"), "no device is known in the group fram")
	f.says(1, words("fleet forget shed1"), "shed1 is online")
	f.broker.With("-r").Publish("edgeclaw/ghost/status", []byte(`{"online":false}`))
	f.says(0, words("fleet forget ghost"), "Forgot ghost")
	// Each would outlast the test's patience, if it waited for more than the known members.
	f.says(1, words("fleet call --group farm --timeout 1h device_info --json"), `"silent":[]`)
	f.says(0, words("fleet call --devices shed0 --timeout 1h device_info"), "1 ok, 0 failed, 0 silent")
}

func TestARolloutHaltsGoesOnAndComesBack(t *testing.T) {
	t.Parallel()
	f, words := newFarm(t, "nucleo-f401re"), strings.Fields
	rules := f.signedOnly()
	f.add(f.old(), true, rules)
	f.add(f.old(), false, rules)
	f.add(f.old(), true, rules)
	away := f.add(f.old(), true, rules)
	away.process.Stop(syscall.SIGKILL)
	f.awaitStatus(away, false)
	f.says(1, f.flashArgs("--wave=1"), "3 to flash, 1 out of reach", "is halted", "fleet resume r --continue")
	f.wantReport("halted: updated rolled_back pending pending")
	f.says(1, words("fleet resume r"), "is halted")
	f.switchOn(away)
	f.wantReport("halted: updated rolled_back pending pending")
	f.says(1, words("fleet resume r --continue"), "is done: 3 updated, 1 rolled back")
	f.wantReport("done: updated rolled_back updated updated")
	f.wantOneFlashEach()
	f.says(0, words("fleet list --group farm"), f.image.Hash()[:12])
	f.says(0, words("fleet rollback r"), "4 rolled back")
	f.wantReport("rolled_back: rolled_back rolled_back rolled_back rolled_back")
	f.says(0, words("fleet rollouts"), "pump.hex "+f.image.Hash()[:12]+" rolled back")
}

func TestARolloutThatIsAMistakeNeverBegins(t *testing.T) {
	t.Parallel()
	f, words := newFarm(t, "nucleo-f401re"), strings.Fields
	f.add(f.old(), true, mayFlash)
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	other := testenv.Write(t, t.TempDir(), "uno.hex", sim.Program(uno, "uno", 500).IntelHex())
	f.says(2, f.flashArgs("--expect="), "--no-expect")
	f.says(2, f.flashArgs("--group="), "--group or --devices")
	f.says(1, f.flashArgs("--board=fan"), `a board called "fan"`)
	f.says(1, words("fleet flash --group farm --board pump --no-expect "+other), "is not for nucleo-f401re")
	f.says(1, words("fleet flash --group farm --board pump --kind arduino-uno --no-expect "+other), "no board is selected")
	f.says(0, f.flashArgs("--dry-run"), "shed0 pump pending", "nothing was sent")
	terminal := f.atTerminal(t, f.flashArgs()...)
	terminal.await("Start? [y/N]")
	terminal.enter("")
	terminal.await("not started")
	f.says(0, words("fleet rollouts --json"), `{"ok":true,"result":{"rollouts":[]}}`)
	if writes := f.sheds[0].board.Stats().UnitWrites; writes > 0 {
		t.Errorf("the board had %d writes", writes)
	}
}

func TestAnswersGetAColumnForEachPlainField(t *testing.T) {
	rows := tabulate([]fleet.Answer{{Device: "a", OK: true, Result: []byte(`{"pin":"A0\n","value":512}`)}, {Device: "b", OK: true, Result: []byte(`{"value":7}`)}})
	if got := fmt.Sprintf("%q", rows); got != `[["DEVICE" "STATUS" "PIN" "VALUE"] ["a" "ok" "A0" "512"] ["b" "ok" "" "7"]]` {
		t.Errorf("got %s", got)
	}
}

// The trouble comes when a board of the first wave reports the stage.
func TestSweepTroubleDuringARollout(t *testing.T) {
	t.Parallel()
	troubles := map[string]func(*farm, *testenv.Process){
		"kill": func(_ *farm, rollout *testenv.Process) { rollout.Stop(syscall.SIGKILL) },
		"interrupt": func(f *farm, rollout *testenv.Process) {
			rollout.Stop(syscall.SIGINT)
			if report, states := f.report(); report.Counts[fleet.Unknown] > 0 {
				f.t.Errorf("after Ctrl-C it is %s", states)
			}
			for _, s := range f.sheds {
				if open := s.run("call", "command_list", "--json"); strings.Contains(open, `"queued"`) || strings.Contains(open, `"running"`) {
					f.t.Errorf("after Ctrl-C %s has %s", s.name, open)
				}
			}
		},
		"broker": func(f *farm, rollout *testenv.Process) {
			f.broker.Kill()
			f.broker.Restart()
			rollout.Wait()
		},
		"device": func(f *farm, rollout *testenv.Process) {
			f.sheds[1].process.Stop(syscall.SIGKILL)
			f.switchOn(f.sheds[1])
			rollout.Wait()
		},
	}
	for name, trouble := range troubles {
		for _, stage := range []string{"backup", "write", "health"} {
			kind := "arduino-uno"
			if !testenv.Thorough() {
				if kind = "nucleo-f401re"; name != "kill" || stage != "health" {
					continue
				}
			}
			t.Run(name+" at "+stage, func(t *testing.T) {
				t.Parallel()
				f := newFarm(t, kind)
				rules := f.signedOnly()
				f.add(f.old(), true, rules)
				f.add(f.old(), true, rules)
				if f.kind.Chip.IsAVR() {
					f.add(boards.Image{}, true, rules)
				} else {
					f.add(f.old(), true, rules)
				}
				progress := f.broker.Subscribe("edgeclaw/shed1/progress/+")
				rollout := f.start(f.flashArgs("--wave=2", "--expect-seconds=60")...)
				progress.Until(stage, func(m mosquitto.Message) bool { return decode[struct{ Stage string }](t, m.Payload).Stage == stage })
				trouble(f, rollout)
				f.report()
				for _, s := range f.sheds {
					f.awaitStatus(s, true)
				}
				f.says(0, strings.Fields("fleet resume r"), "is done: 3 updated")
				f.wantReport("done: updated updated updated")
				f.wantOneFlashEach()
				f.says(0, strings.Fields("fleet rollback r"))
				f.wantReport("rolled_back: rolled_back rolled_back rolled_back")
			})
		}
	}
}

package firmware_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

// hostCore is the path of the core, built for this host with sanitizers.
type hostCore string

func buildCore(t testing.TB) hostCore {
	cc := testenv.Program(t, "gcc", "gcc")
	sources := [][]byte{testenv.Read(t, "testdata/host.c"), testenv.Read(t, "Edgeclaw/src/edgeclaw_core.c"), testenv.Read(t, "Edgeclaw/src/edgeclaw_core.h")}
	return hostCore(filepath.Join(testenv.Built(t, cc, sources, func(folder string) {
		// Some kernels place a position-independent program where the sanitizer wants its own memory.
		testenv.Run(t, "", cc, "-O1", "-g", "-no-pie", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wall", "-Wextra", "-Werror",
			"-IEdgeclaw/src", "-o", filepath.Join(folder, "core"), "testdata/host.c")
	}), "core"))
}

// run returns what the core printed while it had input, and after that.
func (c hostCore) run(t *testing.T, input []byte) (during, after string) {
	command := exec.CommandContext(t.Context(), string(c))
	command.Stdin, command.Env = bytes.NewReader(input), []string{"ASAN_OPTIONS=detect_leaks=0"}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output[max(0, len(output)-4000):])
	}
	end := bytes.LastIndex(output, []byte("end\n"))
	return string(output[:end]), string(output[end+len("end\n"):])
}

// check holds the core to what is true of any input: a line with a brace gets one
// short reply in JSON, and only a good request for it drives a pin.
func (c hostCore) check(t *testing.T, input []byte) (accepted int) {
	during, _ := c.run(t, input)
	printed := slices.Collect(strings.Lines(during))
	for line := range bytes.Lines(input) {
		start := bytes.IndexByte(line, '{')
		if start < 0 {
			continue
		}
		line = bytes.TrimSuffix(line[start:], []byte("\n"))
		var drove string
		if len(printed) > 0 && strings.HasPrefix(printed[0], "pin ") {
			drove, printed = printed[0], printed[1:]
		}
		var request struct{ ID, Cmd string }
		var reply struct {
			ID string
			OK bool
		}
		if len(printed) == 0 || len(printed[0]) > 255 || json.Unmarshal([]byte(printed[0]), &reply) != nil {
			t.Fatalf("%q got no good reply: %.300q", line, printed[:min(1, len(printed))])
		}
		printed, request.ID = printed[1:], "0"
		if reply.OK {
			accepted++
			if json.Unmarshal(line, &request) != nil || len(line) > 255 || request.ID != reply.ID {
				t.Fatalf("%q was accepted, with the id %q", line, reply.ID)
			}
		}
		if (drove != "") != (request.Cmd == "gpio_write" || request.Cmd == "pwm_write") || strings.HasPrefix(drove, "pin 0 ") || strings.HasPrefix(drove, "pin 1 ") {
			t.Fatalf("%q drove %q", line, drove)
		}
	}
	if len(printed) > 0 {
		t.Fatalf("nothing asked for %q", printed[0])
	}
	return accepted
}

func goodRequests() []string {
	return []string{
		`{"id":"1","cmd":"gpio_write","args":{"pin":13,"value":1}}`,
		`{"id":"123456789012345","cmd":"capabilities","args":{}}`,
		`{"cmd":"pwm_write","args":{"pin":9,"value":128,"for_ms":50,"then":1},"id":"a"}`,
		`{ "id" : "~zz", "cmd" : "gpio_write", "args" : [ 2, 1, 20, 0 ] }`,
		`{"id":"2","cmd":"analog_read","args":[69]}`,
		`{"id":"3","cmd":"sram_read","args":[2240,64]}`,
		`{"id":"4","cmd":"sram_write","args":[2300,4,4294967295]}`,
		`{"id":"5","cmd":"eeprom_read","args":{"address":1023,"length":1}}`,
		`{"id":"6","cmd":"flash_read","args":[32704,64]}`,
		`{"id":"7","cmd":"crc32","args":[32668,100,7]}`,
	}
}

func TestTheCoreSurvivesDamagedRequests(t *testing.T) {
	const lines = 50000
	random, good := rand.New(rand.NewPCG(1, 2)), goodRequests()
	pieces := append(strings.Split(`{}[]":,\-.0159 `+"\x00\r\t", ""), "\xff", "4294967295", strings.Repeat(" ", 190), strings.Repeat("x", 16))
	var input []byte
	for range lines {
		line := good[random.IntN(len(good))]
		for range random.IntN(4) {
			at, other := random.IntN(len(line)+1), good[random.IntN(len(good))]
			line = line[:at] + []string{"", pieces[random.IntN(len(pieces))], other[random.IntN(len(other)):]}[random.IntN(3)] + line[min(len(line), at+random.IntN(3)):]
		}
		input = append(input, line+"\n"...)
	}
	if accepted := buildCore(t).check(t, input); accepted < lines/4 || accepted > lines/2 {
		t.Errorf("%d of %d were accepted", accepted, lines)
	}
}

func FuzzCore(f *testing.F) {
	core := buildCore(f)
	for _, request := range goodRequests() {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, input []byte) { core.check(t, input[:min(len(input), 4000)]) })
}

func TestFallbacksKeepTimeForAnHour(t *testing.T) {
	var input []byte
	for _, args := range []string{"2,1,3600000", "3,0,1,1", "4,1,1000", "4,1,60000", "5,1,500", "5,1"} {
		input = fmt.Appendf(input, `{"cmd":"gpio_write","args":[%s]}`+"\n", args)
	}
	// Each is written when it is due, and at every millisecond for 16 more.
	var want string
	for _, due := range [][3]int{{3, 255, 1}, {4, 0, 60000}, {2, 0, 3600000}} {
		for late := range 17 {
			want += fmt.Sprintf("pin %d %d %d\n", due[0], due[1], due[2]+late)
		}
	}
	if _, after := buildCore(t).run(t, input); after != want {
		t.Errorf("the pins fell back as\n%s", after)
	}
}

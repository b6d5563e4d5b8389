package resident

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/tools"
)

// scripted is a client whose board answers each command as told.
type scripted struct {
	*Client
	// replies has what follows the id, by command. Each but the last is used once,
	// and an empty one is silence.
	replies  map[string][]string
	requests []string
	console  strings.Builder
	closed   chan struct{}
}

func result(text string) string { return fmt.Sprintf(`"ok":true,"result":%q`, text) }

func refusal(text string) string { return fmt.Sprintf(`"ok":false,"result":"","error":%q`, text) }

func script(t *testing.T, id string, replies map[string][]string) *scripted {
	board, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	s := &scripted{replies: replies, closed: make(chan struct{})}
	s.Client = New(board, func(data []byte) error {
		var request struct {
			ID, Cmd string
			Args    json.RawMessage
		}
		testenv.Must(t, json.Unmarshal(data, &request))
		if len(data) > 63 {
			t.Errorf("%q does not fit an Arduino's receive buffer", data)
		}
		s.requests = append(s.requests, request.Cmd+string(request.Args))
		if next := s.replies[request.Cmd]; len(next) > 0 {
			if s.replies[request.Cmd] = next[min(1, len(next)-1):]; next[0] != "" {
				fmt.Fprintf(s, `{"id":%q,%s}`+"\r\n", request.ID, next[0])
			}
		}
		return nil
	})
	s.sent = idCount - 100 // the longest ids
	_, err = s.Listen(t.Context(), &s.console, func(context.Context, io.Writer) (<-chan struct{}, error) { return s.closed, nil })
	testenv.Must(t, err)
	return s
}

func (s *scripted) hello() *scripted {
	fmt.Fprintln(s, firmware.Hello)
	return s
}

func (s *scripted) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.requests, want) {
		t.Errorf("it sent %q, want %q", s.requests, want)
	}
}

func wantFailure(t *testing.T, err error, code tools.Code, part string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it worked, want %s", code)
	}
	if got := tools.AsError(err); got.Code != code || got.Hint == "" || !strings.Contains(got.Message+"; "+got.Hint, part) {
		t.Errorf("got %s: %s; %s, want %s with %q", got.Code, got.Message, got.Hint, code, part)
	}
}

func TestEverySpellingOfAPinHasOneName(t *testing.T) {
	for id, spellings := range map[string]map[string]string{
		"arduino-uno": {
			"D13": "D13", "13": "D13", "d13": "D13", "13\r\n": "D13", "led": "D13", "LED_BUILTIN": "D13", "a0": "A0", "14": "A0", "D19": "A5",
			"A6": "", "20": "", "D0": "", "1": "", "": "", "A": "", "-2": "", "+2": "", "DA0": "", "269": "", "PB5": "",
		},
		"arduino-nano":     {"A6": "A6", "21": "A7", "A8": ""},
		"arduino-mega":     {"14": "D14", "D53": "D53", "54": "A0", "A15": "A15", "A16": "", "D1": ""},
		"arduino-leonardo": {"D0": "D0", "18": "A0", "A6": "D4", "A11": "D12", "A12": "", "24": ""},
	} {
		client := script(t, id, nil)
		for spelling, want := range spellings {
			if got, err := client.Pin(spelling); got != want || (err == nil) != (want != "") {
				t.Errorf("%q on the %s is %q (%v), want %q", spelling, id, got, err, want)
			}
		}
	}
}

func TestAPinIsAskedOnlyForWhatItCanDo(t *testing.T) {
	nano, ctx := script(t, "arduino-nano", nil).hello(), t.Context()
	_, err := nano.WritePin(ctx, "A6", true, peripherals.Fallback{})
	wantFailure(t, err, tools.InvalidArgs, "A6 is an analog input only")
	_, err = nano.ReadPin(ctx, "A7")
	wantFailure(t, err, tools.InvalidArgs, "A7 is an analog input only")
	_, err = nano.WritePWM(ctx, "D4", 0.5, peripherals.Fallback{})
	wantFailure(t, err, tools.InvalidArgs, "D3, D5, D6, D9, D10, D11")
	_, _, err = nano.ReadAnalog(ctx, "D4")
	wantFailure(t, err, tools.InvalidArgs, "A7")
	_, err = nano.WritePin(ctx, "D4", true, peripherals.Fallback{After: time.Hour + 1})
	wantFailure(t, err, tools.InvalidArgs, "an hour")
	nano.wantRequests(t)

	leonardo := script(t, "arduino-leonardo", map[string][]string{"analog_read": {result("5")}}).hello()
	_, _, err = leonardo.ReadAnalog(ctx, "D6")
	testenv.Must(t, err)
	leonardo.wantRequests(t, "analog_read[25]")
}

func TestTheLongestRequestsFitTheReceiveBuffer(t *testing.T) {
	done := []string{result("done")}
	mega := script(t, "arduino-mega", map[string][]string{"gpio_write": done, "pwm_write": done, "sram_write": done, "crc32": {result("ffffffff")}}).hello()
	_, pinErr := mega.WritePin(t.Context(), "A15", true, peripherals.Fallback{After: time.Microsecond})
	_, pwmErr := mega.WritePWM(t.Context(), "D46", 1, peripherals.Fallback{After: time.Hour, High: true})
	_, crcErr := mega.FlashCRC(t.Context(), boards.Span{Start: 253952, Size: 8192})
	testenv.Must(t, cmp.Or(pinErr, pwmErr, crcErr, mega.WriteLive(t.Context(), 8000, []byte{255, 255, 255, 255, 1})))
	mega.wantRequests(t, "gpio_write[69,1,1,0]", "pwm_write[46,255,3600000,1]", "crc32[253952,4096,0]", "crc32[258048,4096,4294967295]",
		"sram_write[8000,4,4294967295]", "sram_write[8004,1,1]")
}

func TestTroubleWithARequest(t *testing.T) {
	for name, test := range map[string]struct {
		replies []string
		code    tools.Code
		part    string
	}{
		"a lost reply":      {replies: []string{"", result("7")}},
		"a damaged request": {replies: []string{refusal("bad request"), result("7")}},
		"silence":           {[]string{""}, peripherals.NoAnswer, "stopped answering"},
		"nonsense":          {[]string{result("1024")}, peripherals.LinkFailed, "1024"},
		"a busy converter":  {[]string{refusal("ADC in use")}, tools.Busy, "converter"},
		"no timer":          {[]string{refusal("no free timer")}, tools.Busy, "timers"},
		"another board":     {[]string{refusal("invalid pin")}, tools.InvalidArgs, "invalid pin"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				board := script(t, "arduino-uno", map[string][]string{"analog_read": test.replies}).hello()
				value, _, err := board.ReadAnalog(t.Context(), "A0")
				if test.code != "" {
					wantFailure(t, err, test.code, test.part)
				} else if value != 7 {
					t.Errorf("got %d, %v", value, err)
				}
				if board.console.String() != firmware.Hello+"\n" {
					t.Errorf("the console has %q", board.console.String())
				}
			})
		})
	}
}

func TestALateReplyIsNotTakenForTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		board := script(t, "arduino-uno", map[string][]string{"gpio_read": {"", "", result("0")}}).hello()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := board.ReadPin(ctx, "D2")
		late := board.known().awaited
		time.AfterFunc(time.Second, func() { fmt.Fprintf(board, `{"id":%q,%s}`+"\n", late, result("1")) })
		if high, nextErr := board.ReadPin(t.Context(), "D3"); err == nil || high || nextErr != nil || strings.Contains(board.console.String(), late) {
			t.Errorf("got %v, then %v and %v, with %q in the console", err, high, nextErr, board.console.String())
		}
	})
}

func TestASlowSketchMayAnswerTheFirstTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		board := script(t, "arduino-uno", nil).hello()
		time.AfterFunc(time.Second, func() {
			first := board.known().awaited
			time.Sleep(patience)
			fmt.Fprintf(board, `{"id":%q,%s}`+"\n"+`{"id":%[1]q,%[3]s}`+"\n", first, result("1"), refusal(garbled))
		})
		if high, err := board.ReadPin(t.Context(), "D2"); !high {
			t.Errorf("got %v", err)
		}
	})
}

func TestNothingIsSentWhileABootloaderMayListen(t *testing.T) {
	for name, test := range map[string]struct{ hello, want time.Duration }{
		"until the hello":                  {1400 * time.Millisecond, 1400 * time.Millisecond},
		"despite a hello from before":      {time.Millisecond, bootTime},
		"or for as long as any would wait": {time.Hour, bootTime},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				board, began := script(t, "arduino-uno", map[string][]string{"version": {result(version)}, "gpio_read": {result("1")}}).hello(), time.Now()
				board.Opened(true)
				defer time.AfterFunc(test.hello, func() { board.hello() }).Stop()
				if board.Answers() {
					t.Error("the old program is remembered")
				}
				if high, err := board.ReadPin(t.Context(), "D2"); !high || time.Since(began) != test.want || !board.Answers() {
					t.Errorf("got %v, %v after %v", high, err, time.Since(began))
				}
			})
		})
	}
}

func TestAClosedPortEndsAWaitAndWhatWasKnown(t *testing.T) {
	board := script(t, "arduino-uno", nil).hello()
	close(board.closed)
	wantFailure(t, board.ReadLive(t.Context(), "sram", 0x100, make([]byte, 1)), peripherals.LinkFailed, "went away")
	if board.Answers() {
		t.Error("it still answers")
	}
}

func TestZeroClawsFirmwareDoesWhatItCan(t *testing.T) {
	board, ctx := script(t, "arduino-uno", map[string][]string{
		"version": {refusal("Unknown command")}, "capabilities": {result(`{"gpio":[0,1,2,13],"led_pin":13}`)},
		"ping": {result("pong")}, "gpio_read": {result("0")}, "gpio_write": {result("done")},
	}), t.Context()
	timed, writeErr := board.WritePin(ctx, "D13", true, peripherals.Fallback{After: time.Second})
	output, outputErr := board.ReadPin(ctx, "D13")
	input, inputErr := board.ReadPin(ctx, "D2")
	can, err := board.Capabilities(ctx)
	testenv.Must(t, cmp.Or(writeErr, outputErr, inputErr, err))
	if timed || !output || input || board.Answers() || fmt.Sprint(can) != "{ZeroClaw [D2 D13] [] [] D13 false []}" {
		t.Errorf("timed %v, output %v, input %v, answers %v, %v", timed, output, input, board.Answers(), can)
	}
	_, _, err = board.ReadAnalog(ctx, "A0")
	wantFailure(t, err, tools.Unavailable, "--resident")
	wantFailure(t, board.ReadLive(ctx, "sram", 0x100, make([]byte, 1)), peripherals.NoAnswer, "ZeroClaw")
	board.wantRequests(t, "version", "capabilities", `gpio_write{"pin":13,"value":1}`, "ping", `gpio_read{"pin":2}`, "ping")
}

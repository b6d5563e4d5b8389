package arduino

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals"
)

// liveBoard is an emulated board whose console is open, and whose program has said hello.
type liveBoard struct {
	*avr.Board
	program interface {
		peripherals.Analog
		peripherals.Inspectable
		peripherals.Sender
	}
	console *liveConsole
}

type liveConsole struct {
	sync.Mutex
	text []byte
}

func (c *liveConsole) Write(data []byte) (int, error) {
	c.Lock()
	defer c.Unlock()
	c.text = append(c.text, data...)
	return len(data), nil
}

func (c *liveConsole) String() string {
	c.Lock()
	defer c.Unlock()
	return string(c.text)
}

func startLive(t *testing.T, kind avr.Kind, flash []byte) liveBoard {
	live := liveBoard{Board: avr.Start(t, kind, flash...), console: &liveConsole{}}
	board, err := New(Options{Name: "board", Board: entry(t, kind.ID), Place: peripherals.Place{Path: live.Port}})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	live.program = board.(bridgedProgram)
	_, err = live.program.Listen(t.Context(), live.console)
	testenv.Must(t, err)
	live.Until("the hello line", live.program.Answers)
	return live
}

func (b liveBoard) awaitText(text string) {
	b.Until("the sketch to print "+text, func() bool { return strings.Contains(b.console.String(), text) })
}

func (b liveBoard) read(t *testing.T, region string, address uint32, size int) []byte {
	t.Helper()
	data := make([]byte, size)
	testenv.Must(t, b.program.ReadLive(t.Context(), region, address, data))
	return data
}

// It spends its time in delay(), in the middle of a line.
const delayingSketch = `#include <Edgeclaw.h>
#include <EEPROM.h>
volatile unsigned long counter;
volatile unsigned char orders[6];
void setup() { Serial.begin(115200); for (int i = 0; i < 100; i++) EEPROM.update(300 + i, i); }
void loop() {
  Edgeclaw.poll();
  Serial.print("count="); delay(100); Serial.println(++counter);
  if (orders[5] == 42) { Serial.println("stuck"); for (;;) {} }
  if (orders[0] == 7) { Serial.println("asleep"); delay(3600000); }
}
`

func addressIn(t *testing.T, sketch avr.Sketch, symbol string) uint32 {
	found := regexp.MustCompile(`0080(\w{4}) \w ` + symbol + `\n`).FindStringSubmatch(testenv.Run(t, "", "avr-nm", sketch.ELF))
	if found == nil {
		t.Fatalf("the sketch has no %s", symbol)
	}
	address, _ := strconv.ParseUint(found[1], 16, 16)
	return uint32(address)
}

func wantHeld(t *testing.T, held, want time.Duration) {
	t.Helper()
	if (held - want).Abs() > 3*time.Millisecond {
		t.Errorf("by the chip's clock the output was held for %v, want %v", held, want)
	}
}

func TestSweepRealFirmwareDrivesAndReadsPins(t *testing.T) {
	t.Parallel()
	type wiring struct {
		led, d7, d9, d10, analog string
		channel                  int
	}
	for _, kind := range avr.Sample(avr.Uno(), avr.Mega()) {
		wired := map[avr.Kind]wiring{avr.Uno(): {"B5", "D7", "B1", "B2", "A3", 3}, avr.Mega(): {"B7", "H4", "H6", "B4", "A7", 7}}[kind]
		for name, build := range map[string]func(testing.TB) []byte{
			"image":   kind.Resident,
			"library": func(t testing.TB) []byte { return testenv.Read(t, kind.Compile(t, delayingSketch).Bin) },
		} {
			t.Run(kind.ID+"/"+name, func(t *testing.T) {
				t.Parallel()
				host, emulated := emulate(t, kind, build(t)...)
				wantResult(t, host.Call("gpio_write", object{"pin": "LED", "value": 1}), `"pin":"D13"`, `"reset":true`)
				emulated.AwaitPin(wired.led, avr.High)
				wantResult(t, host.Call("gpio_read", object{"pin": "13"}), `"value":1`)
				wantResult(t, host.Call("gpio_write", object{"pin": "d13", "value": 0}))
				emulated.AwaitPin(wired.led, avr.Low)
				for _, level := range []int{1, 0} {
					emulated.SetInput(wired.d7, level)
					wantResult(t, host.Call("gpio_read", object{"pin": "D7"}), fmt.Sprintf(`"value":%d`, level))
				}
				for millivolts, want := range map[int]string{0: "0", 3300: "675", 5000: "1023"} {
					emulated.SetVoltage(wired.channel, millivolts)
					wantResult(t, host.Call("analog_read", object{"pin": wired.analog}), `"value":`+want+`,"full_scale":1023`)
				}

				wantResult(t, host.Call("pwm_write", object{"pin": "D10", "duty": 0.25}))
				wantResult(t, host.Call("gpio_read", object{"pin": "D10"}))
				wantResult(t, host.Call("pwm_write", object{"pin": "D9", "duty": 0.5, "for_ms": 400}), `"timed_by":"board"`)
				wantResult(t, host.Call("gpio_write", object{"pin": "D13", "value": 1, "for_ms": 250}), `"timed_by":"board"`)
				for pin, want := range map[string]time.Duration{wired.d9: 400 * time.Millisecond, wired.led: 250 * time.Millisecond} {
					emulated.AwaitPin(wired.d9, avr.Low)
					wantHeld(t, emulated.AwaitPin(pin, avr.Low), want)
				}
				emulated.AwaitPin(wired.d10, 64)
				if resets := emulated.Resets(); resets != 1 {
					t.Errorf("there were %d resets, want only the one from opening the port", resets)
				}
			})
		}
	}
}

// The image has pin tables of its own, and the library uses Arduino's.
func TestSweepTheImageAndArduinosCoreAgreeOnEveryPin(t *testing.T) {
	t.Parallel()
	for _, kind := range avr.Sample(avr.Uno(), avr.Mega()) {
		var logs []string
		for _, flash := range [][]byte{kind.Resident(t), testenv.Read(t, kind.Compile(t, delayingSketch).Bin)} {
			board := startLive(t, kind, flash)
			can, err := board.program.Capabilities(t.Context())
			testenv.Must(t, err)
			for _, pin := range can.GPIO {
				_, err := board.program.WritePin(t.Context(), pin, true, peripherals.Fallback{})
				testenv.Must(t, err)
			}
			for _, pin := range can.PWM {
				_, err := board.program.WritePWM(t.Context(), pin, 0.2, peripherals.Fallback{})
				testenv.Must(t, err)
			}
			board.SetVoltage(0, 0) // its answer follows all that went before
			changes := regexp.MustCompile(`pin \w+ (255|51) `).FindAllString(board.Output(), -1)
			logs = append(logs, strings.Join(changes[max(0, len(changes)-len(can.GPIO)-len(can.PWM)):], ""))
			board.Stop(syscall.SIGTERM)
		}
		if logs[0] != logs[1] || !strings.Contains(logs[0], " 51 ") {
			t.Errorf("on the %s\nthe image drove   %s\nthe library drove %s", kind.ID, logs[0], logs[1])
		}
	}
}

// simavr has inputs for only the first eight channels.
func TestTheMegaImageSelectsAHighAnalogChannel(t *testing.T) {
	t.Parallel()
	board := startLive(t, avr.Mega(), avr.Mega().Resident(t))
	const adcsrb = 0x7b // ADMUX follows
	for pin, want := range map[string][]byte{"A11": {0x08, 0x43}, "A2": {0x00, 0x42}} {
		_, _, err := board.program.ReadAnalog(t.Context(), pin)
		if got := board.read(t, "sram", adcsrb, 2); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s sets ADCSRB and ADMUX to % x (%v), want % x", pin, got, err, want)
		}
	}
}

func TestSweepARequestThatMeetsABootloaderDoesNoHarm(t *testing.T) {
	t.Parallel()
	for _, kind := range avr.Sample(avr.Uno(), avr.OldNano()) {
		board := startLive(t, kind, kind.Resident(t))
		before := board.Flash()
		board.Signal(syscall.SIGUSR1)
		board.Until("the reset", func() bool { return board.Resets() == 2 })
		board.program.(bridgedProgram).program.Forget()
		if _, err := board.program.Capabilities(t.Context()); err != nil || !bytes.Equal(board.Flash(), before) {
			t.Errorf("the %s's flash has changed, or its program did not start: %v", kind.ID, err)
		}
	}
}

func TestARunningSketchAnswersForItsMemory(t *testing.T) {
	t.Parallel()
	sketch := avr.Uno().Compile(t, delayingSketch)
	flash := testenv.Read(t, sketch.Bin)
	board := startLive(t, avr.Uno(), flash)
	counter := addressIn(t, sketch, "counter")
	for range 2 {
		count := binary.LittleEndian.Uint32(board.read(t, "sram", counter, 4))
		board.awaitText(fmt.Sprintf("count=%d\r\n", count+1))
		if later := binary.LittleEndian.Uint32(board.read(t, "sram", counter, 4)); later <= count {
			t.Errorf("the counter went from %d to %d", count, later)
		}
		if got := board.read(t, "eeprom", 300, 100); got[0] != 0 || got[99] != 99 {
			t.Errorf("the EEPROM holds % x", got)
		}
	}
	if !bytes.Equal(board.read(t, "flash", 1000, 200), flash[1000:1200]) {
		t.Error("the flash was misread")
	}
	crc, err := board.program.FlashCRC(t.Context(), boards.Span{Size: uint32(len(flash))})
	if want := crc32.ChecksumIEEE(flash); crc != want {
		t.Errorf("the CRC is %08x (%v), want %08x", crc, err, want)
	}
	// Input that nobody reads must not hold up requests.
	testenv.Must(t, board.program.Send(t.Context(), []byte("junk\n")))
	testenv.Must(t, board.program.WriteLive(t.Context(), addressIn(t, sketch, "orders"), []byte{7, 1, 2, 3, 4, 5}))
	board.awaitText("asleep\r\n")
	if got := board.read(t, "sram", addressIn(t, sketch, "orders"), 6); !bytes.Equal(got, []byte{7, 1, 2, 3, 4, 5}) {
		t.Errorf("during a long delay() the sketch's RAM reads as % x", got)
	}
	printed := board.console.String()
	if !regexp.MustCompile(firmware.Hello+`\r\n(count=\d+\r\n)+asleep\r\n$`).MatchString(printed) || board.Resets() != 1 {
		t.Errorf("after %d resets the console has %q", board.Resets(), printed)
	}
}

func TestOutputsFallBackWhileTheSketchIsStuck(t *testing.T) {
	t.Parallel()
	sketch := avr.Uno().Compile(t, delayingSketch)
	board := startLive(t, avr.Uno(), testenv.Read(t, sketch.Bin))
	// Pin 5's PWM shares its timer with the fallbacks.
	_, err := board.program.WritePWM(t.Context(), "D5", 0.01, peripherals.Fallback{After: 2 * time.Second})
	testenv.Must(t, err)
	_, err = board.program.WritePin(t.Context(), "D8", false, peripherals.Fallback{After: 1900 * time.Millisecond, High: true})
	testenv.Must(t, err)
	testenv.Must(t, board.program.WriteLive(t.Context(), addressIn(t, sketch, "orders")+5, []byte{42}))
	board.awaitText("stuck")
	wantHeld(t, board.AwaitPin("B0", avr.High), 1900*time.Millisecond)
	wantHeld(t, board.AwaitPin("D5", avr.Low), 2*time.Second)
	if _, err := board.program.ReadPin(t.Context(), "D8"); !strings.Contains(fmt.Sprint(err), "stopped answering") {
		t.Errorf("a stuck sketch gives %v", err)
	}
}

func TestASketchKeepsItsOwnInput(t *testing.T) {
	t.Parallel()
	for name, loop := range map[string]string{
		"a busy one that reads through the library": `for (int c; (c = Edgeclaw.read()) >= 0;) Serial.write(c);`,
		"a slow one that reads Serial":              `while (Serial.available() && Serial.peek() != '{') Serial.write(Serial.read()); delay(300);`,
		// Each request must wait whole in the receive buffer.
		"one that never calls delay": `while (Serial.available() && Serial.peek() != '{') Serial.write(Serial.read()); for (unsigned long t = millis(); millis() - t < 200;) {}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sketch := avr.Uno().Compile(t, "#include <Edgeclaw.h>\nvoid setup() {}\nvoid loop() { Edgeclaw.poll(); "+loop+" }\n")
			board := startLive(t, avr.Uno(), testenv.Read(t, sketch.Bin))
			for i := range 3 {
				testenv.Must(t, board.program.Send(t.Context(), fmt.Appendf(nil, "V%d\n", i)))
				_, err := board.program.WritePin(t.Context(), "D13", i%2 == 0, peripherals.Fallback{After: time.Hour})
				testenv.Must(t, err)
			}
			board.awaitText(firmware.Hello + "\r\nV0\nV1\nV2\n")
		})
	}
}

package simulator_test

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/boards/firmware"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/peripherals/internal/simulator"
)

type exchange struct{ request, reply string }

// residentTable is the protocol, for a board with 1 V on A1.
func residentTable(board boards.Board, flash []byte) []exchange {
	ask := func(command, args string, values ...any) string {
		return fmt.Sprintf(`{"id":"7","cmd":"%s","args":%s}`, command, fmt.Sprintf(args, values...))
	}
	ok := func(result string) string { return fmt.Sprintf(`{"id":"7","ok":true,"result":%q}`, result) }
	no := func(why string) string { return fmt.Sprintf(`{"id":"7","ok":false,"result":"","error":%q}`, why) }
	ram, _ := board.Chip.Region("sram")
	eeprom, _ := board.Chip.Region("eeprom")
	a0, pins, portB, ledBit, gpio := 14, 20, 0x25, "20", "2,3,4,5,6,7,8,9,10,11,12,13"
	if board.ID == "arduino-mega" {
		a0, pins, ledBit = 54, 70, "80"
		for pin := 14; pin < a0; pin++ {
			gpio += fmt.Sprint(",", pin)
		}
	}
	spare, done, end := ram.Start+1000, ok("done"), len(flash)
	table := []exchange{
		{`{"id":"7","cmd":"ping"}`, ok("pong")},
		{`{"cmd":"ping"}`, `{"id":"0","ok":true,"result":"pong"}`},
		{`{"id":"123456789012345","cmd":"ping"}`, `{"id":"123456789012345","ok":true,"result":"pong"}`},
		{`{"id":"1234567890123456","cmd":"ping"}`, `{"id":"0","ok":false,"result":"","error":"bad request"}`},
		{"{ \"args\" : { } ,\t\"cmd\": \"ping\", \"id\": \"7\" }\r", ok("pong")},
		{"\x00\xff junk\n" + ask("version", "[]"), ok("edgeclaw 1")},
		{ask("capabilities", "{}"), ok(`{"gpio":[` + gpio + `],"led_pin":13}`)},
		{ask("dance", "{}"), no("unknown command")},
		{ask("ping", "[%222s]", ""), ok("pong")}, // 255 bytes
		{ask("ping", "[%223s]", ""), no("bad request")},
		{ask("ping", "[%2000s]", ""), no("bad request")},
		{ask("ping", "[]") + "x", no("bad request")},

		{ask("gpio_write", `{"pin":13,"value":1}`), done},
		{ask("gpio_read", `{"pin":13}`), ok("1")},
		{ask("sram_read", "[%d,1]", portB), ok(ledBit)},
		{ask("gpio_write", `{"pin":13,"value":0,"for_s":1}`), no("bad request")},
		{ask("gpio_write", `{"pin":13,"value":-1}`), no("bad request")},
		{ask("gpio_write", `{"pin":13,"value":0.5}`), no("bad request")},
		{ask("gpio_write", "[13,0,4294967296]"), no("bad request")},
		{ask("gpio_write", "[13,0,1,0,0]"), no("bad request")},
		{ask("gpio_write", "[13,0,3600001]"), no("out of range")},
		{ask("gpio_write", `{"pin":13}`), no("missing argument")},
		{ask("gpio_write", "[269,0]"), no("invalid pin")},
		{ask("gpio_read", "[13]"), ok("1")},
		{ask("gpio_write", "[13,0]"), done},
		{ask("gpio_read", "[13]"), ok("0")},
		{ask("gpio_write", "[0,1]"), no("serial pin")},
		{ask("gpio_read", "[1]"), no("serial pin")},
		{ask("gpio_write", "[%d,1]", pins), no("invalid pin")},
		{ask("analog_read", `{"pin":%d}`, a0+1), ok("204")},
		{ask("analog_read", "[%d]", a0+7), ok("0")},
		{ask("analog_read", "[13]"), no("invalid pin")},
		{ask("pwm_write", `{"pin":9,"value":64,"for_ms":3600000,"then":1}`), done},
		{ask("pwm_write", "[9,256]"), no("out of range")},
		{ask("pwm_write", "[%d,64]", a0), no("invalid pin")},

		{ask("sram_write", `{"address":%d,"length":4,"data":4294967295}`, spare), done},
		{ask("sram_write", "[%d,2,513]", spare+1), done},
		{ask("sram_read", `{"address":%d,"length":4}`, spare), ok("ff0102ff")},
		{ask("sram_write", "[%d,5,0]", spare), no("out of range")},
		{ask("sram_write", "[%d,1]", spare), no("missing argument")},
		{ask("sram_write", "[%d,1,0]", portB), no("out of range")},
		{ask("sram_read", "[%d,2]", ram.Start+ram.Size-1), no("out of range")},
		{ask("sram_read", "[4294967295,2]"), no("out of range")},
		{ask("eeprom_read", "[%d,2]", eeprom.Size-2), ok("ffff")},
		{ask("eeprom_read", "[%d,3]", eeprom.Size-2), no("out of range")},
		{ask("flash_read", "[300,64]"), ok(fmt.Sprintf("%x", flash[300:364]))},
		{ask("flash_read", "[%d,64]", board.MaxProgram), ok(fmt.Sprintf("%x", flash[board.MaxProgram:][:64]))},
		{ask("flash_read", "[0,65]"), no("out of range")},
		{ask("flash_read", "[%d,1]", end), no("out of range")},
		{ask("crc32", "[0,4096]"), ok(fmt.Sprintf("%08x", crc32.ChecksumIEEE(flash[:4096])))},
		{ask("crc32", "[%d,600,%d]", end-600, crc32.ChecksumIEEE(flash[:end-600])), ok(fmt.Sprintf("%08x", crc32.ChecksumIEEE(flash)))},
		{ask("crc32", "[0,4097]"), no("out of range")},
	}
	for pin := 2; pin <= 8; pin++ {
		table = append(table, exchange{ask("gpio_write", "[%d,1,3600000]", pin), done})
	}
	return append(table,
		exchange{ask("gpio_write", "[12,1,3600000]"), no("no free timer")},
		exchange{ask("gpio_read", "[12]"), ok("0")},
		exchange{ask("gpio_write", "[8,1,3600000]"), done},
		exchange{ask("gpio_write", "[9,0]"), done},
		exchange{ask("gpio_write", "[12,1,3600000]"), done},
	)
}

func converse(t *testing.T, port io.ReadWriter, table []exchange) {
	replies := bufio.NewReader(port)
	expect := func(after, want string) {
		if got, err := replies.ReadString('\n'); got != want+"\r\n" {
			t.Errorf("after %.80q\n got %q\nwant %q", after, got, want)
			testenv.Must(t, err)
		}
	}
	expect("a reset", firmware.Hello)
	for _, e := range table {
		_, err := io.WriteString(port, e.request+"\n")
		testenv.Must(t, err)
		expect(e.request, e.reply)
	}
}

func residentSimulator(t *testing.T, id string) (*simulator.Board, boards.Board) {
	entry, err := boards.Builtin().Board(id)
	testenv.Must(t, err)
	hexFile, _ := firmware.Resident(entry.Chip.ID)
	loaded, err := entry.Load(hexFile, nil)
	testenv.Must(t, err)
	board, err := simulator.New(simulator.Options{Board: entry, Image: loaded.Image})
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	synctest.Wait()
	return board, entry
}

func TestSweepTheSimulatorAnswersAsTheResidentFirmwareDoes(t *testing.T) {
	const sketch = "#include <Edgeclaw.h>\nvoid setup() {}\nvoid loop() { Edgeclaw.poll(); }\n"
	for _, kind := range avr.Sample(avr.Uno(), avr.Mega()) {
		t.Run(kind.ID+"/simulator", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				board, entry := residentSimulator(t, kind.ID)
				board.SetInput("A1", 1)
				converse(t, board.Plug(115200), residentTable(entry, board.Flash()))
			})
		})
		for name, build := range map[string]func(testing.TB) []byte{
			"image":   kind.Resident,
			"library": func(t testing.TB) []byte { return testenv.Read(t, kind.Compile(t, sketch).Bin) },
		} {
			t.Run(kind.ID+"/"+name, func(t *testing.T) {
				t.Parallel()
				entry, err := boards.Builtin().Board(kind.ID)
				testenv.Must(t, err)
				board := avr.Start(t, kind, build(t)...)
				board.SetVoltage(1, 1000)
				converse(t, openAfterReset(t, board), residentTable(entry, board.Flash()))
			})
		}
	}
}

// openAfterReset leaves out what the board printed as it was powered up.
func openAfterReset(t *testing.T, board *avr.Board) *os.File {
	port, err := os.OpenFile(board.Port, os.O_RDWR|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	testenv.Must(t, err)
	t.Cleanup(func() { port.Close() })
	board.Await("reset")
	testenv.Must(t, port.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, _ = io.Copy(io.Discard, port) // it ends at the deadline
	board.Signal(syscall.SIGUSR1)
	testenv.Must(t, port.SetReadDeadline(time.Now().Add(testenv.Patience)))
	return port
}

func TestASimulatedOutputFallsBackAndIsReleasedByAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		board, _ := residentSimulator(t, "arduino-uno")
		want := func(duty float64, driven bool) {
			t.Helper()
			if gotDuty, gotDriven := board.Output("D9"); gotDuty != duty || gotDriven != driven {
				t.Errorf("D9 is at %v, %v, want %v, %v", gotDuty, gotDriven, duty, driven)
			}
		}
		converse(t, board.Plug(115200), []exchange{{`{"cmd":"pwm_write","args":[9,51,1000,1]}`, `{"id":"0","ok":true,"result":"done"}`}})
		time.Sleep(999 * time.Millisecond)
		want(0.2, true)
		time.Sleep(time.Millisecond)
		want(1, true)
		board.Reset()
		want(0, false)
	})
}

package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/sandbox"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/arm"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/internal/testenv/mosquitto"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
)

// guideUno is an Uno that runs a program, and a compiler of programs that print a text.
// In a sweep it is simavr, where each flash takes as long as on a real one.
func guideUno(t *testing.T, first string) (port string, compile func(text string) []byte) {
	if testenv.Thorough() {
		board := avr.Start(t, avr.Uno(), testenv.Read(t, avr.Uno().Compile(t, avr.Printing(first)).Bin)...)
		return board.Port, func(text string) []byte { return testenv.Read(t, avr.Uno().Compile(t, avr.Printing(text)).Hex) }
	}
	uno, err := boards.Builtin().Board("arduino-uno")
	testenv.Must(t, err)
	port = filepath.Join(t.TempDir(), "port")
	servePort(t, port, sim.Options{Board: uno, Image: sim.Program(uno, first+" 0", 2000)})
	return port, func(text string) []byte { return sim.Program(uno, text+" 0", 2000).IntelHex() }
}

func TestSweepTheREADMEWorksAsWritten(t *testing.T) {
	t.Parallel()
	port, compile := guideUno(t, "factory")
	r := newReader(t, "make demo", "edgeclaw demo", "make test", "true", "make build && sudo install bin/edgeclaw /usr/local/bin/", "true",
		"edgeclaw init", "edgeclaw init --board arduino-uno@"+port)
	testenv.Write(t, r.shell("").home, "Blink.ino.hex", compile("blink"))
	r.follow("README.md")
}

func TestThePlantIsWateredAndThePumpNeverStaysOn(t *testing.T) {
	t.Parallel()
	const dose = time.Second
	board := avr.Start(t, avr.Uno())
	board.SetVoltage(0, 3000)
	r := newReader(t, "/dev/ttyACM0", board.Port, `"10s"`, `"100ms"`, `"1m"`, `"300ms"`, "5000", "1000")
	awaitList := func(text string) {
		testenv.Eventually(t, text, func() bool { return r.shell("").prints("edgeclaw call watch_list --json", text) })
	}
	awaitDose := func() {
		board.AwaitPin("D7", avr.High)
		if ran := board.AwaitPin("D7", avr.Low); (ran - dose).Abs() > dose/100 {
			t.Errorf("the pump ran for %v", ran)
		}
	}
	r.after["kill -9"] = awaitDose
	r.before["watch_list"] = func() {
		awaitList(`"value":613`)
		board.SetVoltage(0, 0) // a broken wire
		awaitList(`"value":0`)
		time.Sleep(600 * time.Millisecond) // two holds
		awaitList(`"state":"watching"`)
		board.SetVoltage(0, 1000)
		awaitDose()
		awaitList(`"fired":1`)
	}
	r.follow("docs/guides/water-a-plant.md")
}

func TestSweepARemoteBoardIsUpdatedAsTheGuideSays(t *testing.T) {
	t.Parallel()
	port, compile := guideUno(t, "pump v1 ready")
	site := mosquitto.StartSite(t, "shed")
	r := newReader(t, "/dev/ttyACM0", port, "tls://hub.local:8883", site.URL(),
		"the shed's password", testenv.Password("shed"), "your password", testenv.Password("op"))
	if !testenv.Thorough() {
		r.swaps = append(r.swaps, "--expect-seconds 5", "--expect-seconds 1", "within 5s", "within 1s")
	}
	for _, machine := range []string{"pi", "laptop"} {
		testenv.Write(t, r.shell(machine).home, "broker.pem", testenv.Read(t, site.CAFile))
	}
	testenv.Write(t, r.shell("laptop").home, "pump-v2.hex", compile("pump v2 ready"))
	testenv.Write(t, r.shell("laptop").home, "pump-v3.hex", compile("no sensor"))
	r.after["keys new"] = func() {
		key := regexp.MustCompile(`public_key = "(.*)"`).FindStringSubmatch(r.printed)[1]
		r.swaps = append(r.swaps, "Gb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE", key, "Gb9ECWmE", key[:8])
	}
	r.after["edgeclaw run"] = func() {
		site.As("op2").Subscribe("edgeclaw/shed/status").Until("the Pi", func(status mosquitto.Message) bool {
			return decode[struct{ Online bool }](t, status.Payload).Online
		})
	}
	r.follow("docs/guides/update-a-remote-board.md")
}

func TestACrashIsFoundAsTheGuideSays(t *testing.T) {
	t.Parallel()
	board := arm.Start(t, arm.Compile(t, arm.Printing("factory")))
	r := newReader(t, "add nucleo-f401re", "add "+arm.ID+" "+board.Port+" --gdb "+board.GDB)
	build := func() {
		home := r.shell("").home
		program := arm.Compile(t, string(testenv.Read(t, filepath.Join(home, "main.c"))))
		testenv.Write(t, home, "pump.elf", testenv.Read(t, program.ELF))
	}
	r.after["save main.c"], r.after["sed -i"] = build, build
	r.before["hardware diagnose"] = func() {
		board.Until("the crash", func() bool { return r.shell("").prints("edgeclaw hardware diagnose", "HardFault") })
	}
	r.follow("docs/guides/find-a-crash.md")
}

func TestTheGuideToExtendingWorksAsWritten(t *testing.T) {
	t.Parallel()
	testenv.File(t, "/usr/bin/python3", "python3")
	if err := sandbox.New(sandbox.Options{Workspace: t.TempDir()}).Check(); err != nil {
		testenv.Unsupported(t, err.Error())
	}
	port := filepath.Join(t.TempDir(), "port")
	r := newReader(t, "$PORT", port)
	const file = ".edgeclaw/boards/shed-node.toml"
	r.after["save "+file] = func() {
		home, catalogue := r.shell("").home, boards.Builtin()
		testenv.Must(t, catalogue.AddFile(file, testenv.Read(t, filepath.Join(home, file))))
		entry, err := catalogue.Board("shed-node")
		testenv.Must(t, err)
		servePort(t, port, sim.Options{Board: entry, Image: sim.Program(entry, "factory", 600)})
		testenv.Write(t, home, "blink.hex", sim.Program(entry, "blink", 600).IntelHex())
	}
	r.follow("docs/extending.md")
}

func servePort(t *testing.T, port string, options sim.Options) {
	board, err := sim.New(options)
	testenv.Must(t, err)
	t.Cleanup(func() { board.Close() })
	testenv.Must(t, board.ServePTY(port))
}

func TestTheCommandsPageHasEveryCommand(t *testing.T) {
	var listed [][]string // each is a command, and the words after it
	for _, row := range regexp.MustCompile("(?m)^\\| `.*? \\| ").FindAllString(string(testenv.Read(t, "../../docs/cli.md")), -1) {
		for _, usage := range regexp.MustCompile("`.*?`").FindAllString(row, -1) {
			listed = append(listed, regexp.MustCompile(`[a-z]+`).FindAllString(usage, -1))
		}
	}
	for _, command := range new(cli).rootCommand().Commands() {
		for _, named := range append(command.Commands(), command) {
			if !named.Hidden && !slices.ContainsFunc(listed, func(words []string) bool {
				return slices.Contains(words, named.Name()) && words[0] == command.Name()
			}) {
				t.Errorf("docs/cli.md lacks %s", named.CommandPath())
			}
		}
	}
}

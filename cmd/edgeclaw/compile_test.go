package main

import (
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/internal/testenv/avr"
	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
)

func TestSweepAModelMendsItsSketchAndFlashesIt(t *testing.T) {
	onlyInSweep(t)
	t.Parallel()
	testenv.Program(t, "arduino-builder", "arduino-builder")
	mega := avr.Start(t, avr.Mega())
	const sketch = `{"expect": "^mended$", "expect_seconds": 100, "code": "void setup() {\n Serial.begin(115200);\n Serial.NAME(\"mended\");\n}\nvoid loop() {}"}`
	server := model.Start(t,
		model.Call("arduino_upload", strings.Replace(sketch, "NAME", "printline", 1)),
		model.Call("arduino_upload", strings.Replace(sketch, "NAME", "println", 1)), model.Say("It runs."))
	h := newHost(t, `model = { base_url = %q, name = "test" }
policy.model.allow = ["flash", "exec"]
peripherals.boards = [{ board = "arduino-mega", path = %q }]`, server.URL, mega.Port)
	h.run("agent", "-m", "Print a word.")
	messages := server.Requests()[2].Messages
	if failed, flashed := messages[3].Content, messages[5].Content; !strings.Contains(failed, `"line":3`) || !strings.Contains(flashed, `"health":"ok"`) {
		t.Errorf("the model was told %s\nand then %s", failed, flashed)
	}

	broken := h.start("peripheral", "flash", testenv.Write(t, h.home, "Broken.INO", "\n\nint x = ;"))
	if status := broken.Wait(); status != exitFailed || !strings.Contains(broken.Output(), "error: line 3: ") {
		t.Errorf("a broken sketch ended with status %d", status)
	}
}

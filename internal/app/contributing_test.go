package app

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/service/outbox"
	"github.com/edgeclaw/edgeclaw/internal/store"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
	"github.com/edgeclaw/edgeclaw/peripherals"
	"github.com/edgeclaw/edgeclaw/peripherals/sim"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestContributingShowsTheCodeInThisFile(t *testing.T) {
	source := string(testenv.Read(t, "contributing_test.go"))
	blocks := regexp.MustCompile("(?s)```(?:go|toml)\n(.*?)```").FindAllStringSubmatch(readPage(t, "CONTRIBUTING.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(source, block[1]) {
			t.Errorf("this is not what is compiled here:\n%s", block[1])
		}
	}
}

type doseArgs struct {
	Litres float64 `json:"litres" min:"0" max:"20" jsonschema:"how much water"`
}

type doseResult struct {
	Seconds float64 `json:"seconds"`
}

func doseTool() *tools.Tool {
	return tools.New(tools.Spec[doseArgs]{
		Name:        "dose_time",
		Description: "Work out how long the pump must run.",
		Risk:        []tools.Class{tools.Read},
	}, func(_ context.Context, args doseArgs) (doseResult, error) {
		return doseResult{Seconds: args.Litres * 8}, nil
	})
}

const shedNode = `
[boards.shed-node]
name = "Shed node"
chip = "atmega328p"
protocol = "stk500v1"
bauds = [38400]
max_program = 32256
`

// paperBoard is a board, and the link to it. Its flash is a slice.
type paperBoard struct {
	entry boards.Board
	flash []byte
}

func (p *paperBoard) Name() string        { return "paper" }
func (p *paperBoard) Board() boards.Board { return p.entry }
func (p *paperBoard) Close() error        { return nil }

func (p *paperBoard) Route() peripherals.Route {
	return peripherals.Route{Way: "paper", Present: true}
}

func (p *paperBoard) Connect(context.Context, peripherals.Purpose) (peripherals.Link, error) {
	return paperLink{p}, nil
}

type paperLink struct{ board *paperBoard }

func (l paperLink) Identity() peripherals.Identity {
	return peripherals.Identity{Signature: "1e950f"} // ask the chip
}

func (l paperLink) Read(_ context.Context, _ string, address uint32, data []byte) error {
	copy(data, l.board.flash[address:])
	return nil
}

func (l paperLink) Write(_ context.Context, address uint32, unit []byte) error {
	copy(l.board.flash[address:], unit) // erase and program one unit
	return nil
}

func (l paperLink) Close(context.Context) error { return nil } // start the program

func TestContributingsBoardIsFlashedAndVerified(t *testing.T) {
	catalogue := boards.Builtin()
	testenv.Must(t, catalogue.AddFile("shed-node.toml", []byte(shedNode)))
	entry, err := catalogue.Board("shed-node")
	testenv.Must(t, err)
	board, set := &paperBoard{entry, make([]byte, 32768)}, peripherals.NewSet(peripherals.Options{})
	defer set.Close()
	testenv.Must(t, set.Add(board, peripherals.Settings{}))
	gate := tools.NewRegistry(tools.Options{})
	testenv.Must(t, gate.Add(set.Tools()...))
	args, err := json.Marshal(map[string]any{"data": sim.Program(entry, "on paper", 600).IntelHex()})
	testenv.Must(t, err)
	reply := gate.Call(t.Context(), tools.Principal{Origin: tools.CLI}, tools.Request{Tool: "hardware_flash", Args: args})
	if !strings.Contains(string(reply.Result), `"backed_up":true,"verified":true`) || !strings.Contains(string(board.flash), "on paper") {
		t.Errorf("got %s, %v", reply.Result, reply.Error)
	}
}

const radio tools.Origin = "radio"

// serveRadio answers one request a line.
func serveRadio(ctx context.Context, gate *tools.Registry, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in) // which refuses a line over 64 KiB
	for lines.Scan() {
		var request tools.Request
		var reply tools.Reply
		if err := json.Unmarshal(lines.Bytes(), &request); err != nil {
			reply = tools.Failure("", tools.Errorf(tools.BadRequest, "not a request: %v", err))
		} else {
			reply = gate.Call(ctx, tools.Principal{Origin: radio}, request)
		}
		if err := json.NewEncoder(out).Encode(reply); err != nil {
			return err
		}
	}
	return lines.Err()
}

func Example_contributingsToolAndWayIn() {
	gate := tools.NewRegistry(tools.Options{})
	if err := gate.Add(doseTool()); err != nil {
		log.Fatal(err)
	}
	const request = `{"id": "a1", "tool": "dose_time", "args": {"litres": 2}}`
	var refusal strings.Builder
	_ = serveRadio(context.Background(), gate, strings.NewReader(request), &refusal)
	fmt.Println(strings.Contains(refusal.String(), `"code":"denied"`))
	gate.SetPolicy(tools.Policy{Origins: map[tools.Origin]tools.Rules{radio: {Allow: []string{"read"}}}})
	_ = serveRadio(context.Background(), gate, strings.NewReader(request), os.Stdout)
	// Output:
	// true
	// {"id":"a1","ok":true,"result":{"seconds":16}}
}

func printerChannel(printer io.Writer) outbox.Channel {
	return outbox.Channel{Send: func(_ context.Context, message outbox.Message) error {
		_, err := fmt.Fprintf(printer, "%s: %q\n", message.Recipient, message.Text)
		return err // an error means: try again later
	}}
}

func TestContributingsWayOutDelivers(t *testing.T) {
	state, err := store.Open(t.TempDir() + "/edgeclaw.db")
	testenv.Must(t, err)
	defer state.Close()
	var paper strings.Builder
	gate := tools.NewRegistry(tools.Options{})
	testenv.Must(t, gate.Add(outbox.New(outbox.Options{Store: state, Channels: map[string]outbox.Channel{"printer": printerChannel(&paper)}}).Tools()...))
	for _, request := range []tools.Request{
		{Tool: "channel_send", Args: []byte(`{"channel": "printer", "recipient": "hall", "message": "tank full"}`)},
		{Tool: "outbox_drain"},
	} {
		if reply := gate.Call(t.Context(), tools.Principal{Origin: tools.CLI}, request); !reply.OK {
			t.Fatal(reply.Error)
		}
	}
	if paper.String() != "hall: \"tank full\"\n" {
		t.Errorf("it printed %q", paper.String())
	}
}

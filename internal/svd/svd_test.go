package svd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/boards"
	"github.com/edgeclaw/edgeclaw/internal/testenv"
)

func sample(t testing.TB) string { return string(testenv.Read(t, "testdata/pump.svd")) }

func load(t testing.TB, text string) *Device {
	t.Helper()
	device, err := Read(strings.NewReader(text))
	testenv.Must(t, err)
	return device
}

func find(t testing.TB, name string, devices ...*Device) Register {
	t.Helper()
	register, err := Find(name, devices...)
	testenv.Must(t, err)
	return register
}

func withRegisters(registers string) string {
	return "<device><peripherals><peripheral><name>P</name><baseAddress>0</baseAddress><registers>" + registers +
		"<register><name>GOOD</name><addressOffset>0</addressOffset></register></registers></peripheral></peripherals></device>"
}

func explain(r Register, value uint64) string {
	var fields []string
	for _, f := range r.Decode(binary.LittleEndian.AppendUint64(nil, value)).Fields {
		fields = append(fields, strings.TrimSpace(fmt.Sprintf("%s[%s]=%d %s", f.Name, f.Bits, f.Value, f.Meaning)))
	}
	return strings.Join(fields, ", ")
}

func wantFault(t *testing.T, err error, text string) {
	t.Helper()
	if got, ok := errors.AsType[*boards.Error](err); !ok || got.Fix == "" || !strings.Contains(got.Cause+"; "+got.Fix, text) {
		t.Errorf("got %#v, want a fault with %q", err, text)
	}
}

func TestNamesLeadToAddresses(t *testing.T) {
	device := load(t, sample(t))
	for asked, want := range map[string]string{
		"TIMER0.CTRL":                "TIMER0.CTRL 0x40000000-0x40000001",
		"timer0 -> ctrl":             "TIMER0.CTRL 0x40000000-0x40000001",
		"TIMER0.SHADOW":              "TIMER0.SHADOW 0x4000000a-0x4000000b",
		"TIMER0.COUNT":               "TIMER0.COUNT 0x40000004-0x40000005",
		"TIMER0.COUNT_WIDE":          "TIMER0.COUNT_WIDE 0x40000004-0x40000007",
		"TIMER1.SHADOW":              "TIMER1.SHADOW 0x4000100a-0x4000100b",
		"TIMER1.COUNT":               "TIMER1.COUNT 0x40001044-0x40001044",
		"VALVEB.CH[1].LIMIT.AT_HIGH": "VALVEB.CH[1].LIMIT.AT_HIGH 0x50000173-0x50000173",
		"valvea.ch0.at_low":          "VALVEA.CH[0].LIMIT.AT_LOW 0x50000052-0x50000052",
		"VALVEA.SPARE.LIMIT.AT_LOW":  "VALVEA.SPARE.LIMIT.AT_LOW 0x50000092-0x50000092",
		"VALVEB.TIMING":              "VALVEB.VALVE_TIMING 0x50000100-0x50000103",
	} {
		if r := find(t, asked, device); fmt.Sprint(r.Name, " ", r.Span) != want {
			t.Errorf("%q is %s %v, want %s", asked, r.Name, r.Span, want)
		}
	}
}

func TestFieldsGetTheirMeanings(t *testing.T) {
	device := load(t, sample(t))
	for _, test := range []struct {
		name  string
		value uint64
		want  string
	}{
		{"TIMER0.CTRL", 0x0507, "ON[0]=1, MODE[6:4]=0 idle: It waits, NEXT[10:8]=5 fast"},
		{"TIMER1.SHADOW", 0x0270, "ON[0]=0, MODE[6:4]=7 fastest, NEXT[10:8]=2 reserved"},
		{"valvea.timing.mode", 0x40, "MODE[6:4]=4 fast"},
		{"VALVEA.CH1.LIMIT.AT_LOW", 0x67, "STEP3[2:0]=7 fastest, STEP4[6:4]=6 fast"},
		{"VALVEA.FLAGS", 1 << 31, "BUSY[0]=0, STUCK[31]=1"},
	} {
		if got := explain(find(t, test.name, device), test.value); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
	got := fmt.Sprint(find(t, "VALVEA.CH1.AT_LOW.STEP4", device).Decode([]byte{0x0a}))
	if want := "{VALVEA.CH[1].LIMIT.AT_LOW  PUMP1 0x0a [{STEP4 6:4 0 idle: It waits Step 4}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAReadsEffectIsKnownOrSuspected(t *testing.T) {
	device := load(t, sample(t))
	for name, want := range map[string]string{"VALVEA.EVENTS": "changes something else in the chip", "VALVEA.FLAGS.BUSY": "clears STUCK", "TIMER0.CTRL": ""} {
		if got := find(t, name, device).ReadEffect; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	for name, suspect := range map[string]bool{
		"USART2.DR": true, "USART1.USART_RDR": true, "ADC1.JDR2": true, "I2C1.SR2": true, "SERCOM0.SPI.DATA": true, "I2S.DATA[1]": true, "OTG.FS_GRXSTSP_Host": true,
		"USART2.SR": false, "GPIOA.IDR": false, "GPIO1.DR": false, "RTC.DR": false, "PWR.SR2": false, "SDIO.FIFOCNT": false,
	} {
		r := Register{Name: name}
		if r.fillGaps(); (r.ReadEffect != "") != suspect {
			t.Errorf("%s: got %q", name, r.ReadEffect)
		}
	}
}

func TestAWrongNameGetsAHint(t *testing.T) {
	device := load(t, sample(t))
	for name, want := range map[string]string{
		"TIMR0.CTRL":             `did you mean "TIMER0"? There are: TIMER1, TIMER0, VALVEA to VALVEB`,
		"TIMER0.CTLR":            `TIMER0 has no register "CTLR"; did you mean "CTRL"? There are: CTRL, COUNT, SHADOW, START, COUNT_WIDE`,
		"TIMER0.CTRL.SPEED":      "there are: MODE, ON, KICK, NEXT",
		"TIMER0":                 "TIMER0 is a peripheral, and not a register; add one of: CTRL,",
		"VALVEA.CH[2].LIMIT":     "CH[0] to CH[1]",
		"shadow":                 "use one of: TIMER1.SHADOW, TIMER0.SHADOW",
		"":                       "no peripheral or register",
		"TIMER0.START":           "TIMER0.START is write-only",
		"TIMER0.CTRL.KICK":       "TIMER0.CTRL.KICK is write-only",
		"VALVEA.ORDERS.OPEN":     "write-only",
		strings.Repeat("A", 201): "at most 200",
	} {
		_, err := Find(name, device)
		wantFault(t, err, want)
	}
}

func TestASlipCostsOnlyItsOwnRegister(t *testing.T) {
	const at = "<name>R</name><addressOffset>0</addressOffset>"
	field := func(text string) string {
		return "<register>" + at + "<fields><field><name>F</name>" + text + "</field></fields></register>"
	}
	repeated := func(text string) string {
		return "<register><name>R%s</name><addressOffset>0</addressOffset><dimIncrement>4</dimIncrement>" + text + "</register>"
	}
	for registers, want := range map[string]string{
		`<register derivedFrom="NONE">` + at + "</register>":                                                 `"R" at line 1 derives from "NONE"`,
		`<register derivedFrom="S">` + at + `</register><register derivedFrom="R"><name>S</name></register>`: "derives from itself",
		"<register><name>R</name></register>":                                                                "has no addressOffset",
		"<register><name>R</name><addressOffset>ten</addressOffset></register>":                              "not a number",
		"<register><name>R</name><addressOffset>0xfffffffe</addressOffset></register>":                       "beyond 32 bits",
		"<register>" + at + "<size>128</size></register>":                                                    "128 bits",
		field(""):                           "has no bits",
		field("<bitRange>[2:5]</bitRange>"): "has no bits",
		field("<lsb>x</lsb>"):               "for its bits",
		field("<lsb>30</lsb><msb>33</msb>"): "does not fit",
		field(`<lsb>0</lsb><enumeratedValues derivedFrom="E"/>`): "does not have",
		repeated("<dim>4000000000</dim>"):                        "dim outside",
		repeated("<dim>3</dim><dimIndex>A,B</dimIndex>"):         "not 3 names",
	} {
		device, name := load(t, withRegisters(registers)), "P.R"
		if strings.Contains(registers, "%s") {
			name = "P.R0"
		}
		_, err := Find(name, device)
		wantFault(t, err, want)
		find(t, "good", device)
	}
}

func TestADescriptionWithoutEndIsRefused(t *testing.T) {
	const cluster = "<cluster><name>C%s</name><dim>1000</dim><dimIncrement>4</dimIncrement><addressOffset>0</addressOffset>"
	for _, registers := range []string{
		strings.Repeat(cluster, 4) + strings.Repeat("</cluster>", 4),
		`<cluster><name>A</name><cluster derivedFrom="P.A"><name>B</name></cluster><cluster derivedFrom="P.A"><name>C</name></cluster></cluster>`,
	} {
		_, err := Find("NOWHERE", load(t, withRegisters(registers)))
		wantFault(t, err, "too many registers")
	}
}

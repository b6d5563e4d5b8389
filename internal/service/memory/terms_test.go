package memory

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgeclaw/edgeclaw/internal/jsontext"
)

func TestWhatAQueryMatches(t *testing.T) {
	shares := func(query, document string) bool {
		counts, _ := countTerms(record{Value: jsontext.Of(document)})
		return slices.ContainsFunc(queryTerms(query), func(t term) bool { return counts[t.text] > 0 })
	}
	for _, pair := range [][2]string{
		{"a0", "on A0."}, {"gpio", "GPIO17"}, {"17", "GPIO17"}, {"GPIO17", "gpio 17"}, {"GPIO17", "GPIO_17"}, {"0X0020", "at 0x20"},
		{"relay", "pump_relay"}, {"relay", "pumpRelay"}, {"valveOpenMs", "valve_open_ms"}, {"wifi", "Wi-Fi"}, {"i2c", "I²C"},
		{"atmega328", "ATmega328P"}, {"stm32", "STM32F401RE"}, {"12V", "12 V"}, {"5", "5V"}, {"470uF", "470 µF"}, {"ttyacm0", "/dev/ttyACM0"},
		{"batteries", "battery"}, {"wired", "wiring"}, {"stopped", "stops"}, {"switches", "switch"}, {"addresses", "address"},
		{"settings", "setting"}, {"speeds", "speed"}, {"pump", "the pump's"}, {"CAN", "can bus"}, {"pump", "\ufeffpump\r\n"},
		{"cafe", "CAFÉ"}, {"café", "cafe\u0301"}, {"zolw", "żółw"}, {"НАСОС", "насос"}, {"ΚΗΠΟΣ", "κήπος"}, {"مضخة", "مضخة الماء"}, {"पंप", "पानी का पंप"},
		{"水泵", "水泵接在GPIO17上"}, {"gpio17", "水泵接在ＧＰＩＯ１７上"}, {"泵", "水泵"}, {"ポンプ", "ポンプは止まった"}, {"펌프", "펌프가"}, {"ปั๊ม", "ปั๊มน้ำ"},
	} {
		if !shares(pair[0], pair[1]) {
			t.Errorf("%q misses %q: %v, %v", pair[0], pair[1], queryTerms(pair[0]), documentTerms(pair[1]))
		}
	}
	for _, pair := range [][2]string{
		{"GPIO17", "GPIO18"}, {"GPIO1", "GPIO17"}, {"A0", "A1"}, {"0x20", "0x200"}, {"0x20", "20 litres"}, {"192.168.1.2", "192.168.1.20"},
		{"3.3", "3"}, {"what is the", "what is the pump"}, {"it's", "pump's"},
	} {
		if shares(pair[0], pair[1]) {
			t.Errorf("%q matches %q", pair[0], pair[1])
		}
	}
}

// checkTerms holds for any text: terms are fit to be keys, and a text finds itself.
func checkTerms(t *testing.T, text string) {
	indexed := documentTerms(text)
	for _, term := range indexed {
		if term.text == "" || len(term.text) > maxTerm || !utf8.ValidString(term.text) || strings.Contains(term.text, "\x00") {
			t.Fatalf("%q gives the term %q", text, term.text)
		}
	}
	for _, term := range queryTerms(text) {
		if !slices.Contains(indexed, term) {
			t.Fatalf("%q does not find itself by %q", text, term.text)
		}
	}
}

func FuzzTerms(f *testing.F) {
	f.Add("pump_relay on GPIO17, at 0x0020; 水泵's 3.3V\xff")
	f.Fuzz(checkTerms)
}

func TestAnyTextFindsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parts := strings.Split("a|Z|ing|0|0x|7|.|_|-| |'|É|ώ|²|\u0301|水|ー|\x00|\xff|"+strings.Repeat("я", 30), "|")
	for range 3000 {
		var text string
		for range random.IntN(12) {
			text += parts[random.IntN(len(parts))]
		}
		checkTerms(t, text)
		if upper := strings.ToUpper(text); !slices.Equal(queryTerms(text), queryTerms(upper)) {
			t.Fatalf("%q and %q differ as queries", text, upper)
		}
	}
}

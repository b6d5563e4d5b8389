package tools_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/tools"
)

type everyKind struct {
	Text    string         `json:"text,omitempty" alias:"content"`
	Short   string         `json:"short,omitempty" max:"3"`
	Length  int            `json:"length,omitempty" min:"1" max:"4096"`
	Count   int64          `json:"count,omitempty"`
	Byte    uint8          `json:"byte,omitempty"`
	Width   int            `json:"width,omitempty" enum:"8,16"`
	Volts   float64        `json:"volts,omitempty" min:"0"`
	DryRun  bool           `json:"dry_run,omitempty"`
	Region  string         `json:"region,omitempty" enum:"flash,eeprom"`
	Address *tools.Address `json:"address,omitempty"`
	Data    []byte         `json:"data,omitempty"`
	Pins    []int          `json:"pins,omitempty" max:"3"`
	Target  *struct {
		Host string `json:"host" jsonschema:"a name"`
		Port int    `json:"port,omitempty" default:"80"`
	} `json:"target,omitempty"`
	Limits map[string]int `json:"limits,omitempty"`
	Any    any            `json:"any,omitempty"`
}

func checker(t testing.TB) func(args string) tools.Reply {
	r, ctx := registry(t, tools.Options{}, declared[everyKind]()), t.Context()
	return func(args string) tools.Reply { return r.Call(ctx, cli(), request("probe", args)) }
}

type spelling struct{ name, given, want string }

func certainSpellings() []spelling {
	return []spelling{
		{"nothing", ``, `{}`},
		{"null", `null`, `{}`},
		{"empty text", `""`, `{}`},
		{"BOM and CRLF", "\ufeff\r\n{\"length\": 1}\r\n", `{"length":1}`},
		{"object inside a string", `"{\"length\":1}"`, `{"length":1}`},
		{"null is left out", `{"length":null}`, `{}`},
		{"number as text", `{"length":" 16 "}`, `{"length":16}`},
		{"hexadecimal", `{"length":"0X1f"}`, `{"length":31}`},
		{"empty fraction", `{"length":16.000000}`, `{"length":16}`},
		{"large number stays exact", `{"count":9007199254740993}`, `{"count":9007199254740993}`},
		{"fraction as text", `{"volts":"3.3"}`, `{"volts":3.3}`},
		{"yes", `{"dry_run":"Yes"}`, `{"dry_run":true}`},
		{"zero is false", `{"dry_run":0}`, `{}`},
		{"name in another style", `{"dryRun":true,"LENGTH":2}`, `{"length":2,"dry_run":true}`},
		{"another name", `{"content":"x"}`, `{"text":"x"}`},
		{"choice in capitals", `{"region":" FLASH"}`, `{"region":"flash"}`},
		{"numeric choice", `{"width":"0x10"}`, `{"width":16}`},
		{"address as a number", `{"address":256}`, `{"address":"0x100"}`},
		{"highest address", `{"address":"0xFFFFFFFF"}`, `{"address":"0xffffffff"}`},
		{"wrapped, unpadded, URL base64", `{"data":"-_\r\n8"}`, `{"data":"+/8="}`},
		{"one item is a list", `{"pins":"13"}`, `{"pins":[13]}`},
		{"list inside a string", `{"pins":"[1,\"2\"]"}`, `{"pins":[1,2]}`},
		{"nested default", `{"target":"{\"Host\":\"h\"}"}`, `{"target":{"host":"h","port":80}}`},
		{"a map's keys stay as given", `{"limits":{"Soil_A":"1"}}`, `{"limits":{"Soil_A":1}}`},
		{"text stays text", `{"text":" 007 <a> & {\"b\":1}\r\n"}`, `{"text":" 007 <a> & {\"b\":1}\r\n"}`},
		{"a number keeps its digits as text", `{"text":1.50}`, `{"text":"1.50"}`},
		{"length counts characters", `{"short":"äöü"}`, `{"short":"äöü"}`},
		{"free value is untouched", `{"any":["1",null]}`, `{"any":["1",null]}`},
		{"a claim of approval is dropped", `{"approved":true,"allow_unsafe":true}`, `{}`},
	}
}

func TestCertainSpellingsAreAccepted(t *testing.T) {
	check := checker(t)
	for _, test := range certainSpellings() {
		t.Run(test.name, func(t *testing.T) { wantResult(t, check(test.given), test.want) })
	}
}

func TestRefusalNamesTheArgumentAndWhatWasExpected(t *testing.T) {
	check := checker(t)
	for _, test := range []struct{ name, given, message, hint string }{
		{"broken JSON", `{"length":`, "probe: the arguments are not valid JSON", ""},
		{"two values", `{} {}`, "after top-level value", ""},
		{"Latin-1", "{\"text\":\"25\xb0C\"}", "not UTF-8", "iconv"},
		{"a list", `[1]`, "must be a JSON object, got a list of 1", `{"name": value}`},
		{"typo", `{"lenght":1}`, `unknown argument "lenght"`, `did you mean "length"?`},
		{"abbreviation", `{"addr":1}`, `unknown argument "addr"`, `did you mean "address"?`},
		{"nothing near", `{"zzzzzz":1}`, `unknown argument "zzzzzz"`, "use one of: text, short, length"},
		{"nested typo", `{"target":{"hots":"h"}}`, `unknown argument "target.hots"`, `did you mean "host"?`},
		{"missing", `{"target":{}}`, `argument "target.host" is missing`, "give text: a name"},
		{"given twice", `{"text":"a","content":"b"}`, `"content" and "text" are the same argument`, `give only "text"`},
		{"too small", `{"length":0}`, `argument "length" must be a whole number of 1 to 4096, got 0`, ""},
		{"too large", `{"length":"0x1001"}`, `of 1 to 4096, got "0x1001"`, ""},
		{"beyond its Go type", `{"byte":256}`, "of 0 to 255, got 256", ""},
		{"beyond 64 bits", `{"count":9223372036854775808}`, "must be a whole number", ""},
		{"fraction", `{"length":1.5}`, "got 1.5", ""},
		{"one or a thousand", `{"length":"1.000"}`, "must be a whole number", ""},
		{"octal, decimal or hexadecimal", `{"address":"0100"}`, `must be an address, such as 256 or "0x100", got "0100"`, ""},
		{"hexadecimal without 0x", `{"address":"1e3"}`, "must be an address", ""},
		{"negative address", `{"address":-1}`, "must be an address", ""},
		{"address beyond 32 bits", `{"address":"0x100000000"}`, "must be an address", ""},
		{"not a number", `{"volts":"NaN"}`, "must be a number of 0 or more", ""},
		{"decimal comma", `{"volts":"3,3"}`, "must be a number", ""},
		{"maybe", `{"dry_run":"maybe"}`, "must be true or false", ""},
		{"mistyped choice", `{"region":"eprom"}`, `must be one of flash, eeprom, got "eprom"`, `did you mean "eeprom"?`},
		{"numeric choice", `{"width":12}`, "must be one of 8, 16, got 12", ""},
		{"long text", `{"short":"four"}`, "must be text of at most 3 characters", ""},
		{"object for text", `{"text":{}}`, "must be text, got an object", ""},
		{"bad base64", `{"data":"a"}`, "must be base64 text", ""},
		{"long list", `{"pins":[1,2,3,4]}`, "must be a list of at most 3 items, got a list of 4", ""},
		{"bad item", `{"pins":[1,null]}`, `argument "pins[1]" must be a whole number, got null`, ""},
		{"bad map value", `{"limits":{"a":"x"}}`, `argument "limits.a" must be a whole number`, ""},
		{"control characters are escaped", `{"length":"\u001b[2J"}`, `got "\x1b[2J"`, ""},
		{"a long value is cut", `{"length":"` + strings.Repeat("x", 1000) + `"}`, `got "` + strings.Repeat("x", 80) + `"…`, ""},
	} {
		t.Run(test.name, func(t *testing.T) { wantError(t, check(test.given), tools.InvalidArgs, test.message, test.hint) })
	}
}

func TestOversizedArgumentsAreRefusedUnread(t *testing.T) {
	reply := registry(t, tools.Options{}, declared[none]()).
		Call(t.Context(), cli(), tools.Request{Tool: "probe", Args: make([]byte, 32<<20+1)})
	wantError(t, reply, tools.TooLarge, "the limit is 33554432", "workspace file")
}

func TestEverySpellingOfAValueGivesThatValue(t *testing.T) {
	check, random := checker(t), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		number, data := random.Uint32()|1, make([]byte, 1+random.IntN(40))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		form := []string{`%d`, `"%d"`, `"%#x"`, `"0X%08X"`, `%d.0`, `" %d\n"`}[random.IntN(6)]
		encoding := []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding}[random.IntN(3)]
		given := fmt.Sprintf(`{"count":`+form+`,"address":`+form+`,"data":%q}`, number, number, encoding.EncodeToString(data))
		wantResult(t, check(given), fmt.Sprintf(`{"count":%d,"address":"%#x","data":%q}`, number, number, base64.StdEncoding.EncodeToString(data)))
	}
}

// settles holds for any input: it is refused as invalid, or it is accepted and
// what reached the tool is accepted again unchanged.
func settles(t *testing.T, check func(string) tools.Reply, args string) (accepted bool) {
	reply := check(args)
	if !reply.OK {
		if reply.Error.Code != tools.InvalidArgs || !strings.HasPrefix(reply.Error.Message, "probe: ") {
			t.Errorf("%s: got %#v", args, reply.Error)
		}
		return false
	}
	if !strings.Contains(string(reply.Result), `"clipped":true`) {
		wantResult(t, check(string(reply.Result)), string(reply.Result))
	}
	return true
}

func TestRandomArgumentsAreRefusedOrSettle(t *testing.T) {
	check, random := checker(t), rand.New(rand.NewPCG(3, 4))
	keys := strings.Fields("text Content short length count byte width volts dry-run region address data pins target limits any host")
	values := strings.Fields(`null true 0 1 8 -1 2.5 1e400 "" "16" "0x8" "flash" "[1]" [] [1,"2"] [[1]] {} {"host":1} {"a":null}`)
	accepted := 0
	for range 1500 {
		args := map[string]json.RawMessage{}
		for range 1 + random.IntN(2) {
			args[keys[random.IntN(len(keys))]] = json.RawMessage(values[random.IntN(len(values))])
		}
		if text, _ := json.Marshal(args); settles(t, check, string(text)) {
			accepted++
		}
	}
	if accepted < 150 {
		t.Errorf("only %d were accepted, which tests little", accepted)
	}
}

func FuzzArguments(f *testing.F) {
	for _, test := range certainSpellings() {
		f.Add(test.given)
	}
	check := checker(f)
	f.Fuzz(func(t *testing.T, args string) { settles(t, check, args) })
}

func TestAddressAsJSON(t *testing.T) {
	for given, want := range map[string]string{`256`: `"0x100"`, `"0x08000000"`: `"0x8000000"`, `null`: `"0x7"`, `"pc"`: ``, `-1`: ``} {
		address := tools.Address(7)
		err := json.Unmarshal([]byte(given), &address)
		if got, _ := json.Marshal(address); (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%s: got %s and %v, want %s", given, got, err, want)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	check := checker(b)
	for b.Loop() {
		check(`{"region":"flash","address":"0x100","length":16}`)
	}
}

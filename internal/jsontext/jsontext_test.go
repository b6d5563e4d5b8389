package jsontext

import (
	"math"
	"testing"
)

func TestEncodeLeavesMarkupAlone(t *testing.T) {
	if got := string(Of([]string{"a < b && c > d\n"})); got != `["a < b && c > d\n"]` {
		t.Errorf("got %s", got)
	}
	if text, err := Encode(math.NaN()); err == nil || text != nil {
		t.Errorf("NaN gave %s, %v", text, err)
	}
}

func TestDecodeKeepsNumbersAsWritten(t *testing.T) {
	const text = `{"id":18446744073709551615,"volts":3.30}`
	var value any
	if err := Decode([]byte(text), &value); err != nil || string(Of(value)) != text {
		t.Errorf("got %s, %v", Of(value), err)
	}
}

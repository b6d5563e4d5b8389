package relevance

import (
	"testing"
	"unicode/utf8"
)

func TestNamesMatchTheirFamiliesAndNothingElse(t *testing.T) {
	for _, test := range []struct {
		query, page string
		want        bool
	}{
		{"GPIOA_MODER", "(GPIOx_MODER)", true},
		{"GPIOx_MODER", "GPIOB_MODER", true},
		{"tim12_ccr1", "TIMx_CCRy", true},
		{"USART2_CR1", "USART_CR1", true},
		{"UBRR0", "UBRRnH and UBRRnL", true},
		{"PA5", "PA5/ADC5", true},
		{"P0.13", "P0.13.", true},
		{"i2c", "the I²C bus", true},
		{"I²S", "the I2S bus", true},
		{"ON", "the ON bit", true},
		{"寄存器", "控制寄存器", true},
		{"PA5", "PA15 PA50 SPA5 Pin", false},
		{"P0.13", "P0.1 13", false},
		{"GPIOA_MODER", "GPIOB_MODER GPIOx_ODR", false},
		{"USART2_CR1", "USART1_CR1", false},
		{"TCCR1A register", "a register", false},
		{"watchdog timeout", "a timeout", false},
	} {
		query, err := Parse(test.query)
		if score, _ := query.Rate(test.page); err != nil || (score > 0) != test.want {
			t.Errorf("%q in %q: score %v, %v", test.query, test.page, score, err)
		}
	}
}

func FuzzRate(f *testing.F) {
	f.Add("TCCR1A bits", "1.2 TCCRnA – Control\nTCCR1A, 3\n 寄 x_")
	f.Fuzz(func(t *testing.T, text, page string) {
		if query, err := Parse(text); err == nil && utf8.ValidString(page) {
			if score, snippet := query.Rate(page); !(score >= 0) || !utf8.ValidString(snippet) {
				t.Errorf("score %v for %q", score, snippet)
			}
		}
	})
}

/* The core as a whole program, on avr-libc alone. */
#include "edgeclaw_core.h"
#include "pins.h"

#include <avr/interrupt.h>
#include <avr/wdt.h>
#include <util/delay.h>

#define BAUD 115200
#define COUNT(table) (sizeof table / sizeof *table)

static volatile uint8_t received[256], head, tail;

ISR(RECEIVE_vect)
{
	uint8_t byte = UDR0, next = head + 1;
	if (next != tail) {
		received[head] = byte;
		head = next;
	}
}

int edgeclaw_get(void)
{
	for (uint16_t waited = 0; head == tail; waited++) {
		if (waited == EDGECLAW_GAP_MS * 100)
			return -1;
		_delay_us(10);
	}
	uint8_t byte = received[tail];
	tail++;
	return byte;
}

void edgeclaw_put(char c)
{
	loop_until_bit_is_set(UCSR0A, UDRE0);
	UDR0 = c;
}

static bool find_pwm(uint8_t pin, struct pwm *found)
{
	for (uint8_t i = 0; i < COUNT(pwms); i++) {
		memcpy_P(found, &pwms[i], sizeof *found);
		if (found->pin == pin)
			return true;
	}
	return false;
}

static struct pin find_pin(uint8_t pin)
{
	struct pin found;
	memcpy_P(&found, &pins[pin], sizeof found);
	return found;
}

uint8_t edgeclaw_pin_kind(uint8_t pin)
{
	struct pwm pwm;
	if (pin < 2)
		return EDGECLAW_UART;
	return (pin < COUNT(pins) ? EDGECLAW_DIGITAL : 0) | (find_pwm(pin, &pwm) ? EDGECLAW_PWM : 0) |
	       (pin >= FIRST_ANALOG && pin < FIRST_ANALOG + ANALOG_PINS ? EDGECLAW_ANALOG : 0);
}

bool edgeclaw_pin_read(uint8_t pin)
{
	struct pin p = find_pin(pin);
	return *p.input & p.mask;
}

void edgeclaw_pin_write(uint8_t pin, uint8_t duty)
{
	struct pin p = find_pin(pin);
	volatile uint8_t *direction = p.input + 1, *output = p.input + 2;
	struct pwm pwm;
	*output = duty == 255 ? *output | p.mask : *output & ~p.mask;
	if (find_pwm(pin, &pwm)) {
		if (duty == 0 || duty == 255) {
			*pwm.control &= ~pwm.connect;
		} else {
			if (pwm.wide)
				pwm.compare[1] = 0;
			*pwm.compare = duty;
			*pwm.control |= pwm.connect;
		}
	}
	*direction |= p.mask;
}

int edgeclaw_pin_measure(uint8_t pin)
{
	uint8_t channel = pin - FIRST_ANALOG;
#ifdef MUX5
	ADCSRB = channel >= 8 ? _BV(MUX5) : 0;
#endif
	ADMUX = _BV(REFS0) | channel % 8;
	/* The first result after a change of channel or reference has not settled. */
	for (uint8_t i = 0; i < 2; i++) {
		ADCSRA |= _BV(ADSC);
		loop_until_bit_is_clear(ADCSRA, ADSC);
	}
	return ADC;
}

/* Eight bits at a 64th of the clock, which gives PWM an Arduino's frequencies. */
#define START_TIMER(n) (TCCR##n##A = _BV(WGM##n##0), TCCR##n##B = _BV(CS##n##1) | _BV(CS##n##0))

static void start_timers(void)
{
	TCCR0A = _BV(WGM01) | _BV(WGM00);
	TCCR0B = _BV(CS01) | _BV(CS00);
	START_TIMER(1);
	TCCR2A = _BV(WGM20);
	TCCR2B = _BV(CS22);
#ifdef TCCR5A
	START_TIMER(3);
	START_TIMER(4);
	START_TIMER(5);
#endif
}

int main(void)
{
	MCUSR = 0;
	wdt_disable();
	start_timers();
	ADCSRA = _BV(ADEN) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0);
	UCSR0A = _BV(U2X0);
	UBRR0 = (F_CPU + 4 * BAUD) / (8 * BAUD) - 1;
	UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
	UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);
	sei();
	edgeclaw_hello();
	for (;;)
		if (edgeclaw_get() == '{')
			edgeclaw_serve();
}

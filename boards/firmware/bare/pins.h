/* Where Arduino's pins are on each chip. */
#include <avr/io.h>
#include <avr/pgmspace.h>

/* PINx, DDRx and PORTx follow one another. */
struct pin {
	volatile uint8_t *input;
	uint8_t mask;
};
#define P(port, bit) { &PIN##port, 1 << bit }

struct pwm {
	uint8_t pin, connect; /* connect is its bit in control */
	volatile uint8_t *control, *compare;
	bool wide;
};
#define PWM(pin, timer, unit) \
	{ pin, _BV(COM##timer##unit##1), &TCCR##timer##A, (volatile uint8_t *)&OCR##timer##unit, sizeof OCR##timer##unit == 2 }

#if defined(__AVR_ATmega328P__)

#define RECEIVE_vect USART_RX_vect
enum { FIRST_ANALOG = 14, ANALOG_PINS = 8 };
static const struct pin pins[] PROGMEM = {
	P(D, 0), P(D, 1), P(D, 2), P(D, 3), P(D, 4), P(D, 5), P(D, 6), P(D, 7), P(B, 0), P(B, 1),
	P(B, 2), P(B, 3), P(B, 4), P(B, 5), P(C, 0), P(C, 1), P(C, 2), P(C, 3), P(C, 4), P(C, 5),
};
static const struct pwm pwms[] PROGMEM = {
	PWM(3, 2, B), PWM(5, 0, B), PWM(6, 0, A), PWM(9, 1, A), PWM(10, 1, B), PWM(11, 2, A),
};

#elif defined(__AVR_ATmega2560__)

#define RECEIVE_vect USART0_RX_vect
enum { FIRST_ANALOG = 54, ANALOG_PINS = 16 };
static const struct pin pins[] PROGMEM = {
	P(E, 0), P(E, 1), P(E, 4), P(E, 5), P(G, 5), P(E, 3), P(H, 3), P(H, 4), P(H, 5), P(H, 6),
	P(B, 4), P(B, 5), P(B, 6), P(B, 7), P(J, 1), P(J, 0), P(H, 1), P(H, 0), P(D, 3), P(D, 2),
	P(D, 1), P(D, 0), P(A, 0), P(A, 1), P(A, 2), P(A, 3), P(A, 4), P(A, 5), P(A, 6), P(A, 7),
	P(C, 7), P(C, 6), P(C, 5), P(C, 4), P(C, 3), P(C, 2), P(C, 1), P(C, 0), P(D, 7), P(G, 2),
	P(G, 1), P(G, 0), P(L, 7), P(L, 6), P(L, 5), P(L, 4), P(L, 3), P(L, 2), P(L, 1), P(L, 0),
	P(B, 3), P(B, 2), P(B, 1), P(B, 0), P(F, 0), P(F, 1), P(F, 2), P(F, 3), P(F, 4), P(F, 5),
	P(F, 6), P(F, 7), P(K, 0), P(K, 1), P(K, 2), P(K, 3), P(K, 4), P(K, 5), P(K, 6), P(K, 7),
};
static const struct pwm pwms[] PROGMEM = {
	PWM(2, 3, B),  PWM(3, 3, C),  PWM(4, 0, B),  PWM(5, 3, A),  PWM(6, 4, A),
	PWM(7, 4, B),  PWM(8, 4, C),  PWM(9, 2, B),  PWM(10, 2, A), PWM(11, 1, A),
	PWM(12, 1, B), PWM(13, 0, A), PWM(44, 5, C), PWM(45, 5, B), PWM(46, 5, A),
};

#else
#error "there is no pin table for this chip"
#endif

/* All that the core knows of the chip. Tests on a host put their own in its place. */
#ifndef EDGECLAW_CHIP_H
#define EDGECLAW_CHIP_H

#include <avr/eeprom.h>
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <util/atomic.h>

#define UNINTERRUPTED ATOMIC_BLOCK(ATOMIC_RESTORESTATE)
#define SRAM(address) (*(volatile uint8_t *)(uint16_t)(address))
#define EEPROM(address) eeprom_read_byte((const uint8_t *)(uint16_t)(address))
#if FLASHEND > 0xffff
#define FLASH(address) pgm_read_byte_far(address)
#else
#define FLASH(address) pgm_read_byte((uint16_t)(address))
#endif

/* Timer 0 passes its compare value once a turn, whatever that value is, so the
 * tick disturbs neither millis() nor PWM. */
#define ON_TICK ISR(TIMER0_COMPB_vect)
#define TICK_US (64 * 256 * 1000UL / (F_CPU / 1000))

static inline void start_ticks(void)
{
	if (!OCR0B && !(TCCR0A & _BV(COM0B1)))
		OCR0B = 128; /* clear of the overflow's interrupt */
	TIMSK0 |= _BV(OCIE0B);
}

static inline void stop_ticks(void) { TIMSK0 &= ~_BV(OCIE0B); }

#endif

/* The core on a host, for sanitizers. It answers standard input, and then lets time
 * pass. Each write to a pin is printed as "pin NUMBER DUTY MS". */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define EDGECLAW_CHIP_H
enum { RAMSTART = 0x100, RAMEND = 0x8ff, E2END = 0x3ff, FLASHEND = 0x7fff, TICK_US = 1024 };
static uint8_t sram[RAMEND + 1], eeprom[E2END + 1], flash[FLASHEND + 1], ticking;
static uint64_t now_us;
#define SRAM(address) sram[address]
#define EEPROM(address) eeprom[address]
#define FLASH(address) flash[address]
#define UNINTERRUPTED
#define ON_TICK static void tick(void)
#define start_ticks() (ticking = 1)
#define stop_ticks() (ticking = 0)
#define PROGMEM
#define PSTR(text) (text)
#define pgm_read_byte(address) (*(address))
#define strcmp_P strcmp
#define strcpy_P strcpy
#define strlen_P strlen

#include "edgeclaw_core.c"

int edgeclaw_get(void) { return getchar(); }
void edgeclaw_put(char c) { putchar(c); }
bool edgeclaw_pin_read(uint8_t pin) { return pin & 1; }
int edgeclaw_pin_measure(uint8_t pin) { return pin; }
void edgeclaw_pin_write(uint8_t pin, uint8_t duty) { printf("pin %d %d %d\n", pin, duty, (int)(now_us / 1000)); }

/* A Mega's pins, for the longest list. */
uint8_t edgeclaw_pin_kind(uint8_t pin)
{
	if (pin < 2)
		return EDGECLAW_UART;
	return pin < 54 ? EDGECLAW_DIGITAL | EDGECLAW_PWM : pin < 70 ? EDGECLAW_DIGITAL | EDGECLAW_ANALOG : 0;
}

int main(void)
{
	for (int c; (c = getchar()) != EOF;)
		if (c == '{')
			edgeclaw_serve();
	puts("end");
	while (ticking) {
		now_us += TICK_US;
		tick();
	}
	return 0;
}

// An AVR program with data for every memory besides the flash.
#include <avr/eeprom.h>
#include <avr/io.h>
#include <avr/signature.h>

FUSES = {0xff, 0xde, 0xfd};
LOCKBITS = 0xcf;
uint8_t EEMEM saved[5] = {1, 2, 3, 4, 5};
volatile uint8_t first = 7;

int main(void) { return eeprom_read_byte(saved + first); }

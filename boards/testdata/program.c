// A Cortex-M program with each kind of section that a real one has.
#include <stdint.h>

extern uint32_t stack_top, data_load, data_start, data_end;

volatile uint32_t counter = 0x11223344;
volatile float gain = 1.5f;
volatile uint8_t zeroed[900];
// Long enough to cross a 64 KiB boundary where the flash allows.
const uint32_t table[TABLE] = {1, 2, [TABLE / 2] = 0xdeadbeef, [TABLE - 1] = 3};

#ifdef SETTINGS
__attribute__((section(".otp"), used)) const uint8_t otp[4] = {1, 2, 3, 4};
__attribute__((section(".options"), used)) const uint32_t options[2] = {0xaaaa5555, 0xffff};
#endif

void fault(void) {
  for (;;) {}
}

void reset(void) {
  for (uint32_t *from = &data_load, *to = &data_start; to < &data_end;) *to++ = *from++;
  for (;;) {
    zeroed[counter & 255] = table[counter++ & 255];
#ifdef __ARM_FP
    gain *= 2;
#endif
  }
}

__attribute__((section(".vectors"), used)) const void *const vectors[] = {&stack_top, reset, fault, fault};

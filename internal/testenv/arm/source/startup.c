// Just enough to run C on QEMU's STM32F405, which needs no clocks or pins set up.
#include "board.h"

#define USART2_STATUS REGISTER(0x40004400)
#define USART2_DATA REGISTER(0x40004404)
#define USART2_CONTROL REGISTER(0x4000440c)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)

enum { CORE_KHZ = 168000, TICK_MS = 50 };

extern uint32_t data_source[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

static volatile uint32_t ticks;

static void on_tick(void) { ticks++; }

static void idle(void) {
  for (;;) __asm__ volatile("wfi");
}

void on_fault(void) __attribute__((weak, alias("idle")));
void on_svc(void) __attribute__((weak, alias("idle")));

void on_reset(void) {
  for (uint32_t *to = data_start, *from = data_source; to < data_end;) *to++ = *from++;
  for (uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
  USART2_CONTROL = 1 << 13 | 1 << 3; // on, and sending
  SYSTICK_RELOAD = CORE_KHZ * TICK_MS - 1;
  SYSTICK_CONTROL = 7; // on, interrupting, at the core's speed
  main();
  idle();
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {
    stack_top, on_reset, idle, [3 ... 6] = on_fault, [7 ... 10] = idle, on_svc, [12 ... 14] = idle, on_tick,
};

void print(const char *text) {
  while (*text) {
    while (!(USART2_STATUS & 1 << 7)) {}
    USART2_DATA = *text++;
  }
}

void print_number(uint32_t number) {
  if (number > 9) print_number(number / 10);
  print((char[]){'0' + number % 10, 0});
}

void sleep_ms(uint32_t ms) {
  for (uint32_t began = ticks; (ticks - began) * TICK_MS < ms;) __asm__ volatile("wfi");
}

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

void print(const char *text);
void print_number(uint32_t number);
void sleep_ms(uint32_t ms);

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#ifdef __cplusplus
extern "C" {
#endif
int main(void);
void print(const char *text);
void print_number(uint32_t number);
void sleep_ms(uint32_t ms);
// A program may have handlers of its own: for the four faults, and for SVCall.
void on_fault(void);
void on_svc(void);
#ifdef __cplusplus
}
#endif

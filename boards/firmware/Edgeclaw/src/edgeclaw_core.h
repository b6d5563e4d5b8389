/* The protocol, and what it needs from the program around it. Pins have
 * Arduino's numbers. */
#ifndef EDGECLAW_CORE_H
#define EDGECLAW_CORE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A line that pauses for this long has ended. */
#define EDGECLAW_GAP_MS 50

/* Prints the line that announces the firmware. */
void edgeclaw_hello(void);
/* Reads the rest of a line whose "{" has been taken, and answers it. */
void edgeclaw_serve(void);

/* The program supplies the rest, and keeps timer 0 running as Arduino's core does. */

enum { EDGECLAW_DIGITAL = 1, EDGECLAW_ANALOG = 2, EDGECLAW_PWM = 4, EDGECLAW_UART = 8 };

/* Returns the next byte, or -1 after EDGECLAW_GAP_MS. */
int edgeclaw_get(void);
void edgeclaw_put(char c);
/* Returns what a pin can do, which is 0 if there is no such pin. */
uint8_t edgeclaw_pin_kind(uint8_t pin);
bool edgeclaw_pin_read(uint8_t pin);
/* 0 is low and 255 is high. It is called with interrupts off. */
void edgeclaw_pin_write(uint8_t pin, uint8_t duty);
/* Returns -1 if the converter cannot be had. */
int edgeclaw_pin_measure(uint8_t pin);

#ifdef __cplusplus
}
#endif
#endif

#include "Edgeclaw.h"

#include <Arduino.h>

#include "edgeclaw_core.h"

EdgeclawClass Edgeclaw;

namespace {

#ifdef USBCON
const uint8_t uartPins = 0;
const uint8_t digitalPins = 24; // higher numbers are second names
bool connected() { return Serial.dtr(); }
#else
const uint8_t uartPins = 2;
const uint8_t digitalPins = NUM_DIGITAL_PINS;
bool connected() { return UCSR0B & _BV(RXEN0); }
#endif

// A Nano is often compiled for as an Uno, and still has its A6 and A7.
const uint8_t analogPins = NUM_ANALOG_INPUTS < 8 ? 8 : NUM_ANALOG_INPUTS;

// Input that is no request is the sketch's. It holds up the requests behind it, so
// it is dropped when the sketch has let it lie for a whole pass of loop() and a
// moment, or for a long time.
const uint16_t momentMs = 100, longTimeMs = 10000;

struct {
  uint8_t bytes, polls;
  uint16_t since;
} unread;

bool greeted, serving;

void dropStaleInput() {
  uint8_t bytes = Serial.available();
  uint16_t now = millis();
  if (!unread.bytes || bytes < unread.bytes) {
    unread.since = now;
    unread.polls = 0;
  } else if (uint16_t(now - unread.since) >= (unread.polls >= 2 ? momentMs : longTimeMs)) {
    for (; bytes && Serial.peek() != '{'; bytes--) Serial.read();
    bytes = 0;
  }
  unread.bytes = bytes;
}

void serve() {
  // Printing over USB calls delay(), and so may a sketch's interrupt handler.
  if (serving || !(SREG & _BV(SREG_I))) return;
  serving = true;
  bool wasGreeted = greeted;
  greeted = connected();
  if (greeted && !wasGreeted) edgeclaw_hello();
  if (Serial.peek() != '{') dropStaleInput();
  if (Serial.peek() == '{') {
    unread.bytes = 0;
    Serial.read();
    edgeclaw_serve();
  }
  serving = false;
}

} // namespace

void EdgeclawClass::poll() {
  if (uartPins && !connected()) Serial.begin(115200);
  if (unread.polls < 2) unread.polls++;
  serve();
}

int EdgeclawClass::read() {
  serve();
  int next = Serial.peek();
  if (next < 0 || next == '{') return -1;
  unread.bytes = 0;
  return Serial.read();
}

// delay() calls this while it waits. A sketch may still define its own.
__attribute__((weak)) void yield() { serve(); }

int edgeclaw_get() {
  for (uint16_t began = millis(); !Serial.available();)
    if (uint16_t(uint16_t(millis()) - began) > EDGECLAW_GAP_MS) return -1;
  return Serial.read();
}

void edgeclaw_put(char c) { Serial.write(c); }

uint8_t edgeclaw_pin_kind(uint8_t pin) {
  if (pin < uartPins) return EDGECLAW_UART;
  uint8_t kind = pin >= A0 && pin < A0 + analogPins ? EDGECLAW_ANALOG : 0;
  if (pin >= digitalPins) return kind;
  return kind | EDGECLAW_DIGITAL | (digitalPinToTimer(pin) == NOT_ON_TIMER ? 0 : EDGECLAW_PWM);
}

// digitalRead() would stop the pin's PWM.
bool edgeclaw_pin_read(uint8_t pin) { return *portInputRegister(digitalPinToPort(pin)) & digitalPinToBitMask(pin); }

void edgeclaw_pin_write(uint8_t pin, uint8_t duty) {
  if (duty != 0 && duty != 255) return analogWrite(pin, duty);
  digitalWrite(pin, duty != 0); // first, so that the other level never shows
  pinMode(pin, OUTPUT);
}

int edgeclaw_pin_measure(uint8_t pin) {
  // analogRead() would never return from a converter that runs freely.
  if ((ADCSRA & (_BV(ADEN) | _BV(ADATE) | _BV(ADIE))) != _BV(ADEN)) return -1;
  return analogRead(pin);
}

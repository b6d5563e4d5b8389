#include <avr/eeprom.h>
enum class Colour : uint8_t { Red, Green };
struct Pump { int trim : 4; float rate[2]; static int made; };
int Pump::made = 3;
Pump pump = {-3, {1.5, 2}};
namespace garden { volatile long level = -7; }
volatile Colour colour = Colour::Green;
volatile float moisture = 41.5;
const char banner[] PROGMEM = "in flash";
const char *volatile label = "tomato";
uint16_t boots EEMEM = 4;
void (*volatile hook)() = setup;
String note;
int unused;

void tick() { static volatile int calls = 1; calls++; }
void setup() {
  static volatile int calls = 2;
  Serial.begin(115200);
  Serial.println((__FlashStringHelper *)banner);
  note = label;
  Serial.println(eeprom_read_word(&boots) + calls);
}
void loop() {
  tick();
  hook();
  Serial.write((char *)&pump, sizeof pump);
  Serial.println(Pump::made++ + garden::level + (int)colour + moisture);
}

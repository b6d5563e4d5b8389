// Waters a bed when it is dry, and takes commands from a modem.
#include <EEPROM.h>
#include <SoftwareSerial.h>
#include <Wire.h>

SoftwareSerial modem(7, 8);
float threshold;
unsigned long lastReport;

float temperature() {
  Wire.requestFrom(0x48, 2);
  int16_t raw = Wire.read() << 8;
  return (raw | Wire.read()) / 256.0;
}

void obey(String line) {
  line.trim();
  if (line.startsWith("threshold ")) {
    EEPROM.put(0, threshold = line.substring(10).toFloat());
  }
  modem.println("threshold " + String(threshold, 1));
}

void setup() {
  Serial.begin(115200);
  modem.begin(9600);
  Wire.begin();
  EEPROM.get(0, threshold);
  pinMode(5, OUTPUT);
}

void loop() {
  float moisture = 100 * exp(-analogRead(A0) / 400.0);
  digitalWrite(5, moisture < threshold);
  // edit
  if (modem.available()) {
    obey(modem.readStringUntil('\n'));
  }
  if (millis() - lastReport > 1000) {
    lastReport = millis();
    Serial.print(moisture);
    Serial.print(" % at ");
    Serial.println(temperature());
  }
}

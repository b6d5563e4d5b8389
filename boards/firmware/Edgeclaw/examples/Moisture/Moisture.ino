#include <Edgeclaw.h>

int moisture;

void setup() {
  Serial.begin(115200);
}

void loop() {
  Edgeclaw.poll();
  moisture = analogRead(A0);
  Serial.print("moisture=");
  Serial.println(moisture);
  delay(1000);
}

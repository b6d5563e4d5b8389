// Include this, and call Edgeclaw.poll() in loop().
#ifndef EDGECLAW_H
#define EDGECLAW_H

class EdgeclawClass {
public:
  // Answers the requests that have arrived, as delay() also does. It starts Serial
  // at 115200 baud if the sketch has not started it.
  static void poll();
  // Is Serial.read() for a sketch that takes input of its own. It never returns
  // part of a request.
  static int read();
};

extern EdgeclawClass Edgeclaw;

#endif

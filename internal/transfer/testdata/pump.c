// Holds a pressure with a PID loop. Its arithmetic brings in the compiler's library.
struct controller {
  double gain, integral_time, derivative_time, sum, last;
} loop = {2.5, 8, 0.25};
volatile uint32_t sensor, duty;
double history[64];
uint64_t millilitres;

static double steer(struct controller *c, double error, double seconds) {
  double slope = (error - c->last) / seconds;
  c->last = error;
  c->sum += error * seconds;
  double output = c->gain * (error + c->sum / c->integral_time + c->derivative_time * slope);
  return output < 0 ? 0 : output > 100 ? 100 : output;
}

static void report(const char *name, float value) {
  print(name);
  print_number((uint32_t)value);
  print(".");
  print_number((uint32_t)(value * 10) % 10);
  print("\r\n");
}

int main(void) {
  for (uint64_t tick = 1;; tick++, sleep_ms(1000)) {
    double pressure = history[tick % 64] = sensor / 409.6, mean = 0;
    duty = (uint32_t)steer(&loop, 3 - pressure, 1);
    // edit
    millilitres += duty;
    for (int i = 0; i < 64; i++) {
      mean += history[i] / 64;
    }
    report("bar ", (float)mean);
    report("ml/s ", (float)(millilitres / tick));
  }
}

// One variable of each kind, for gdb and the package to agree on.
#include <stdbool.h>
#include <stdint.h>

enum mode { IDLE, PUMPING = 5, BROKEN = -1 };
typedef enum { LOW, HIGH = 200 } level_t;
typedef struct { int16_t depth; float rate[2]; } bed_t;
struct pump {
  enum mode mode;
  unsigned on : 1;
  int trim : 4;
  unsigned long starts : 20;
  level_t level : 8;
  bool dry : 1;
  uint64_t litres : 45;
  char name[8];
  bed_t beds[3];
  union { uint32_t word; uint8_t bytes[4]; };
  struct pump *next;
};
struct __attribute__((packed)) packet { char tag; uint32_t sum; int32_t delta : 27; uint8_t rest : 5; };

int main(void);
int8_t tiny = -128;
uint16_t port = 65535;
int32_t balance = -2000000000;
uint64_t huge = 18446744073709551615ull;
int64_t debt = -9223372036854775807ll - 1;
float moisture = 41.3f;
double precise = -0.1;
bool wet = true;
char grade = 'A';
enum mode mode = BROKEN, unnamed = (enum mode)16;
level_t level = HIGH;
char motto[16] = "grow \"up\"";
char full[3] = {'a', 'b', 'c'};
const char *label = "tomato", *nothing = 0;
const uint16_t table[] = {1, 2, 3};
volatile int grid[2][3] = {{1, 2, 3}, {-4, 5, 6}};
struct pump spare = {.name = "spare"};
struct pump pump = {PUMPING, 1, -3, 999999, HIGH, true, 0x1fffffffffffull, "main", {{1, {.5f, 2}}, {-2, {3, 4}}, {3, {5, 6.25f}}}, {0x01020304}, &spare};
struct packet packet = {'p', 0xdeadbeef, -60000000, 21};
bed_t *cursor = &pump.beds[1];
int (*hook)(void) = main;
static volatile int hidden = 12;

#ifdef __cplusplus
struct Named { long id; };
struct Counted { int count; };
class Valve : public Named, public Counted {
 public:
  constexpr Valve() : Named{77}, Counted{-5}, secret(9) {}
  virtual int open() { return secret; }
  static int made;
 private:
  int secret;
};
int Valve::made = 3;
Valve valve;
enum class Colour : uint8_t { Red, Green };
template <class T, int N> struct Ring { T slots[N]; };
Ring<int, 2> ring = {{8, 9}};
namespace garden { namespace bed { long deep = -9; } }
#endif

__attribute__((noinline)) int tick(void) { static volatile int calls = 1; return calls++; }
int main(void) { static volatile int calls = 2; return tick() + calls + hidden; }

/* A request is parsed as it arrives, so there is no line buffer, and nothing is
 * done until all of it has been found good. */
#include "edgeclaw_core.h"
#include "edgeclaw_chip.h"

#include <string.h>

#define MAX_LINE 255
#define MAX_SKIPPED 4096 /* of a line that never ends, before the sketch gets a turn */
#define MAX_WORD 15
#define MAX_READ 64
#define MAX_CRC 4096
#define MAX_FOR_MS 3600000
#define FALLBACKS 8

/* Text in flash. As a result, it is what went wrong, or NULL. */
typedef const char *text;

static const char command_names[] PROGMEM = "ping\0version\0capabilities\0gpio_read\0analog_read\0gpio_write\0pwm_write\0"
					    "sram_read\0eeprom_read\0flash_read\0crc32\0sram_write\0";
enum { PING_PONG, VERSION, CAPABILITIES, GPIO_READ, ANALOG_READ, GPIO_WRITE, PWM_WRITE,
       SRAM_READ, EEPROM_READ, FLASH_READ, CRC32, SRAM_WRITE, UNKNOWN = 255 };

static const char field_names[] PROGMEM = "id\0cmd\0args\0";
enum { ID, CMD, ARGS };

/* A name's place in this list, modulo 4, is its place in a list of arguments. */
static const char argument_names[] PROGMEM = "pin\0value\0for_ms\0then\0address\0length\0data\0";
enum { PIN, VALUE, FOR_MS, THEN, ARGUMENTS, ADDRESS = 0, LENGTH, DATA };

struct request {
	uint32_t argument[ARGUMENTS];
	uint8_t given; /* a bit for each argument */
	uint8_t command;
	char next;     /* the byte in hand, which stays '\n' once the line has ended */
	uint16_t size; /* of the line so far */
	char id[MAX_WORD + 1];
};

/* Parsing */

static void advance(struct request *r)
{
	if (r->next == '\n')
		return;
	int c = r->size++ < MAX_SKIPPED ? edgeclaw_get() : -1;
	r->next = c < 0 ? '\n' : c;
}

static void skip_space(struct request *r)
{
	while (r->next == ' ' || r->next == '\t' || r->next == '\r')
		advance(r);
}

static bool take(struct request *r, char c)
{
	skip_space(r);
	if (r->next != c)
		return false;
	advance(r);
	return true;
}

static bool take_word(struct request *r, char *word)
{
	if (!take(r, '"'))
		return false;
	for (uint8_t size = 0; r->next != '"'; advance(r)) {
		if (size++ == MAX_WORD || r->next < ' ' || r->next > '~' || r->next == '\\')
			return false;
		*word++ = r->next;
	}
	*word = 0;
	return take(r, '"');
}

static uint8_t find(const char *word, text names)
{
	for (uint8_t i = 0; pgm_read_byte(names); i++, names += strlen_P(names) + 1)
		if (!strcmp_P(word, names))
			return i;
	return UNKNOWN;
}

static uint8_t take_key(struct request *r, text names)
{
	char word[MAX_WORD + 1];
	return take_word(r, word) && take(r, ':') ? find(word, names) : UNKNOWN;
}

static bool take_argument(struct request *r, uint8_t place)
{
	uint32_t value = 0;
	bool any = false;
	for (skip_space(r); r->next >= '0' && r->next <= '9'; advance(r), any = true) {
		uint8_t digit = r->next - '0';
		if ((any && !value) || value > UINT32_MAX / 10 || (value = value * 10 + digit) < digit)
			return false;
	}
	r->argument[place] = value;
	r->given |= 1 << place;
	return any;
}

static bool take_arguments(struct request *r)
{
	char end = take(r, '[') ? ']' : take(r, '{') ? '}' : 0;
	if (!end || take(r, end))
		return end;
	uint8_t count = 0;
	do {
		uint8_t place = end == ']' ? count : take_key(r, argument_names);
		if (count++ == ARGUMENTS || place == UNKNOWN || !take_argument(r, place % ARGUMENTS))
			return false;
	} while (take(r, ','));
	return take(r, end);
}

static bool take_request(struct request *r)
{
	do {
		char word[MAX_WORD + 1];
		uint8_t field = take_key(r, field_names);
		if (field == UNKNOWN || !(field == ARGS ? take_arguments(r) : take_word(r, word)))
			return false;
		if (field == ID)
			strcpy(r->id, word);
		if (field == CMD)
			r->command = find(word, command_names);
	} while (take(r, ','));
	if (!take(r, '}'))
		return false;
	skip_space(r);
	return r->next == '\n';
}

/* Replies */

static void put_text(text t)
{
	for (char c; (c = pgm_read_byte(t++));)
		edgeclaw_put(c);
}

static void put_number(uint16_t n)
{
	if (n >= 10)
		put_number(n / 10);
	edgeclaw_put('0' + n % 10);
}

static void put_hex(uint8_t byte)
{
	for (uint8_t i = 0; i < 2; i++, byte <<= 4)
		edgeclaw_put((byte >> 4) + (byte < 0xa0 ? '0' : 'a' - 10));
}

static void begin_reply(const char *id, bool ok)
{
	put_text(PSTR("{\"id\":\""));
	while (*id)
		edgeclaw_put(*id++);
	put_text(ok ? PSTR("\",\"ok\":true,\"result\":\"") : PSTR("\",\"ok\":false,\"result\":\"\",\"error\":\""));
}

static void end_reply(void) { put_text(PSTR("\"}\r\n")); }

static text succeed(const struct request *r, text result)
{
	begin_reply(r->id, true);
	put_text(result);
	return NULL;
}

/* Outputs */

/* The safe level is written at each tick for this long, because a sketch that was
 * interrupted while it changed the same register puts the old bits back. */
enum { INSIST_MS = 16 };

static struct fallback {
	uint32_t left_ms; /* 0 when free */
	uint8_t pin : 7, high : 1;
} fallbacks[FALLBACKS];

/* It runs in an interrupt, so that a stuck loop cannot keep an output on. */
ON_TICK
{
	static uint16_t spare_us;
	uint8_t ms = 0;
	bool waiting = false;
	for (spare_us += TICK_US; spare_us >= 1000; spare_us -= 1000)
		ms++;
	for (struct fallback *f = fallbacks; f < fallbacks + FALLBACKS; f++) {
		if (!f->left_ms)
			continue;
		waiting = true;
		f->left_ms = f->left_ms > ms ? f->left_ms - ms : 0;
		if (f->left_ms <= INSIST_MS)
			edgeclaw_pin_write(f->pin, f->high ? 255 : 0);
	}
	if (!waiting)
		stop_ticks();
}

static bool drive(uint8_t pin, uint8_t duty, uint32_t for_ms, bool then)
{
	struct fallback *slot = NULL;
	for (struct fallback *f = fallbacks; f < fallbacks + FALLBACKS; f++) {
		if (f->pin == pin)
			f->left_ms = 0;
		if (!f->left_ms)
			slot = f;
	}
	if (for_ms) {
		if (!slot)
			return false;
		*slot = (struct fallback){ for_ms + INSIST_MS, pin, then };
		start_ticks();
	}
	edgeclaw_pin_write(pin, duty);
	return true;
}

/* Commands. Each either begins a good reply and returns NULL, or prints nothing. */

static const char out_of_range[] PROGMEM = "out of range";
static const char done[] PROGMEM = "done";

static text list_pins(const struct request *r)
{
	succeed(r, PSTR("{\\\"gpio\\\":"));
	char separator = '[';
	for (uint8_t pin = 0; pin < 128; pin++) {
		if ((edgeclaw_pin_kind(pin) & ~EDGECLAW_PWM) != EDGECLAW_DIGITAL)
			continue;
		edgeclaw_put(separator);
		put_number(pin);
		separator = ',';
	}
	put_text(PSTR("],\\\"led_pin\\\":13}"));
	return NULL;
}

static text write_pin(const struct request *r, uint8_t pin)
{
	uint32_t value = r->argument[VALUE];
	if (r->command == GPIO_WRITE && value)
		value = 255;
	if (value > 255 || r->argument[FOR_MS] > MAX_FOR_MS)
		return out_of_range;
	bool driven = false;
	UNINTERRUPTED driven = drive(pin, value, r->argument[FOR_MS], r->argument[THEN]);
	return driven ? succeed(r, done) : PSTR("no free timer");
}

static text use_pin(const struct request *r)
{
	uint8_t pin = r->argument[PIN], kind = r->argument[PIN] < 128 ? edgeclaw_pin_kind(pin) : 0;
	if (kind & EDGECLAW_UART)
		return PSTR("serial pin");
	if (!(kind & (r->command == ANALOG_READ ? EDGECLAW_ANALOG : r->command == PWM_WRITE ? EDGECLAW_PWM : EDGECLAW_DIGITAL)))
		return PSTR("invalid pin");
	if (r->command >= GPIO_WRITE)
		return write_pin(r, pin);
	int value = r->command == GPIO_READ ? edgeclaw_pin_read(pin) : edgeclaw_pin_measure(pin);
	if (value < 0)
		return PSTR("ADC in use");
	begin_reply(r->id, true);
	put_number(value);
	return NULL;
}

static text read_memory(const struct request *r, uint32_t address, uint8_t length)
{
	uint8_t data[MAX_READ];
	if (r->command == SRAM_READ) {
		/* No interrupt changes a variable between its bytes. */
		UNINTERRUPTED for (uint8_t i = 0; i < length; i++) data[i] = SRAM(address + i);
	}
	begin_reply(r->id, true);
	for (uint8_t i = 0; i < length; i++, address++)
		put_hex(r->command == SRAM_READ ? data[i] : r->command == EEPROM_READ ? EEPROM(address) : FLASH(address));
	return NULL;
}

static text sum_flash(const struct request *r, uint32_t address, uint16_t length)
{
	uint32_t crc = ~r->argument[DATA];
	for (; length--; address++) {
		crc ^= FLASH(address);
		for (uint8_t bit = 0; bit < 8; bit++)
			crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
	}
	begin_reply(r->id, true);
	for (uint8_t i = 0; i < 4; i++, crc <<= 8)
		put_hex(~crc >> 24);
	return NULL;
}

static text use_memory(const struct request *r)
{
	uint8_t command = r->command;
	uint32_t address = r->argument[ADDRESS], length = r->argument[LENGTH], data = r->argument[DATA];
	uint32_t end = command == EEPROM_READ ? E2END + 1UL : command == FLASH_READ || command == CRC32 ? FLASHEND + 1UL : RAMEND + 1UL;
	uint16_t most = command == CRC32 ? MAX_CRC : command == SRAM_WRITE ? sizeof data : MAX_READ;
	if (length > most || address > end || address + length > end || (command == SRAM_WRITE && address < RAMSTART))
		return out_of_range;
	if (command == CRC32)
		return sum_flash(r, address, length);
	if (command != SRAM_WRITE)
		return read_memory(r, address, length);
	UNINTERRUPTED for (uint8_t i = 0; i < (uint8_t)length; i++, data >>= 8) SRAM(address + i) = data;
	return succeed(r, done);
}

static const char version[] PROGMEM = "edgeclaw 1";

static text obey(const struct request *r)
{
	switch (r->command) {
	case PING_PONG:
		return succeed(r, PSTR("pong"));
	case VERSION:
		return succeed(r, version);
	case CAPABILITIES:
		return list_pins(r);
	case UNKNOWN:
		return PSTR("unknown command");
	}
	uint8_t needed = r->command < GPIO_WRITE ? 0x1 : r->command < SRAM_WRITE ? 0x3 : 0x7;
	if (needed & ~r->given)
		return PSTR("missing argument");
	return r->command < SRAM_READ ? use_pin(r) : use_memory(r);
}

void edgeclaw_serve(void)
{
	struct request r;
	memset(&r, 0, sizeof r); /* an initializer would keep a copy in RAM */
	r.command = UNKNOWN;
	r.id[0] = '0';
	advance(&r);
	bool good = take_request(&r);
	while (r.next != '\n')
		advance(&r);
	text error = good && r.size <= MAX_LINE ? obey(&r) : PSTR("bad request");
	if (error) {
		begin_reply(r.id, false);
		put_text(error);
	}
	end_reply();
}

void edgeclaw_hello(void)
{
	char id[sizeof "hello"];
	begin_reply(strcpy_P(id, PSTR("hello")), true);
	put_text(version);
	end_reply();
}

// avr-gcc -mmcu=atmega328p -gdwarf-2 -nostdlib -gno-record-gcc-switches -fdebug-prefix-map=$PWD=. -o example.elf example.c
struct { int depth; float moisture; } beds[2];
int main(void) { return beds[1].depth; }

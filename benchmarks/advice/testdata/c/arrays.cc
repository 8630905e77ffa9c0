// Allocates, fills and frees large arrays. The fix uses one again.
#include <cstring>
#include <vector>

int main(int argc, char **argv) {
	bool fixed = argc > 1 && !strcmp(argv[1], "fixed");
	std::vector<double> kept;
	for (int i = 0; i < 12; i++) {
		std::vector<double> fresh, &values = fixed ? kept : fresh;
		values.assign(5 << 20, i); // blamed
		asm volatile("" : : "r"(values.data()) : "memory");
	}
}

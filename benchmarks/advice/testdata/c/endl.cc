// Ends each line with std::endl, which flushes. The fix is '\n'.
#include <cstring>
#include <fstream>

int main(int argc, char **argv) {
	bool fixed = argc > 1 && !strcmp(argv[1], "fixed");
	std::ofstream out("states.txt");
	for (int i = 0; i < 150000; i++)
		if (fixed)
			out << "state " << i << '\n';
		else
			out << "state " << i << std::endl; // blamed
}

// Reaches getppid by tail calls, which leave no frame.
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

KEEP int leaves(void) {
	return getppid(); // line:leaves
}

KEEP int relays(void) { return leaves(); }
KEEP int innocent(void) { return getppid(); }

static inline __attribute__((always_inline)) int folded(void) { return getppid(); }
KEEP int holder(void) { return folded(); }

int (*volatile pointer)(void) = leaves;

int main(int argc, char **argv) {
	int parent = 0;
	if (!strcmp(argv[1], "direct"))
		parent += leaves();
	if (!strcmp(argv[1], "relayed"))
		parent += relays();
	if (!strcmp(argv[1], "innocent"))
		parent += innocent();
	if (!strcmp(argv[1], "folded"))
		parent += holder();
	if (!strcmp(argv[1], "pointer"))
		parent += pointer();
	return parent < argc - 2;
}

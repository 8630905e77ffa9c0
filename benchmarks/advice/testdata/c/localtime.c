// Stamps records with the local time. The fix is to set TZ.
#include "pair.h"

int main(void) {
	for (time_t now = 1e9; now < 1e9 + 200000; now++)
		MUST(localtime(&now)); // blamed
}

// Commits each row. The fix is one transaction.
#include "pair.h"

int sqlite3_open(const char *, void **), sqlite3_exec(void *, const char *, void *, void *, char **);

int main(int argc, char **argv) {
	int fixed = is_fixed(argc, argv);
	void *db;
	unlink("rows.db");
	MUST(sqlite3_open("rows.db", &db) == 0 && sqlite3_exec(db, "create table t(x)", 0, 0, 0) == 0);
	MUST(!fixed || sqlite3_exec(db, "begin", 0, 0, 0) == 0);
	for (int i = 0; i < 300; i++)
		MUST(sqlite3_exec(db, "insert into t values(1)", 0, 0, 0) == 0); // blamed
	MUST(!fixed || sqlite3_exec(db, "commit", 0, 0, 0) == 0);
}

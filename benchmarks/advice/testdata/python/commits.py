# Commits each row. The fix is one transaction.
import os, sqlite3, sys

db = sqlite3.connect(f"rows{os.getpid()}.db")
db.execute("create table t(x)")
for row in range(300):
    db.execute("insert into t values(?)", (row,))
    if "fixed" not in sys.argv:
        db.commit()  # blamed
db.commit()

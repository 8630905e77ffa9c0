# Looks for each module along a path of 300 directories. The fix lists each directory once.
import os, sys

path = [f"tree/{n}" for n in range(300)]
if "fixed" in sys.argv:
    index = {name: directory for directory in path for name in os.listdir(directory)}
for module in range(400):
    name = f"module{module}.py"
    if "fixed" in sys.argv:
        index.get(name)
        continue
    for directory in path:
        if os.access(f"{directory}/{name}", os.R_OK):  # blamed
            break

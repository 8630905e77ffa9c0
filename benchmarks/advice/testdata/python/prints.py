# Prints many lines, under -u. The fix drops -u.
for number in range(60_000):
    print("row", number)  # blamed

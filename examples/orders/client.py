"""Posts orders of 20 items, up to 30 a second, and prints how long one takes.

Usage: client.py PORT SECONDS
"""
import http.client
import json
import statistics
import sys
import time

order = json.dumps([{"name": f"item {n}", "quantity": 1} for n in range(20)])
service = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
for attempt in range(100):  # it may still be starting
    try:
        service.connect()
        break
    except ConnectionRefusedError:
        time.sleep(0.05)

took, end = [], time.monotonic() + float(sys.argv[2])
while (began := time.monotonic()) < end:
    service.request("POST", "/orders", order)
    service.getresponse().read()
    took.append(time.monotonic() - began)
    time.sleep(max(0, 1 / 30 - took[-1]))
print(f"{len(took)} orders, {statistics.median(took) * 1000:.1f} ms each")

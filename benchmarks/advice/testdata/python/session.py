# Calls requests.get for each item. The fix is a Session.
import os, sys, requests

client = requests.Session() if "fixed" in sys.argv else requests
for item in range(300):
    client.get(f"http://127.0.0.1:{os.environ['PEER']}/{item}")  # blamed

# Asks a downstream service for a few prices. The fix is a downstream that is quick.
import http.client, os

connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER"]))
for item in range(8):
    connection.request("GET", f"/price/{item}")  # blamed
    connection.getresponse().read()  # blamed

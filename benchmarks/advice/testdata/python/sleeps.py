# An asyncio server whose handler backs off with time.sleep. The fix is asyncio.sleep.
import asyncio, os, sys, time


async def serve(reader, writer):
    while line := await reader.readline():
        if line != b"\r\n":
            continue
        if "fixed" in sys.argv:
            await asyncio.sleep(0.02)
        else:
            time.sleep(0.02)  # blamed
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


async def main():
    await (await asyncio.start_server(serve, "127.0.0.1", int(os.environ["PORT"]))).serve_forever()


asyncio.run(main())

"""Passes connections from an address to a port on loopback, and holds their bytes back for some seconds each way."""

import asyncio
import sys
from contextlib import suppress


async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                return target.close()
            target.write(data)

    delivery = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while data := await source.read(1 << 20):
            queue.put_nowait((loop.time() + delay, data))
    queue.put_nowait((loop.time() + delay, b""))
    await delivery


async def main(own_address: str, server_port: int, delay: float) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(carry(reader, server_writer, delay), carry(server_reader, writer, delay))

    host, port = own_address.split(":")
    async with await asyncio.start_server(serve, host, int(port)) as listener:
        print("ready", file=sys.stderr, flush=True)
        await listener.serve_forever()


asyncio.run(main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))

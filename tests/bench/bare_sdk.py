"""The least that a headless run on the `openai` SDK can do: python tests/bench/bare_sdk.py URL

It imports the SDK, sends one request and prints the reply's bytes. Give it to tests.bench.peers as a peer.
"""

import asyncio
import gc
import json
import os
import sys

REQUEST = {"messages": [{"role": "system", "content": "Hello"}], "tools": [{}], "stream": True}


async def ask(url):
    import httpx2
    import openai

    # Plain HTTP on loopback needs no certificates, and loading them takes time.
    sdk = openai.AsyncOpenAI(api_key="none", base_url=url, http_client=httpx2.AsyncClient(verify=False))
    body = json.dumps(REQUEST).encode()
    response = await sdk.post("/chat/completions", cast_to=httpx2.Response, content=body, stream=True)
    print((await response.aread()).decode(), flush=True)


if __name__ == "__main__":
    gc.disable()
    asyncio.run(ask(sys.argv[1]))
    os._exit(0)

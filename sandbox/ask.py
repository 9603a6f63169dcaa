"""ask.py URL QUESTION: stream an answer from the model at an OpenAI-compatible URL."""

import sys

from openai import OpenAI

url, question = sys.argv[1:]
# The retries cover a forwarder that has only just been started.
client = OpenAI(base_url=url, api_key="unused", max_retries=6)
model = client.models.list().data[0].id
print(f"\n> {question}\n{model}: ", end="", flush=True)
for chunk in client.chat.completions.create(
    model=model, messages=[{"role": "user", "content": question}], temperature=0, max_tokens=64, stream=True
):
    print(*(choice.delta.content or "" for choice in chunk.choices), end="", flush=True)
print()

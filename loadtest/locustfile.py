"""Sends the requests of the file that LOAD_REQUESTS names, with the headers of LOAD_HEADERS."""

import itertools
import json
import os
import time
from pathlib import Path

from locust import FastHttpUser, task

REQUESTS = itertools.cycle(
    line.split("\t") for line in Path(os.environ["LOAD_REQUESTS"]).read_text().split("\n")[:-1]
)
HEADERS = json.loads(os.environ["LOAD_HEADERS"])
NUMBERS = itertools.count(time.time_ns() // 1000 % 10**9)


class Caller(FastHttpUser):
    @task
    def call(self):
        (method, path, body), number = next(REQUESTS), str(next(NUMBERS))
        headers = {name: value.replace("@N@", number) for name, value in HEADERS.items()}
        self.client.request(
            method, path, name="path", data=body.replace("@N@", number) or None, headers=headers
        )

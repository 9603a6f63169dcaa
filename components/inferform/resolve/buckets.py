"""A model in S3 or Cloud Storage. A bucket has no commits, so the hash of its listing stands for one."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from inferform.errors import InputError, UnavailableError
from inferform.resolve.checkpoint import Checkpoint

Listing = Iterable[tuple[str, int, str]]
"""Each object's key, size and checksum."""
Reader = Callable[[str, int], bytes]


def open_bucket(source: str) -> Checkpoint:
    scheme, _, location = source.partition("://")
    bucket, _, folder = location.partition("/")
    prefix = f"{folder.rstrip('/')}/".removeprefix("/")
    with _explained(source):
        listing, read = (_s3 if scheme == "s3" else _gcs)(bucket, prefix)
        files = sorted((key.removeprefix(prefix), size, checksum) for key, size, checksum in listing)
    # Folder markers and the droppings of download tools, such as .cache/, are no part of the model.
    files = [file for file in files if file[0] and not file[0].endswith("/") and "/." not in f"/{file[0]}"]
    if not files:
        raise InputError.of("model-unknown", f"{source} holds no files", "name the folder that has config.json")
    sizes = {name: size for name, size, _ in files}

    def read_file(name: str, length: int) -> bytes:
        with _explained(source):
            return read(prefix + name, min(length, sizes[name])) if sizes[name] else b""

    return Checkpoint(source, sizes, read_file, f"sha256:{hashlib.sha256(json.dumps(files).encode()).hexdigest()}")


@contextmanager
def _explained(source: str) -> Iterator[None]:
    s3 = source.startswith("s3:")
    try:
        yield
    except ImportError:
        package, extra = ("boto3", "s3") if s3 else ("google-cloud-storage", "gcs")
        fix = f"install {package} beside inferform; it is the extra `inferform[{extra}]`"
        raise UnavailableError.of("bucket", f"locking {source} needs {package}", fix) from None
    except Exception as error:
        # The SDKs raise from several unrelated families, each with a readable message.
        login = "your AWS credentials and AWS_ENDPOINT_URL" if s3 else "`gcloud auth application-default login`"
        message = f"cannot read {source}: {' '.join(str(error).split())[:300]}"
        raise UnavailableError.of("bucket", message, f"check the bucket's name, and {login}") from None


def _s3(bucket: str, prefix: str) -> tuple[Listing, Reader]:
    session = import_module("boto3").Session()
    signing = {} if session.get_credentials() else {"signature_version": import_module("botocore").UNSIGNED}
    config = import_module("botocore.config").Config(connect_timeout=10, **signing)
    client = session.client("s3", config=config)
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)

    def read(key: str, length: int) -> Any:
        return client.get_object(Bucket=bucket, Key=key, Range=f"bytes=0-{length - 1}")["Body"].read()

    items = (item for page in pages for item in page.get("Contents", ()))
    return ((item["Key"], item["Size"], item["ETag"].strip('"')) for item in items), read


def _gcs(bucket: str, prefix: str) -> tuple[Listing, Reader]:
    storage = import_module("google.cloud.storage")
    try:
        client = storage.Client(project=None)
    except import_module("google.auth.exceptions").DefaultCredentialsError:
        client = storage.Client.create_anonymous_client()

    def read(key: str, length: int) -> Any:
        return client.bucket(bucket).blob(key).download_as_bytes(start=0, end=length - 1, checksum=None)

    return ((blob.name, blob.size, blob.crc32c) for blob in client.list_blobs(bucket, prefix=prefix)), read
